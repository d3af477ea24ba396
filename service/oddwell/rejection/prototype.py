"""The nearest class mean in a whitened space, with calibrated rejection."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from oddwell.rejection.base import KNOWN, NOVEL, Decisions, Rejector


@dataclass(frozen=True)
class Prototypes:
    centre: np.ndarray
    whitener: np.ndarray
    means: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, y: np.ndarray) -> Self:
        scale = np.maximum(X.std(0), 0.1 * np.median(X.std(0)) + 1e-9)
        means = np.array([X[y == k].mean(0) for k in range(y.max() + 1)])
        residuals = (X - means[y]) / scale
        covariance = residuals.T @ residuals / len(X)
        covariance += (0.1 * covariance.diagonal().mean() + 1e-6) * np.eye(X.shape[1])
        whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T / scale[:, None]
        return cls(means.mean(0), whitener.astype(np.float32), (means - means.mean(0)) @ whitener)

    def distances(self, X: np.ndarray) -> np.ndarray:
        Z = (X - self.centre) @ self.whitener
        return np.stack([np.linalg.norm(Z - mean, axis=1) for mean in self.means], axis=1)


class PrototypeRejector(Rejector):
    def __init__(self, false_reject: float = 0.05) -> None:
        self.false_reject = false_reject

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        drift: ArrayLike | None = None,
    ) -> Self:
        X = np.asarray(X, np.float64)
        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        fold = np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1]
        scores = []
        for held in (fold % 5 == number for number in range(5)):
            if held.any() and not held.all():
                model = Prototypes.fit(X[~held], np.unique(codes[~held], return_inverse=True)[1])
                scores.extend(model.distances(X[held]).min(1))
        self.scores_, self.prototypes_ = np.sort(scores), Prototypes.fit(X, codes)
        self.cautions_ = []
        return self

    def decide(self, X: ArrayLike) -> Decisions:
        distances = self.prototypes_.distances(np.asarray(X, np.float64))
        novelty, order = distances.min(1), distances.argsort(1)
        n = len(self.scores_)
        p_value = (1 + n - np.searchsorted(self.scores_, novelty)) / (n + 1)
        second = self.classes_[order[:, 1]] if len(self.classes_) > 1 else np.full(len(order), "")
        outcome = np.where(p_value <= self.false_reject, NOVEL, KNOWN)
        return Decisions(outcome, self.classes_[order[:, 0]], second, novelty, p_value)
