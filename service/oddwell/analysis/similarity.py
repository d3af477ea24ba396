"""How alike the effects of compounds look, with no need of labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddwell.analysis.whitening import Whitener

ALIKE = 0.8  # the least mean similarity within a family


@dataclass(frozen=True)
class LookSpace:
    """A space in which replicates differ by about as much in every direction."""

    whiten: Whitener

    @classmethod
    def fit(cls, differences: np.ndarray, signals: int) -> Self:
        """From differences (m, D) among wells that received the same."""
        return cls(Whitener.fit(differences, signals))

    def looks(self, effects: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Of effects (n, D), whose noise is `errors` (n,) times that of one well."""
        return unit_looks(self.whiten(effects), errors * self.whiten.energy)


def unit_looks(effects: np.ndarray, noises: np.ndarray) -> np.ndarray:
    """Whitened effects (n, D), scaled so that the product of two is their cosine.

    `noises` (n,) is the part of their squared lengths that would make weak ones look unalike.
    """
    squares = np.square(effects).sum(axis=1)
    lengths = np.sqrt(np.maximum(squares - noises, squares / 2)).clip(min=1e-9)
    return (effects / lengths[:, None]).astype(np.float32)


def similarities(looks: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(n, m), from -1 to 1."""
    return (looks @ others.T).clip(-1, 1)


def cluster(looks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each one's family (n,), from 1 and the largest first, and an order with like together."""
    if len(looks) < 2:
        return np.ones(len(looks), int), np.arange(len(looks))
    from scipy.cluster.hierarchy import fcluster, leaves_list, linkage

    distances = 1 - similarities(looks, looks)[np.triu_indices(len(looks), 1)]
    tree = linkage(distances, "average")
    clusters = fcluster(tree, 1 - ALIKE, "distance") - 1
    families = np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters] + 1
    return families, leaves_list(tree)
