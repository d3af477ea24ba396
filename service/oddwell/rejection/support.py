"""Where training data lie, and points from everywhere else (after Karmakar and Pal, 2018)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist, squareform

MAX_TREE_POINTS = 600
EDGE_QUANTILE = 0.95  # the longest edges join separate clusters, so they overstate the spacing
LEAST_RADIUS = 0.01


@dataclass(frozen=True)
class Support:
    """Balls around standardised points, as wide as the long edges of their spanning tree."""

    points: np.ndarray  # (n, d)
    radius: float

    @classmethod
    def estimate(cls, points: np.ndarray, random: np.random.Generator) -> Self:
        sample = random.permutation(np.unique(points, axis=0))[:MAX_TREE_POINTS]
        edges = minimum_spanning_tree(squareform(pdist(sample))).data
        radius = np.quantile(edges, EDGE_QUANTILE, method="lower") if len(edges) else 0
        return cls(points, max(float(radius), LEAST_RADIUS))

    @property
    def box(self) -> np.ndarray:
        """The corners (2, d) of a box twice as wide as the one that holds the balls."""
        low, high = self.points.min(axis=0) - self.radius, self.points.max(axis=0) + self.radius
        return np.stack([low - (high - low) / 2, high + (high - low) / 2])

    def contains(self, X: np.ndarray) -> np.ndarray:
        return KDTree(self.points).query(X, distance_upper_bound=self.radius)[0] < self.radius

    def outside(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Draw points (count, d): half just outside the balls, half across the box."""
        shape = (8 * count, self.points.shape[1])
        directions = random.normal(size=shape)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        steps = self.radius * random.uniform(1, 3, (len(directions), 1))
        near = random.choice(self.points, len(directions)) + steps * directions
        near = near[~self.contains(near)][: count // 2]
        low, high = self.box
        far = random.uniform(low, high, shape)
        return np.concatenate([near, far[~self.contains(far)]])[:count]
