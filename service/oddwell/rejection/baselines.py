"""The baselines of Laroui et al. (3.5): a CNN head, with thresholds on its outputs or with none."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
from annotated_types import Gt, Lt
from numpy.typing import ArrayLike

from oddwell.rejection import arrays
from oddwell.rejection.base import Decisions, Rejector
from oddwell.rejection.drift import NO_DRIFT, Drift
from oddwell.rejection.head import Head
from oddwell.rejection.splits import folds, validation_split

TRIED_THRESHOLDS = np.linspace(0.3, 1, 100)


def highest(outputs: np.ndarray) -> np.ndarray:
    return outputs.max(axis=1)


def lead(outputs: np.ndarray) -> np.ndarray:
    """How far the highest output is ahead of the second."""
    ranked = np.sort(outputs, axis=1)
    return ranked[:, -1] - ranked[:, -2]


@dataclass(frozen=True)
class Training:
    """A training set, and its outputs (n, classes) from heads that did not see each group."""

    tiles: np.ndarray
    targets: np.ndarray
    groups: np.ndarray
    held_out_outputs: np.ndarray


@dataclass(eq=False, repr=False)
class HeadRejector(Rejector):
    """Novel where `reliability` is below one threshold; ambiguous where `lead` is below another."""

    seed: arrays.Seed = 0

    min_phenotypes: ClassVar[int] = 2
    reliability = staticmethod(highest)

    @property
    def reads_tiles(self) -> bool:
        return True

    @abstractmethod
    def _thresholds(self, training: Training) -> tuple[float, float]:
        """The least reliability and the least lead of a known image."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        drift: Drift = NO_DRIFT,
    ) -> Self:
        tiles = arrays.as_tiles(X)
        labels, groups = arrays.labels_and_groups(len(tiles), y, groups, self.min_phenotypes)
        self.classes_, targets = np.unique(labels, return_inverse=True)
        self.head_ = Head.train(tiles, targets, np.full(len(tiles), True), self.seed)
        outputs = self.head_(tiles)
        for out in folds(labels, groups, self.seed):
            outputs[out] = Head.train(tiles, targets, ~out, self.seed)(tiles[out])
        self.least_reliability_, self.least_lead_ = self._thresholds(
            Training(tiles, targets, groups, outputs)
        )
        self.held_out_novelty_ = np.sort(1 - self.reliability(outputs))
        self.cautions_ = arrays.group_cautions(labels, groups)
        return self

    def decide(self, X: ArrayLike) -> Decisions:
        outputs = self.head_(arrays.as_tiles(X, len(self.head_.kernel)))
        reliability = self.reliability(outputs)
        return arrays.assemble(
            self.classes_,
            outputs,
            1 - reliability,
            self.held_out_novelty_,
            novel=reliability < self.least_reliability_,
            ambiguous=lead(outputs) < self.least_lead_,
        )


class ForcedChoice(HeadRejector):
    """CNNmax: the highest output names every image."""

    def _thresholds(self, training: Training) -> tuple[float, float]:
        return 0, 0


@dataclass(eq=False, repr=False)
class CostRejector(HeadRejector):
    """CNNro, after De Stefano et al. (2000): two thresholds in cascade, each at the least cost.

    `normalised_cost` is Eq. 10: how many right calls are worth rejecting to reject one error.
    """

    normalised_cost: Annotated[float, Gt(0), Lt(1e9)] = 25

    def _thresholds(self, training: Training) -> tuple[float, float]:
        outputs = training.held_out_outputs
        gains = np.where(outputs.argmax(axis=1) == training.targets, -1, self.normalised_cost)
        first = most_gainful(highest(outputs), gains)
        passed = highest(outputs) >= first
        return first, most_gainful(lead(outputs[passed]), gains[passed])


def most_gainful(scores: np.ndarray, gains: np.ndarray) -> float:
    """The lowest threshold at which the `gains` of the rejected scores sum highest."""
    values, index = np.unique(scores, return_inverse=True)
    totals = np.concatenate([[0], np.cumsum(np.bincount(index, gains))])
    rejected = int(totals.argmax())
    edges = np.append(values, 1)
    return float(edges[rejected - 1 : rejected + 1].mean()) if rejected else 0.0


class AbsoluteRejector(HeadRejector):
    """CNNa: a threshold on the highest output, learnt by leaving out one class at a time."""

    min_phenotypes = 3  # a head of one class has nothing to doubt

    def _thresholds(self, training: Training) -> tuple[float, float]:
        tiles, targets = training.tiles, training.targets
        out = validation_split(targets, training.groups, self.seed)
        found = []
        for unknown in np.unique(targets):
            known = np.setdiff1d(targets, unknown)
            outputs = Head.train(tiles, targets, ~out & (targets != unknown), self.seed)(tiles)[out]
            right_if_accepted = known[outputs.argmax(axis=1)] == targets[out]
            accepted = self.reliability(outputs) >= TRIED_THRESHOLDS[:, None]
            right = np.where(accepted, right_if_accepted, targets[out] == unknown)
            found.append(TRIED_THRESHOLDS[right.sum(axis=1).argmax()])
        return float(np.median(found)), 0


class RelativeRejector(AbsoluteRejector):
    """CNNr: as CNNa, on the difference between the two highest outputs."""

    reliability = staticmethod(lead)
