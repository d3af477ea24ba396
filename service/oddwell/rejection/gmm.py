"""Laroui et al. (2020): a Gaussian mixture a class, with thresholds set by its neighbours."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from oddwell.errors import InputError
from oddwell.rejection.base import Rejector
from oddwell.rejection.deciding import Decisions
from oddwell.rejection.drift import Drift
from oddwell.rejection.head import Head
from oddwell.rejection.search import Candidates, Space
from oddwell.rejection.splits import folds, validation_split
from oddwell.rejection.thresholds import Membership, by_balance, by_regression, class_threshold

Threshold = Literal["regression", "balance"]
Contrast = Literal["1-vs-all", "1-vs-1"]


@dataclass(eq=False, repr=False)
class MixtureRejector(Space, Rejector):
    """An image is novel when its density reaches the threshold of no class.

    The options are described in docs/methods.md. Thresholds suit only the mixtures that they were
    learnt for, so those are kept rather than refitted, and their log-densities are averaged.
    """

    search: Literal["together", "per-class"] = "together"
    threshold: Threshold = "regression"
    contrast: Contrast = "1-vs-all"
    membership: Membership = "tempered"
    naming: Literal["membership", "head"] = "membership"
    validation: Literal["folds", "split"] = "folds"

    min_phenotypes = 2
    accepts_tiles = True

    @property
    def reads_tiles(self) -> bool:
        return self.needs_head or self.naming == "head"

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray, drift: Drift) -> None:
        self.choose(self._candidates(X, targets, groups))

    def candidates(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None) -> Candidates:
        """The first step of `fit`, after which `choose` may be repeated with other thresholds."""
        return self._candidates(*self._start_fit(X, y, groups))

    def _candidates(self, tiles: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> Candidates:
        if self.dimension and self.needs_head:
            raise InputError("The outputs have one dimension a phenotype. Leave out `dimension`.")
        self.head_ = None
        if self.naming == "head":
            self.head_ = Head.train(tiles, targets, np.full(len(tiles), True), self.seed)
        parts = folds(targets, groups, self.seed)
        if self.validation == "split":
            parts = [validation_split(targets, groups, self.seed)]
        return Candidates.fit(self, tiles, targets, parts)

    def choose(self, candidates: Candidates) -> Self:
        """Learn every candidate's thresholds, and keep the best on the held-out images."""
        densities, targets = candidates.log_densities, candidates.targets
        classes = list(range(len(self.classes_)))
        rule = by_regression if self.threshold == "regression" else by_balance
        one_vs_one = self.contrast == "1-vs-1"
        thresholds = np.array(
            [
                class_threshold(densities[own], targets, own, rule, self.membership, one_vs_one)
                for own in classes
            ]
        )
        margins = densities - thresholds[..., None]
        if self.search == "per-class":
            chosen = _best_for_each(margins >= 0, targets)
        else:
            chosen = _best_for_all(densities, margins >= 0, targets)
        self.models_, self.thresholds_ = candidates.models(chosen), thresholds[classes, chosen]
        self.held_out_novelty_ = np.sort(-margins[classes, chosen].max(axis=0))
        self.dimensions_ = [mixture.dimension for mixture in self.models_[0].mixtures]
        self.components_ = [len(mixture.means) for mixture in self.models_[0].mixtures]
        return self

    def _decide(self, X: np.ndarray) -> Decisions:
        densities = np.mean([models.log_densities(X) for models in self.models_], axis=0)
        margins = densities - self.thresholds_
        if self.head_ is not None:
            scores = self.head_(X)
        elif len(set(self.dimensions_)) > 1:  # densities in different spaces cannot be compared
            scores = margins
        else:  # Eq. 3: the highest density among the classes that accept the image
            scores = densities.argsort().argsort() + len(self.classes_) * (margins >= 0)
        novelty = -margins.max(axis=1)
        return self._decisions(scores, novelty, novel=novelty > 0)


def _best_for_all(densities: np.ndarray, accepted: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The candidate (classes,) that accepts and rightly names the most images."""
    named = np.where(accepted, densities, -np.inf).argmax(axis=0)
    right = accepted.any(axis=0) & (named == targets)
    return np.full(len(densities), right.sum(axis=1).argmax())


def _best_for_each(accepted: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The candidates (classes,) that best tell each class's own images from the others."""
    return np.array(
        [
            np.argmax(row[:, targets == own].mean(axis=1) - row[:, targets != own].mean(axis=1))
            for own, row in enumerate(accepted)
        ]
    )
