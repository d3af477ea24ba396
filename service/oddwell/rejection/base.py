"""The contract that every rejection method keeps: arrays in, decisions out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from oddwell.errors import InputError
from oddwell.rejection.arrays import as_features, as_groups, as_labels
from oddwell.rejection.drift import NO_DRIFT, Drift
from oddwell.rejection.splits import single_group_phenotypes
from oddwell.terms import REJECTIONS, Outcome


@dataclass(frozen=True)
class Decisions:
    """What a method says of n images. Every field has shape (n,)."""

    outcome: np.ndarray  # plain strings: the values of Outcome.KNOWN, AMBIGUOUS or NOVEL
    nearest: np.ndarray  # the phenotype called, or the closest one to a rejected image
    runner_up: np.ndarray  # "" where the model has one phenotype
    novelty: np.ndarray  # finite; higher is less familiar
    p_value: np.ndarray  # the share of known-phenotype images that are at least as novel

    @property
    def calls(self) -> np.ndarray:
        """The phenotype of each known image, and the outcome of each rejected one, as text."""
        return np.where(self.outcome == Outcome.KNOWN, self.nearest.astype(str), self.outcome)


class Rejector(ClassifierMixin, BaseEstimator, ABC):
    """A classifier that may decline to name a phenotype.

    X holds image vectors (n, D), or tile vectors (n, tiles, d) for a method that `accepts_tiles`;
    such a method takes (n, D) as one tile an image. The annotations of a subclass's constructor
    say which options it accepts, and its fitted state must be fit for `storage.to_bytes`.
    """

    min_phenotypes: ClassVar[int] = 1
    min_images: ClassVar[int] = 4  # of each phenotype
    accepts_tiles: ClassVar[bool] = False

    held_out_novelty_: np.ndarray  # sorted; set by `_fit`
    cautions_: list[str]  # what a user should know before trusting this fit

    @property
    def reads_tiles(self) -> bool:
        """Whether the method should be given tiles, where there is a choice."""
        return self.accepts_tiles

    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, drift: Drift = NO_DRIFT
    ) -> Self:
        """Learn the phenotypes y (n,).

        Images that share one of `groups` (n,) are held out together. A method may ignore `drift`.
        """
        self._fit(*self._start_fit(X, y, groups), drift)
        return self

    def decide(self, X: ArrayLike) -> Decisions:
        """Decide on each image, regardless of the others."""
        check_is_fitted(self, "held_out_novelty_")
        X = as_features(X, self.accepts_tiles)
        if X.shape[-1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[-1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self._decide(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return a phenotype, "novel" or "ambiguous" for each image.

        With numbers for labels, those two are -1 and -2, counted down from any negative label.
        """
        decisions = self.decide(X)
        if self.classes_.dtype.kind == "U":
            return decisions.calls
        steps = np.where(decisions.outcome == Outcome.NOVEL, 1, 2)
        codes = min(int(self.classes_[0]), 0) - steps
        return np.where(decisions.outcome == Outcome.KNOWN, decisions.nearest, codes)

    @abstractmethod
    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray, drift: Drift) -> None:
        """Learn from checked arrays. `targets` (n,) are indices into `classes_`."""

    @abstractmethod
    def _decide(self, X: np.ndarray) -> Decisions:
        """Decide on checked features."""

    def _start_fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Check a training set and record what every method does. Returns X, targets and groups."""
        X, labels = as_features(X, self.accepts_tiles, least=2), as_labels(y)
        groups = as_groups(groups, len(X))
        if not labels.shape == groups.shape == (len(X),):
            raise InputError(
                f"There are {len(X)} images but {labels.size} labels and {groups.size} groups."
            )
        classes, targets = np.unique(labels, return_inverse=True)
        names = classes.astype(str)
        if len(names) < self.min_phenotypes:
            raise InputError(
                f"This method needs at least {self.min_phenotypes} phenotypes, and there are "
                f"{len(names)}. Label another class of image, or choose another method."
            )
        if reserved := [name for name in names.tolist() if name in ("", *REJECTIONS)]:
            raise InputError(f"A phenotype cannot be called {reserved[0]!r}.")
        if len(scarce := names[np.bincount(targets) < self.min_images]):
            raise InputError(
                f"This method needs {self.min_images} images of each phenotype. "
                f"Label more of {', '.join(scarce)}."
            )
        self.classes_, self.n_features_in_ = classes, X.shape[-1]
        self.cautions_ = [
            f"All images of {name} come from one well or compound, so new ones may be rejected "
            "more often than these."
            for name in single_group_phenotypes(labels, groups)
        ]
        return X, targets, groups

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
