"""Where untreated wells lie on each plate of a run, at one time point.

Samples take no part, so a plate of mostly active wells cannot be centred into looking ordinary.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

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
        profiles: np.ndarray,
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
        for plate in np.unique(plates[marked]).tolist():
            rows = marked[plates[marked] == plate]
            self.rows[plate] = rows[_agreeing(profiles[rows] / scale)]
            plate_means[plate] = profiles[self.rows[plate]].mean(axis=0, dtype=float)
        for plate in trust.doubted(plate_means):
            del self.rows[plate], plate_means[plate]
        if not self.rows:
            return
        counts, means = np.array([*map(len, self.rows.values())]), np.array([*plate_means.values()])
        scatter = sum(
            float(np.square((profiles[rows] - plate_means[plate]) / scale).sum())
            for plate, rows in self.rows.items()
        )
        self.wells = int(counts.sum())
        self._overall = counts @ means / self.wells
        self._between = 1.0  # the variance of plates over that of wells, where it cannot be seen
        if len(counts) > 1 and scatter > 0:
            within = scatter / (self.wells - len(counts))
            apart = float(np.var(means / scale, axis=0, ddof=1).sum())
            self._between = max(apart / within - float(np.mean(1 / counts)), 0.01)

    def __bool__(self) -> bool:
        return bool(self.rows)

    def centre(self, plate: int) -> np.ndarray:
        if plate not in self._centres:
            rows = self.rows.get(plate, np.empty(0, int))
            self._centres[plate] = self._drawn(rows, self._overall)
        return self._centres[plate]

    def centre_for(self, row: int) -> np.ndarray | None:
        """A solvent well is left out of its own centre. The only one of its run has none."""
        plate = int(self._plates[row])
        if row not in (own := self.rows.get(plate, np.empty(0))):
            return self.centre(plate)
        if self.wells == 1:
            return None
        others = (self.wells * self._overall - self._profiles[row]) / (self.wells - 1)
        return self._drawn(own[own != row], others)

    def shared_error(self, plates: np.ndarray) -> np.ndarray:
        """The covariance (n, n) of the errors of these plates' centres, over a well's variance."""
        counts = np.array([len(self.rows.get(plate, ())) for plate in plates.tolist()])
        weights = np.array([self._weight(count) for count in counts])
        own = weights**2 / np.maximum(counts, 1) + (1 - weights) ** 2 * self._between
        if len(self.rows) == 1:
            own = np.where(counts > 0, 1 / self.wells, own)
        return np.equal.outer(plates, plates) * own + (1 - np.outer(weights, weights)) / self.wells

    def noise(self) -> np.ndarray:
        """Differences (m, D) among the solvent wells of one plate."""
        step = 1 + self.wells // MOST_CONTRASTS
        return np.vstack(
            [contrasts(self._profiles[rows]) for rows in [*self.rows.values()][::step]]
        )

    def _drawn(self, rows: np.ndarray, overall: np.ndarray) -> np.ndarray:
        centre, own = overall.copy(), self._profiles[rows]
        centre[self._levels] = np.nan
        if len(rows):
            centre += self._weight(len(rows)) * (own.mean(axis=0, dtype=float) - overall)
            centre[self._levels] = np.median(own[:, self._levels], axis=0)
        return centre

    def _weight(self, count: int) -> float:
        if len(self.rows) == 1:
            return float(count > 0)
        return count * self._between / (count * self._between + 1)


def _agreeing(wells: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(wells - np.median(wells, axis=0), axis=1)
    return distances <= STRAY * np.sort(distances)[len(distances) // 2]
