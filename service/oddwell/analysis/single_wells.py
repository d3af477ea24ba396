"""What each well shows by itself."""

from dataclasses import dataclass

import numpy as np

from oddwell.analysis.curves import deviations_along
from oddwell.analysis.screen import Screen
from oddwell.terms import Outcome

SOLVENT = -1  # in place of a direction's index
CLEAR_DEVIATIONS = 2.5  # along a direction, for a well to show an effect by itself


@dataclass(slots=True)
class WellAnswer:
    is_cleared: bool = False
    growth: float | None = None  # its coverage over the solvent's
    activity: float | None = None
    shares: np.ndarray | None = None  # (k,) of each direction, together at most 1
    nearest: int | None = None  # a direction, or SOLVENT; None if the well cannot be called
    p_value: float | None = None  # of its being a blend of known phenotypes
    is_new: bool = False
    by_replicates: bool = False  # it would not have been called new alone

    @property
    def outcome(self) -> str:
        return str(Outcome.NOVEL if self.is_new else Outcome.KNOWN)

    @property
    def fractions(self) -> list[float]:
        """The shares of each direction, and then of the solvent."""
        assert self.shares is not None
        shares = self.shares.tolist()
        return [*shares, max(1.0 - sum(shares), 0.0)]


def measure_wells(screen: Screen, rows: np.ndarray, false_reject: float) -> list[WellAnswer]:
    """For some wells of one plate."""
    effects, growth = screen.effects(rows), screen.growth(rows)
    is_judged = np.asarray(effects.any(axis=1))  # a run's only solvent well has no centre
    columns = [screen.is_cleared[rows].tolist(), _where(~np.isnan(growth), growth)]
    activity = [None] * len(rows)
    if own := screen.own:
        variances = screen.errors(rows[:, None]).ravel()
        activity = _where(is_judged, own.noise.activity(own.whiten(effects), variances))
    columns.append(activity)
    if not (blends := screen.blends):
        return [*map(WellAnswer, *columns)]
    whitened = blends.whiten(effects)
    blend = blends.explain(whitened, screen.centre(rows[0]))
    shares = blend.shares / np.maximum(blend.shares.sum(axis=1, keepdims=True), 1)
    if not (known := screen.known):
        return [*map(WellAnswer, *columns, shares)]
    left = np.vecdot(whitened, whitened) - blend.explained - blend.allowance
    p_values, nearest = known.noise.p_value(left / variances), np.full(len(rows), SOLVENT)
    is_new = (p_values < false_reject / 3) | screen.is_emptier_than_known(growth)
    if blend.nearest is not None:
        spreads = deviations_along(blends.directions, known.differences)[blend.nearest]
        along = (whitened @ blends.directions.T)[np.arange(len(rows)), blend.nearest]
        shares[along < CLEAR_DEVIATIONS * spreads * np.sqrt(variances)] = 0
        nearest = np.where(shares.sum(axis=1) > 0.5, blend.nearest, SOLVENT)
    calls = _where(is_judged, nearest), _where(is_judged, p_values), (is_judged & is_new).tolist()
    return [*map(WellAnswer, *columns, shares, *calls)]


def _where(is_known: np.ndarray, values: np.ndarray) -> list:
    return [
        value if known else None for known, value in zip(is_known, values.tolist(), strict=True)
    ]
