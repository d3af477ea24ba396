"""Where untreated wells lie on each plate of a run, at one time point.

Samples take no part, so a plate of mostly active wells cannot be centred into looking ordinary.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from oddwell.analysis.disk_rows import Profiles
from oddwell.analysis.profiles import feature_scale, level_columns
from oddwell.analysis.whitening import contrasts

STRAY = 2.5  # a control this many times farther than usual from its siblings is left out
MOST_CONTRASTS = 1000


class Trust(NamedTuple):
    """Whether wells that are marked as solvent are taken for that."""

    is_treated: Callable[[np.ndarray], bool] = lambda _: False  # said of their mean (D,)
    accepted: Collection[int] = ()  # plates that a person vouches for
    has_own_look: bool = False  # as one strain of several may, or an early time point

    def doubted(self, means: dict[int, np.ndarray]) -> set[int]:
        treated = {plate for plate, mean in means.items() if self.is_treated(mean)}
        is_usual = self.has_own_look and len(treated) == len(means)
        return set() if is_usual else treated - set(self.accepted)


FULL_TRUST = Trust()


class Anchors:
    """A plate's centre is the mean of its solvent wells, drawn towards that of the run.

    The pull is strong where plates are alike and the plate has few solvent wells, and whole where
    it has none (empirical Bayes). Levels are never borrowed, since each plate may have its own
    exposure: they are NaN where a plate has no well to tell them.
    """

    def __init__(
        self,
        profiles: Profiles,
        plates: np.ndarray,
        solvent: np.ndarray,
        signals: int = 0,
        trust: Trust = FULL_TRUST,
    ) -> None:
        """Wells have `profiles` (n, D), lie on `plates` (n,), and may be `solvent` (n,)."""
        self._profiles, self._plates, self._levels = profiles, plates, level_columns(signals)
        self.rows: dict[int, np.ndarray] = {}  # each plate's trusted solvent wells
        self._centres: dict[int, np.ndarray] = {}
        marked = np.flatnonzero(solvent)
        if not len(marked):
            return
        scale = feature_scale(profiles[marked[:: 1 + len(marked) // MOST_CONTRASTS]])
        scale[self._levels], plate_means = np.inf, {}
        scatters = {}
        for plate in sorted(set(plates[marked].tolist())):
            own = profiles[rows := marked[plates[marked] == plate]]
            agreeing = _agreeing(own / scale)
            self.rows[plate], own = rows[agreeing], own[agreeing]
            plate_means[plate] = own.mean(axis=0, dtype=float)
            scatters[plate] = float(np.square((own - plate_means[plate]) / scale).sum())
        for plate in trust.doubted(plate_means):
            del self.rows[plate], plate_means[plate]
        if not self.rows:
            return
        counts, means = np.array([*map(len, self.rows.values())]), np.array([*plate_means.values()])
        scatter = sum(scatters[plate] for plate in self.rows)
        self.wells = int(counts.sum())
        self._overall = counts @ means / self.wells
        self._between = 1.0  # the variance of plates over that of wells, where it cannot be seen
        if len(counts) > 1 and scatter > 0:
            within = scatter / (self.wells - len(counts))
            apart = float(np.var(means / scale, axis=0, ddof=1).sum())
            self._between = max(apart / within - float(np.mean(1 / counts)), 0.01)
        self._is_trusted = np.zeros(len(plates), bool)
        self._is_trusted[np.concatenate([*self.rows.values()])] = True
        codes = np.unique(plates, return_inverse=True)[1]
        self._counts = np.bincount(codes, self._is_trusted)[codes]  # those on each well's plate

    def __bool__(self) -> bool:
        return bool(self.rows)

    def centre(self, plate: int) -> np.ndarray:
        if plate not in self._centres:
            own = self._profiles[self.rows.get(plate, np.empty(0, int))]
            total, levels = own.sum(axis=0, dtype=float), own[:, self._levels]
            self._centres[plate] = self._drawn(total, levels, self._overall)
        return self._centres[plate]

    def centre_for(self, rows: np.ndarray) -> np.ndarray:
        """(..., D). A solvent well is left out of its own centre. The only one of a run has NaN."""
        flat = np.ravel(rows)
        plates, is_trusted = self._plates[flat], self._is_trusted[flat]
        centres = np.array([self.centre(plate) for plate in plates.tolist()])
        for plate in set(plates[is_trusted].tolist()):
            at = is_trusted & (plates == plate)
            centres[at] = self._centres_without(plate, flat[at]) if self.wells > 1 else np.nan
        return centres.reshape(*np.shape(rows), -1)

    def shared_error(self, rows: np.ndarray) -> np.ndarray:
        """The covariance (..., n, n) of the errors of wells' centres, over a well's variance."""
        plates, counts = self._plates[rows][..., None], self._counts[rows][..., None]
        weights = self._weight(counts)
        own = weights**2 / np.maximum(counts, 1) + (1 - weights) ** 2 * self._between
        if len(self.rows) == 1:
            own = np.where(counts > 0, 1 / self.wells, own)
        return (plates == plates.mT) * own.mT + (1 - weights * weights.mT) / self.wells

    def noise(self) -> np.ndarray:
        """Differences (m, D) among the solvent wells of one plate."""
        step = 1 + self.wells // MOST_CONTRASTS
        return np.vstack(
            [contrasts(self._profiles[rows]) for rows in [*self.rows.values()][::step]]
        )

    def _centres_without(self, plate: int, rows: np.ndarray) -> np.ndarray:
        """A centre for each of some solvent wells of a plate, from the others."""
        own, places = self._profiles[self.rows[plate]], np.searchsorted(self.rows[plate], rows)
        left_out, others = own[places], np.arange(len(own) - 1)
        levels = own[:, self._levels][others + (others >= places[:, None])]
        overall = (self.wells * self._overall - left_out) / (self.wells - 1)
        return self._drawn(own.sum(axis=0, dtype=float) - left_out, levels, overall)

    def _drawn(self, total: np.ndarray, levels: np.ndarray, overall: np.ndarray) -> np.ndarray:
        """From the sum (..., D) of some wells' profiles, and their levels (..., wells, levels)."""
        count = levels.shape[-2]
        centre = overall + self._weight(count) * (total / max(count, 1) - overall)
        centre[..., self._levels] = np.median(levels, axis=-2) if count else np.nan
        return centre

    def _weight(self, counts: np.ndarray | int) -> np.ndarray:
        if len(self.rows) == 1:
            return np.sign(counts)
        return np.divide(counts * self._between, counts * self._between + 1)


def _agreeing(wells: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(wells - np.median(wells, axis=0), axis=1)
    return distances <= STRAY * np.sort(distances)[len(distances) // 2]
