"""One fitted method, for images and for the wells that they pool into."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from oddwell.errors import InputError
from oddwell.rejection import storage
from oddwell.rejection.arrays import as_groups
from oddwell.rejection.deciding import Decider, Decisions
from oddwell.rejection.drift import NO_DRIFT, Drift
from oddwell.rejection.splits import folds
from oddwell.rejection.wells import WellCalibration
from oddwell.terms import Outcome

if TYPE_CHECKING:
    from oddwell.rejection.base import Rejector

USUAL_FALSE_REJECT = 0.05  # the most for the wells of a method that has no such setting


@dataclass(frozen=True)
class ScreeningModel:
    images: Decider
    wells: WellCalibration

    @classmethod
    def fit(
        cls,
        rejector: "Rejector",
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None,
        wells: ArrayLike,
        drift: Drift = NO_DRIFT,
    ) -> Self:
        """Fit `rejector`, and calibrate it for wells. `wells` (n,) is "" for an image in none."""
        from oddwell.rejection.prototype import PrototypeRejector

        X, labels, wells = np.asarray(X), np.asarray(y, str), _checked(wells, X)
        rejector.fit(X, labels, groups, drift)
        if isinstance(rejector, PrototypeRejector):
            p_values, rate = rejector.held_out_p_values_, rejector.false_reject
        else:
            groups = as_groups(groups, len(X))
            p_values, rejected = _cross_validate(rejector, X, labels, groups, drift)
            rate = getattr(rejector, "false_reject", min(rejected, USUAL_FALSE_REJECT))
        return cls(rejector, WellCalibration.fit(p_values, wells, rate))

    @property
    def cautions(self) -> list[str]:
        return self.images.cautions_

    def decide_wells(self, X: ArrayLike, wells: ArrayLike) -> tuple[np.ndarray, Decisions]:
        """The sorted names of the wells that the images X lie in, and the decision on each."""
        wells = _checked(wells, X)
        return self.wells.decide(self.images.decide(X).take(wells != ""), wells[wells != ""])

    def to_bytes(self) -> bytes:
        return storage.to_bytes(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """For deciding only: the default method comes back as its rule, without scikit-learn."""
        model = storage.from_bytes(data, {"PrototypeRejector": "PrototypeRule"})
        if not isinstance(model, cls):
            raise InputError("The stored model cannot be read: it is not a screening model.")
        return model


def _checked(wells: ArrayLike, X: ArrayLike) -> np.ndarray:
    wells = np.asarray(wells, str)
    if wells.shape != np.shape(X)[:1]:
        raise InputError(f"There are {np.shape(X)[0]} images but {wells.size} wells.")
    return wells


def _cross_validate(
    rejector: "Rejector", X: np.ndarray, labels: np.ndarray, groups: np.ndarray, drift: Drift
) -> tuple[np.ndarray, float]:
    """Each image's p-value from a refit without its group, or NaN, and the share rejected."""
    from sklearn.base import clone

    p_values, rejected = np.full(len(X), np.nan), 0
    for held in folds(labels, groups, seed=0):
        with suppress(InputError):  # too little is left for this method
            refit = clone(rejector)
            refit.fit(X[~held], labels[~held], groups[~held], drift.without(X[held]))
            decisions = refit.decide(X[held])
            p_values[held] = decisions.p_value
            rejected += int(np.sum(decisions.outcome != Outcome.KNOWN))
    return p_values, rejected / max(int(np.isfinite(p_values).sum()), 1)
