"""Whether wells differ from solvent by more than solvent wells do from each other."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

FALSE_DISCOVERY_RATE = 0.05
# Wells that lie together share light, evaporation and pipetting. So this part of the variance
# between wells that their fields do not explain is taken not to average out over replicates.
SHARED_BY_POSITION = 0.5
CHANCE_EXCESS = 0.2  # so much of it can appear by chance
TOP_DOSES = (1, 2, 3, 4, 6, 8, 12)
OVERLAP = 2 / 3  # those sets share wells, so each counts as less than a test of its own
LONGEST_WELL = 1.5  # times the next
LEAST_SPREAD = 0.05  # of the logarithm of a well's squared distance

Scales = np.ndarray | float


class Evidence(NamedTuple):
    """The wells of a series that show its effect best."""

    rows: np.ndarray
    energy: float  # the squared length of their common effect, free of noise
    error: float  # the standard error of that, if there were no effect
    p_value: float


@dataclass(frozen=True)
class Noise:
    """The whitened effects of wells that received nothing."""

    energy: float  # the mean squared length
    scatter: float  # the deviation of that length, were the noise Gaussian
    log_centre: float  # with the next two, how lengths really vary: tails and all
    log_spread: float
    rows: int
    position: float  # the share of `energy` that replicates may have in common

    @classmethod
    def fit(cls, differences: np.ndarray, within_wells: float = 0) -> Self:
        """From independent differences (n ≥ 2, D). `within_wells` is their fields' energy."""
        products, count = differences @ differences.T, len(differences)
        lengths = np.maximum(products.diagonal(), 1e-9)
        energy, logs = float(lengths.mean()), np.log(lengths)
        crossed = np.square(products[np.triu_indices(count, 1)]).mean()
        # Few rows can look alike by chance, so a fifth of the energy stands in for two more.
        scatter = np.sqrt((2 * crossed * count**2 + 2 * (0.2 * energy) ** 2) / (count**2 + 2))
        spread = max(float(logs.std(ddof=1)), scatter / energy / 2, LEAST_SPREAD)
        excess = max(1 - within_wells / energy - CHANCE_EXCESS, 0) / (1 - CHANCE_EXCESS)
        return cls(energy, scatter, logs.mean(), spread, count, SHARED_BY_POSITION * excess)

    def activity(self, effects: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Each well's distance from solvent, less the usual, in deviations of that distance.

        `effects` are (n, D). `variances` (n,) is the noise of each against that of the fit.
        """
        distances = np.sqrt(np.vecdot(effects, effects) / variances / np.exp(self.log_centre))
        return (distances - 1) / (self.log_spread / 2)

    def p_value(self, squared_length: np.ndarray | float) -> np.ndarray:
        """The chance that one untreated well lies so far out."""
        excess = np.log(np.maximum(squared_length, 1e-9)) - self.log_centre
        from scipy import special  # slow to import, and a run with no solvent does without

        return special.stdtr(self.rows - 1, -excess / self.log_spread / np.sqrt(1 + 1 / self.rows))

    def test(
        self, products: np.ndarray, errors: np.ndarray, chosen: np.ndarray, scales: Scales = 1
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Whether the `chosen` (..., n) wells of series agree: `Evidence`'s three figures (...).

        `products` (..., n, n) are those of their effects, each to be taken `scales` (..., n) times,
        and `errors` is the covariance of their noise. A squared length is mostly noise. The product
        of two replicates is not (Chen and Qin 2010). One well alone has only its length.
        """
        count = chosen.sum(axis=-1)
        pairs = np.maximum(count * (count - 1), 1)
        length, crossed = _sums(products, chosen * scales)
        variance, shared = _sums(errors, chosen.astype(float))
        common = shared / pairs + self.position
        energy = crossed / pairs - common * self.energy
        error = self.scatter * ((variance / count - shared / pairs) / np.sqrt(pairs) + common)
        energy = np.where(count > 1, energy, length - variance * self.energy)
        error = np.where(count > 1, error, variance * self.energy * self.log_spread)
        # The tail is that of chi-squared with two degrees of freedom: noise in few directions.
        together = np.exp(-np.maximum(1 + energy / error, 0))
        return energy, error, np.where(count > 1, together, self.p_value(length / variance))

    def test_series(
        self, effects: np.ndarray, errors: np.ndarray, doses: np.ndarray
    ) -> list[Evidence]:
        """For each series, the best evidence among its top few doses, its lowest few, and all.

        The series have `effects` (s, n, D), `errors` (s, n, n), and doses in one order (n,).
        """
        levels = np.unique(doses, return_inverse=True)[1]
        top = levels.max()
        sets = {tuple(np.flatnonzero(levels > top - count)) for count in (*TOP_DOSES, top + 1)}
        sets |= {tuple(np.flatnonzero(levels <= (top - 1) // 2))} - {()}
        each = [np.array(rows) for rows in sorted(sets)]
        chosen = np.array([np.bincount(rows, minlength=len(levels)) > 0 for rows in each])
        products = (effects @ effects.mT)[:, None]
        energy, error, p = self.test(products, errors[:, None], chosen, _taming(products, chosen))
        best = np.lexsort([-energy / error, np.maximum(p, 1e-300)])[:, 0]
        p = np.minimum(p * max(OVERLAP * len(each), 1), 1)
        figures = np.stack([energy, error, p], axis=-1)[np.arange(len(best)), best].tolist()
        return [Evidence(each[at], *own) for at, own in zip(best, figures, strict=True)]


def _sums(matrices: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of matrices (..., n, n) weighted on both sides: the diagonal's sum, and that of the rest."""
    own = np.vecdot(np.linalg.diagonal(matrices), weights**2)
    return own, np.vecdot((matrices @ weights[..., None])[..., 0], weights) - own


def _taming(products: np.ndarray, chosen: np.ndarray) -> Scales:
    """What holds the longest chosen well near the next: its length multiplies the others' noise."""
    if chosen.shape[-1] == 1:
        return 1
    lengths = np.sqrt(np.linalg.diagonal(products)) * chosen
    most = LONGEST_WELL * np.sort(lengths)[..., -2, None]
    is_alone = chosen.sum(axis=-1, keepdims=True) == 1
    return np.where(is_alone, 1, np.minimum(most / lengths.clip(min=1e-9), 1))


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment. A NaN was not tested, and stays."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted
