"""The contract that every rejection method keeps: arrays in, decisions out."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from oddwell.errors import InputError
from oddwell.rejection.arrays import as_groups
from oddwell.rejection.checks import as_features, as_labels
from oddwell.rejection.deciding import Decider
from oddwell.rejection.drift import NO_DRIFT, Drift
from oddwell.rejection.splits import single_group_phenotypes
from oddwell.terms import REJECTIONS, Outcome


class Rejector(ClassifierMixin, BaseEstimator, Decider):
    """A classifier that may decline to name a phenotype.

    X holds image vectors (n, D), or tile vectors (n, tiles, d) for a method that `accepts_tiles`;
    such a method takes (n, D) as one tile an image. The annotations of a subclass's constructor
    say which options it accepts, and its fitted state must be fit for `storage.to_bytes`.
    """

    min_phenotypes: ClassVar[int] = 1
    min_images: ClassVar[int] = 4  # of each phenotype

    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, drift: Drift = NO_DRIFT
    ) -> Self:
        """Learn the phenotypes y (n,).

        Images that share one of `groups` (n,) are held out together. A method may ignore `drift`.
        """
        self._fit(*self._start_fit(X, y, groups), drift)
        return self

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

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "held_out_novelty_")
        return as_features(X, self.accepts_tiles)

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
