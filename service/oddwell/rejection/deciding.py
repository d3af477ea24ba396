"""What a fitted method does. This needs no scikit-learn, which takes a second to import."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from oddwell.errors import InputError
from oddwell.terms import Outcome


@dataclass(frozen=True)
class Decisions:
    """What a method says of n images. Every field has shape (n,)."""

    outcome: np.ndarray  # plain strings: the values of Outcome.KNOWN, AMBIGUOUS or NOVEL
    nearest: np.ndarray  # the phenotype called, or the closest one to a rejected image
    runner_up: np.ndarray  # "" where the model has one phenotype
    novelty: np.ndarray  # finite; higher is less familiar
    p_value: np.ndarray  # the share of known-phenotype images that are at least as novel

    def take(self, rows: np.ndarray) -> "Decisions":
        return Decisions(*(column[rows] for column in vars(self).values()))

    @property
    def calls(self) -> np.ndarray:
        """The phenotype of each known image, and the outcome of each rejected one, as text."""
        return np.where(self.outcome == Outcome.KNOWN, self.nearest.astype(str), self.outcome)


class Decider(ABC):
    """The part of a `Rejector` that screening uses."""

    accepts_tiles: ClassVar[bool] = False

    classes_: np.ndarray
    n_features_in_: int
    held_out_novelty_: np.ndarray  # sorted; set by `_fit`
    cautions_: list[str]  # what a user should know before trusting this fit

    @property
    def reads_tiles(self) -> bool:
        """Whether the method should be given tiles, where there is a choice."""
        return self.accepts_tiles

    def decide(self, X: ArrayLike) -> Decisions:
        """Decide on each image, regardless of the others."""
        X = self._checked(X)
        if X.shape[-1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[-1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self._decide(X)

    def _checked(self, X: ArrayLike) -> np.ndarray:
        X = np.asarray(X, np.float32)
        if not np.isfinite(X).all():
            raise InputError("Input X contains NaN or infinity.")
        return X

    @abstractmethod
    def _decide(self, X: np.ndarray) -> Decisions:
        """Decide on checked features."""

    def _decisions(
        self,
        scores: np.ndarray,
        novelty: np.ndarray,
        novel: np.ndarray,
        ambiguous: np.ndarray | bool = False,
    ) -> Decisions:
        """Name each image by its highest `scores` (n, classes). `novel` overrides `ambiguous`."""
        ranked = self.classes_[np.argsort(-scores, axis=1, kind="stable")]
        as_novel = len(self.held_out_novelty_) - np.searchsorted(self.held_out_novelty_, novelty)
        otherwise = np.where(ambiguous, Outcome.AMBIGUOUS, Outcome.KNOWN)
        return Decisions(
            outcome=np.where(novel, Outcome.NOVEL, otherwise),
            nearest=ranked[:, 0],
            runner_up=ranked[:, 1] if len(self.classes_) > 1 else np.full(len(scores), ""),
            novelty=novelty,
            p_value=(as_novel + 1) / (len(self.held_out_novelty_) + 1),
        )
