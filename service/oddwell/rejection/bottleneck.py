"""The bottleneck features, ranked so that any first few are a reduction (Laroui et al., 3.2.2)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddwell.rejection.arrays import in_batches, standard_scale

TREES, MAX_TREE_IMAGES = 60, 1000


def pooled(tiles: np.ndarray) -> np.ndarray:
    """Eq. 9: each feature's median over an image's tiles (n, d)."""
    return in_batches(lambda batch: np.median(batch, axis=1), tiles)


@dataclass(frozen=True)
class ImportantFeatures:
    """Standardised features, in the order of their importance to a random forest."""

    columns: np.ndarray  # (k,)
    centre: np.ndarray  # (k,)
    scale: np.ndarray  # (k,)

    @classmethod
    def fit(cls, X: np.ndarray, targets: np.ndarray, count: int, seed: int) -> Self:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            TREES, max_samples=min(len(X), MAX_TREE_IMAGES), random_state=seed
        ).fit(X, targets)
        columns = np.argsort(-forest.feature_importances_, kind="stable")[:count]
        return cls(columns, X.mean(axis=0)[columns], standard_scale(X)[columns])

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        return (pooled(tiles[..., self.columns]) - self.centre) / self.scale


@dataclass(frozen=True)
class PrincipalComponents:
    """The principal components of the standardised features, in the order of their variance."""

    centre: np.ndarray  # (d,)
    axes: np.ndarray  # (d, k)

    @classmethod
    def fit(cls, X: np.ndarray, count: int, seed: int) -> Self:
        from sklearn.utils.extmath import randomized_svd

        centre, scale = X.mean(axis=0), standard_scale(X)
        count = min(count, *X.shape)
        axes = randomized_svd((X - centre) / scale, count, n_iter=2, random_state=seed)[2]
        return cls(centre, (axes / scale).T)

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        return (pooled(tiles) - self.centre) @ self.axes
