"""The contract that every rejection method keeps: arrays in, decisions out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from oddwell.rejection.drift import NO_DRIFT, Drift

KNOWN, AMBIGUOUS, NOVEL = "known", "ambiguous", "novel"


@dataclass(frozen=True)
class Decisions:
    """What a method says of n images. Every field has shape (n,)."""

    outcome: np.ndarray  # "known", "ambiguous" or "novel"
    nearest: np.ndarray  # the phenotype called, or the closest one to a rejected image
    runner_up: np.ndarray  # "" where the model has one phenotype
    novelty: np.ndarray  # finite; higher is less familiar
    p_value: np.ndarray  # the share of known-phenotype images that are at least as novel

    @property
    def calls(self) -> np.ndarray:
        """The phenotype of each known image, and the outcome of each rejected one."""
        return np.where(self.outcome == KNOWN, self.nearest, self.outcome)


class Rejector(BaseEstimator, ABC):
    """A classifier that may decline to name a phenotype.

    X holds image vectors (n, D), or tile vectors (n, tiles, d) for a method that `reads_tiles`;
    such a method takes (n, D) as one tile an image. The annotations of a subclass's constructor
    say which options it accepts, and its fitted state must be fit for `storage.to_bytes`.
    """

    classes_: np.ndarray
    cautions_: list[str]  # what a user should know before trusting this fit

    @property
    def reads_tiles(self) -> bool:
        return False

    @abstractmethod
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        drift: Drift = NO_DRIFT,
    ) -> Self:
        """Learn the phenotypes y (n,).

        Images that share one of `groups` (n,) are held out together. A method may ignore `drift`.
        """

    @abstractmethod
    def decide(self, X: ArrayLike) -> Decisions:
        """Decide on each image, regardless of the others."""

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return a phenotype, "novel" or "ambiguous" for each image."""
        return self.decide(X).calls
