"""How the default method decides, once `prototype` has fitted it."""

from copy import copy
from typing import Self

import numpy as np

from oddwell.rejection.deciding import Decider, Decisions
from oddwell.rejection.geometry import Positions, Prototypes

LEAST_LIKENESS = 0.05
BETWEEN = 0.25  # a rejected image further along, and near the line, is ambiguous and not novel
CHANCE_WIDENING, MOST_WIDENING = 1.1, 3.0


class PrototypeRule(Decider):
    prototypes_: Prototypes
    spreads_: np.ndarray  # (k,) each phenotype's usual squared distance, against the others'
    slopes_: np.ndarray  # (k,) with the next, these turn a cosine into a likeness
    intercepts_: np.ndarray
    along_limit_: float
    aside_limit_: float | np.ndarray
    novelty_limit_: float

    def _decide(self, X: np.ndarray) -> Decisions:
        return self._decide_at(self.prototypes_.locate(X))

    def widening(self, untreated: np.ndarray) -> float:
        """How much more than in training these images (n, D) of a known phenotype scatter."""
        excess = np.median(self.decide(untreated).novelty) - np.median(self.held_out_novelty_)
        return float(np.clip(np.exp(excess) / CHANCE_WIDENING, 1, MOST_WIDENING))

    def widened(self, factor: float | np.ndarray) -> Self:
        """A copy for images that scatter more than those of training, as under other optics.

        With a factor (n,) for each, it can decide only those n images.
        """
        wider = copy(self)
        wider.spreads_ = np.multiply.outer(factor, self.spreads_)
        wider.aside_limit_ = self.aside_limit_ * factor
        return wider

    def _novelty(self, positions: Positions) -> np.ndarray:
        distance = np.maximum(positions.squares, 1e-6) / self.spreads_
        likeness = np.maximum(self.slopes_ * positions.cosines + self.intercepts_, 0)
        novelty = np.log(distance / (likeness + LEAST_LIKENESS))
        return novelty[np.arange(len(novelty)), positions.squares.argmin(axis=1)]

    def _close_calls(self, positions: Positions) -> np.ndarray:
        return (positions.along > self.along_limit_) & (len(self.classes_) > 1)

    def _decide_at(self, positions: Positions) -> Decisions:
        novelty = self._novelty(positions)
        unfamiliar = novelty > self.novelty_limit_
        between = (positions.along > BETWEEN) & (positions.aside <= self.aside_limit_)
        novel = unfamiliar & ~(between & (len(self.classes_) > 1))
        ambiguous = unfamiliar | self._close_calls(positions)
        return self._decisions(-positions.squares, novelty, novel, ambiguous)
