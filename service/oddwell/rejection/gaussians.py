"""A Gaussian a class with one shared covariance, kept small enough for thousands of features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.utils.extmath import randomized_svd

from oddwell.rejection.arrays import standard_scale


@dataclass(frozen=True)
class SharedGaussians:
    """The covariance is exact on its main axes and isotropic elsewhere, as in probabilistic PCA."""

    centre: np.ndarray  # (D,)
    scale: np.ndarray  # (D,)
    axes: np.ndarray  # (k, D)
    shrink: np.ndarray  # (k,) the part of each axis that whitening removes
    means: np.ndarray  # (classes, D), whitened

    @classmethod
    def fit(cls, X: np.ndarray, targets: np.ndarray, axes: int, seed: int) -> Self:
        centre, scale = X.mean(axis=0), standard_scale(X)
        standard = (X - centre) / scale
        means = np.stack([standard[targets == c].mean(axis=0) for c in np.unique(targets)])
        residuals = standard - means[targets]
        # Few images would otherwise leave no variance off the axes to measure.
        kept = min(axes, X.shape[1] - 1, len(X) // 4)
        _, singular, basis = randomized_svd(residuals, max(kept, 1), n_iter=2, random_state=seed)
        variances, basis = singular[:kept] ** 2 / len(X), basis[:kept]
        rest = np.sum(residuals**2) / len(X) - variances.sum()
        rest = max(rest / (X.shape[1] - kept), 1e-6)
        shrink = 1 - np.sqrt(rest / np.maximum(variances, rest))
        means = (means - (means @ basis.T * shrink) @ basis) / np.sqrt(rest)
        return cls(centre, scale * np.sqrt(rest), basis, shrink, means)

    def whiten(self, X: np.ndarray) -> np.ndarray:
        standard = (X.astype(float) - self.centre) / self.scale
        return standard - (standard @ self.axes.T * self.shrink) @ self.axes

    def squared_distances(self, X: np.ndarray) -> np.ndarray:
        """The squared Mahalanobis distances (n, classes) to the class means."""
        return cdist(self.whiten(X), self.means, "sqeuclidean")


def cross_fitted(
    X: np.ndarray, targets: np.ndarray, parts: list[np.ndarray], axes: int, seed: int
) -> tuple[list[SharedGaussians], np.ndarray]:
    """A fit without each part, and each image's squared distances under the fit that lacks it.

    Callers keep these fits. One on all the images would find new ones nearer than these did, and
    thresholds learnt here would be too loose for it.
    """
    fits = [SharedGaussians.fit(X[~out], targets[~out], axes, seed) for out in parts]
    distances = np.zeros((len(X), targets.max() + 1))
    for gaussians, out in zip(fits, parts, strict=True):
        distances[out] = gaussians.squared_distances(X[out])
    return fits, distances
