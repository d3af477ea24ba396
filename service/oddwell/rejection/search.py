"""The costly part of Laroui et al.: a mixture a class for every dimension and component count."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal, Self

import numpy as np
from annotated_types import Ge, Gt, Lt

from oddwell.rejection.arrays import Seed
from oddwell.rejection.bottleneck import ImportantFeatures, PrincipalComponents, pooled
from oddwell.rejection.head import Head
from oddwell.rejection.mixtures import Covariance, Mixture, symmetrised

Features = Literal["importance", "pca", "outputs", "symmetrised"]
View = ImportantFeatures | PrincipalComponents | Head

# The grids of Section 3.6. Ties go to the first, since more features detect more novelty.
DIMENSIONS = (300, 200, *range(100, 0, -10))
COMPONENTS = tuple(range(1, 12))
IMAGES_PER_COMPONENT = 5
MAX_SAMPLES = 2000  # of a class, for one mixture


@dataclass(frozen=True)
class ClassModels:
    """A mixture for each class, in features learnt from the same images."""

    view: View
    mixtures: list[Mixture]

    def log_densities(self, tiles: np.ndarray) -> np.ndarray:
        """(n, classes)"""
        X = self.view(tiles)
        return np.stack([mixture.log_density(X) for mixture in self.mixtures], axis=1)


@dataclass(eq=False, repr=False)
class Space:
    """What to search. A dimension or a component count of None stands for the paper's grid."""

    features: Features = "importance"
    covariance: Covariance = "full"
    dimension: Annotated[int, Ge(1)] | None = None
    components: Annotated[int, Ge(1)] | None = None
    ridge: Annotated[float, Gt(0), Lt(1e6)] = 0.1
    seed: Seed = 0

    @property
    def needs_head(self) -> bool:
        return self.features in ("outputs", "symmetrised")

    def view(self, tiles: np.ndarray, targets: np.ndarray, used: np.ndarray) -> View:
        if self.needs_head:
            return Head.train(tiles, targets, used, self.seed)
        X, count = pooled(tiles)[used], self.dimension or max(DIMENSIONS)
        if self.features == "pca":
            return PrincipalComponents.fit(X, count, self.seed)
        return ImportantFeatures.fit(X, targets[used], count, self.seed)

    def grid(self, width: int) -> list[tuple[int, int]]:
        """Each pair of dimension and component count, for views `width` features wide."""
        dimensions = [width] if self.needs_head or self.dimension else DIMENSIONS
        counts = [self.components] if self.components else COMPONENTS
        return [(d, k) for d in dict.fromkeys(min(d, width) for d in dimensions) for k in counts]


@dataclass(frozen=True)
class Candidates:
    """Mixtures fitted without each of the held-out parts, and their densities on those parts."""

    views: list[View]  # [part]
    mixtures: list[list[list[Mixture]]]  # [part][class][candidate]
    log_densities: np.ndarray  # (classes, candidates, held-out images)
    targets: np.ndarray  # (held-out images,)

    @classmethod
    def fit(
        cls, space: Space, tiles: np.ndarray, targets: np.ndarray, parts: list[np.ndarray]
    ) -> Self:
        views = [space.view(tiles, targets, ~part) for part in parts]
        features = [view(tiles) for view in views]
        grid = space.grid(min(X.shape[1] for X in features))
        mixtures, log_densities = [], []
        for X, part in zip(features, parts, strict=True):
            members = [X[~part & (targets == own)] for own in np.unique(targets)]
            variances = np.mean([own.var(axis=0) for own in members], axis=0)
            fits = [_fit_class(space, own, variances, grid, X[part]) for own in members]
            mixtures.append([[mixture for mixture, _ in row] for row in fits])
            log_densities.append(np.array([[scores for _, scores in row] for row in fits]))
        held_out = np.concatenate([targets[part] for part in parts])
        return cls(views, mixtures, np.concatenate(log_densities, axis=-1), held_out)

    def models(self, chosen: np.ndarray) -> list[ClassModels]:
        """The models of each part, given the candidate `chosen` (classes,) for each class."""
        return [
            ClassModels(view, [row[index] for row, index in zip(rows, chosen, strict=True)])
            for view, rows in zip(self.views, self.mixtures, strict=True)
        ]


def _fit_class(
    space: Space,
    own: np.ndarray,
    variances: np.ndarray,
    grid: list[tuple[int, int]],
    held_out: np.ndarray,
) -> list[tuple[Mixture, np.ndarray]]:
    """One class's mixture at each point of the grid, with its log-densities of `held_out`."""
    samples = symmetrised(own, space.seed) if space.features == "symmetrised" else own
    samples = np.random.default_rng(space.seed).permutation(samples)[:MAX_SAMPLES]

    @cache
    def fitted(dimension: int, components: int) -> tuple[Mixture, np.ndarray]:
        ridge = space.ridge * variances[:dimension].mean() + 1e-9
        mixture = Mixture.fit(
            samples[:, :dimension], components, space.covariance, ridge, space.seed
        )
        return mixture, mixture.log_density(held_out)

    def most_components(dimension: int) -> int:
        each = max(IMAGES_PER_COMPONENT, dimension if space.covariance == "full" else 0)
        return max(1, min(len(own), MAX_SAMPLES) // each)

    return [fitted(dimension, min(count, most_components(dimension))) for dimension, count in grid]
