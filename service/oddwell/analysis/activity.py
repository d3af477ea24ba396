"""Whether wells differ from solvent by more than solvent wells do from each other."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

FALSE_DISCOVERY_RATE = 0.05
# Wells that lie together share light, evaporation and pipetting. So this part of the variance
# between wells that their fields do not explain is taken not to average out over replicates.
SHARED_BY_POSITION = 0.5
CHANCE_EXCESS = 0.2  # so much of it can appear by chance
TOP_DOSES = (1, 2, 3, 4, 6, 8, 12)
OVERLAP = 2 / 3  # those sets share wells, so each counts as less than a test of its own
LONGEST_WELL = 1.5  # times the next
LEAST_SPREAD = 0.05  # of the logarithm of a well's squared distance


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
        distances = np.sqrt(np.square(effects).sum(axis=1) / variances / np.exp(self.log_centre))
        return (distances - 1) / (self.log_spread / 2)

    def p_value(self, squared_length: np.ndarray | float) -> np.ndarray:
        """The chance that one untreated well lies so far out."""
        excess = np.log(np.maximum(squared_length, 1e-9)) - self.log_centre
        return special.stdtr(self.rows - 1, -excess / self.log_spread / np.sqrt(1 + 1 / self.rows))

    def test(self, effects: np.ndarray, errors: np.ndarray, rows: np.ndarray) -> Evidence:
        """Whether some of a series' `effects` (n, D), whose noise has covariance `errors`, agree.

        A squared length is mostly noise. The product of two replicates is not (Chen and Qin
        2010). One well alone has only its length.
        """
        own, shared = effects[rows], errors[np.ix_(rows, rows)]
        products, count = own @ own.T, len(rows)
        if count == 1:
            length, variance = float(products[0, 0]), float(shared[0, 0])
            error = variance * self.energy * self.log_spread
            p_value = float(self.p_value(length / variance))
            return Evidence(rows, length - variance * self.energy, error, p_value)
        pairs = ~np.eye(count, dtype=bool)
        common = float(shared[pairs].mean()) + self.position
        energy = float(products[pairs].mean()) - common * self.energy
        apart = float(shared.diagonal().mean() - shared[pairs].mean())
        error = self.scatter * (apart / np.sqrt(count * (count - 1)) + common)
        # The tail is that of chi-squared with two degrees of freedom: noise in few directions.
        return Evidence(rows, energy, error, float(np.exp(-max(1 + energy / error, 0))))

    def test_series(self, effects: np.ndarray, errors: np.ndarray, doses: np.ndarray) -> Evidence:
        """The best evidence among the top few doses, the lowest few, and all of them."""
        levels = np.unique(np.nan_to_num(doses), return_inverse=True)[1]
        top = levels.max()
        sets = {tuple(np.flatnonzero(levels > top - count)) for count in (*TOP_DOSES, top + 1)}
        sets |= {tuple(np.flatnonzero(levels <= (top - 1) // 2))} - {()}
        each = (np.array(rows) for rows in sorted(sets))
        tests = [self.test(_tamed(effects, rows), errors, rows) for rows in each]
        best = min(tests, key=lambda one: (max(one.p_value, 1e-300), -one.energy / one.error))
        return best._replace(p_value=min(best.p_value * max(OVERLAP * len(tests), 1), 1.0))


def _tamed(effects: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """With the longest of some rows held near the next: its length multiplies the others' noise."""
    lengths, tamed = np.linalg.norm(effects[rows], axis=1), effects.copy()
    if len(rows) > 1:
        most = LONGEST_WELL * np.sort(lengths)[-2]
        tamed[rows] *= np.minimum(most / lengths.clip(min=1e-9), 1)[:, None]
    return tamed


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment. A NaN was not tested, and stays."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted
