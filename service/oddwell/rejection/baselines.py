"""The baselines of Laroui et al. (3.5): a CNN head, with thresholds on its outputs or with none."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Gt, Lt

from oddwell.rejection import arrays
from oddwell.rejection.base import Rejector
from oddwell.rejection.deciding import Decisions
from oddwell.rejection.drift import Drift
from oddwell.rejection.head import Head
from oddwell.rejection.splits import folds, validation_split

TRIED_THRESHOLDS = np.linspace(0.3, 1, 100)


def highest(outputs: np.ndarray) -> np.ndarray:
    return outputs.max(axis=1)


def lead(outputs: np.ndarray) -> np.ndarray:
    """How far the highest output is ahead of the second."""
    ranked = np.sort(outputs, axis=1)
    return ranked[:, -1] - ranked[:, -2]


@dataclass(eq=False, repr=False)
class HeadRejector(Rejector):
    """Novel where `reliability` is below one threshold; ambiguous where `lead` is below another."""

    seed: arrays.Seed = 0

    min_phenotypes = 2
    accepts_tiles = True
    reliability = staticmethod(highest)

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray, drift: Drift) -> None:
        self.head_ = Head.train(X, targets, np.full(len(X), True), self.seed)
        outputs = self.head_(X)
        for out in folds(targets, groups, self.seed):
            outputs[out] = Head.train(X, targets, ~out, self.seed)(X[out])
        self.least_reliability_, self.least_lead_ = self._thresholds(outputs, targets)
        self.held_out_novelty_ = np.sort(1 - self.reliability(outputs))

    def _thresholds(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
        """The least reliability and lead of a known image, from held-out outputs (n, classes)."""
        return 0, 0

    def _decide(self, X: np.ndarray) -> Decisions:
        outputs = self.head_(X)
        reliability = self.reliability(outputs)
        novel, ambiguous = reliability < self.least_reliability_, lead(outputs) < self.least_lead_
        return self._decisions(outputs, 1 - reliability, novel, ambiguous)


class ForcedChoice(HeadRejector):
    """CNNmax: the highest output names every image."""


@dataclass(eq=False, repr=False)
class CostRejector(HeadRejector):
    """CNNro, after De Stefano et al. (2000): two thresholds in cascade, each at the least cost.

    `normalised_cost` is Eq. 10: how many right calls are worth rejecting to reject one error.
    """

    normalised_cost: Annotated[float, Gt(0), Lt(1e9)] = 25

    def _thresholds(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
        gains = np.where(outputs.argmax(axis=1) == targets, -1, self.normalised_cost)
        first = best_threshold(highest(outputs), gains)
        passed = highest(outputs) >= first
        return first, best_threshold(lead(outputs[passed]), gains[passed])


def best_threshold(scores: np.ndarray, gains: np.ndarray) -> float:
    """The lowest threshold at which the `gains` of the rejected scores sum highest."""
    values, index = np.unique(scores, return_inverse=True)
    totals = np.concatenate([[0], np.cumsum(np.bincount(index, gains))])
    rejected = int(totals.argmax())
    edges = np.append(values, 1)
    return float(edges[rejected - 1 : rejected + 1].mean()) if rejected else 0.0


class AbsoluteRejector(HeadRejector):
    """CNNa: a threshold on the highest output, learnt by leaving out one class at a time."""

    min_phenotypes = 3  # with one left out, a head needs two classes for its outputs to vary

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray, drift: Drift) -> None:
        super()._fit(X, targets, groups, drift)
        out = validation_split(targets, groups, self.seed)
        found = []
        for unknown in np.unique(targets):
            known = np.setdiff1d(targets, unknown)
            outputs = Head.train(X, targets, ~out & (targets != unknown), self.seed)(X)[out]
            right_if_accepted = known[outputs.argmax(axis=1)] == targets[out]
            accepted = self.reliability(outputs) >= TRIED_THRESHOLDS[:, None]
            right = np.where(accepted, right_if_accepted, targets[out] == unknown)
            found.append(TRIED_THRESHOLDS[right.sum(axis=1).argmax()])
        self.least_reliability_ = float(np.median(found))


class RelativeRejector(AbsoluteRejector):
    """CNNr: as CNNa, on the difference between the two highest outputs."""

    reliability = staticmethod(lead)
