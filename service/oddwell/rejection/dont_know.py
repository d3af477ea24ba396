"""A perceptron with a "don't know" class, after Karmakar and Pal (2018)."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from annotated_types import Ge, Le
from numpy.typing import ArrayLike

from oddwell.rejection import arrays
from oddwell.rejection.base import Decisions, Rejector
from oddwell.rejection.gaussians import SharedGaussians
from oddwell.rejection.splits import folds
from oddwell.rejection.support import Support

HIDDEN, STEPS, BATCH = 48, 400, 64
PLAIN_WIDTH = 8  # the most features in which a support can be estimated directly
AXES = 64


@dataclass(frozen=True)
class Perceptron:
    """One hidden layer over standardised points. Its last output is "don't know"."""

    centre: np.ndarray
    scale: np.ndarray
    weights: list[np.ndarray]

    @classmethod
    def train(
        cls, X: np.ndarray, targets: np.ndarray, outside_points: int, penalty: float, seed: int
    ) -> Self:
        """With no outside points this is a plain perceptron, which never declines."""
        from oddwell.rejection.training import train_perceptron

        random = np.random.default_rng(seed)
        centre, scale = X.mean(axis=0), arrays.standard_scale(X)
        points, classes = (X - centre) / scale, targets.max() + 1
        # Each class is drawn as often as the next, so that a rare one is not given up as unknown.
        chances = 1 / np.bincount(targets)[targets]
        batches = random.choice(len(X), (STEPS, BATCH), p=chances / chances.sum())
        # Each hidden unit starts with its boundary near a training point.
        inner = random.normal(size=(X.shape[1], HIDDEN)) / np.sqrt(X.shape[1])
        inner_bias = random.normal(size=HIDDEN) - np.sum(random.choice(points, HIDDEN) * inner.T, 1)
        start = [inner, inner_bias, np.zeros((HIDDEN, classes + 1)), np.zeros(classes + 1)]
        if outside_points:
            outside = Support.estimate(points, random).outside(outside_points, random)
            batches = np.hstack([batches, len(X) + random.choice(len(outside), (STEPS, BATCH))])
            points = np.concatenate([points, outside])
            targets = np.append(targets, np.full(len(outside), classes))
        return cls(centre, scale, train_perceptron(start, points, targets, batches, penalty))

    def logits(self, X: np.ndarray) -> np.ndarray:
        """(n, classes + 1)"""
        inner, inner_bias, outer, outer_bias = self.weights
        points = (X.astype(float) - self.centre) / self.scale
        return np.tanh(points @ inner + inner_bias) @ outer + outer_bias


@dataclass(eq=False, repr=False)
class DontKnowRejector(Rejector):
    """Novel where the "don't know" output is the highest.

    Wide features are first reduced to their log-distances from the class means. The network learns
    those of held-out groups, because an image lies nearer to a mean that it helped to fit.
    """

    outside_points: Annotated[int, Ge(1), Le(100_000)] = 2000
    penalty: Annotated[float, Ge(0), Le(1000)] = 0.1
    seed: arrays.Seed = 0

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        drift: ArrayLike | None = None,
    ) -> Self:
        X = arrays.as_vectors(X)
        labels, groups = arrays.labels_and_groups(len(X), y, groups, min_phenotypes=1)
        self.classes_, targets = np.unique(labels, return_inverse=True)
        parts = folds(labels, groups, self.seed)
        self.width_, self.gaussians_, points = X.shape[1], [], X
        if self.width_ > PLAIN_WIDTH:
            points = np.zeros((len(X), len(self.classes_)))
            for out in parts:
                self.gaussians_.append(SharedGaussians.fit(X[~out], targets[~out], AXES, self.seed))
                points[out] = _log_distances(self.gaussians_[-1], X[out])

        def trained(used: np.ndarray) -> Perceptron:
            return Perceptron.train(
                points[used], targets[used], self.outside_points, self.penalty, self.seed
            )

        self.network_ = trained(np.full(len(X), True))
        logits = np.concatenate([trained(~out).logits(points[out]) for out in parts])
        self.held_out_novelty_ = np.sort(_novelty(logits))
        self.cautions_ = arrays.group_cautions(labels, groups)
        return self

    def decide(self, X: ArrayLike) -> Decisions:
        points = arrays.as_vectors(X, self.width_)
        if self.gaussians_:
            points = np.mean([_log_distances(part, points) for part in self.gaussians_], axis=0)
        logits = self.network_.logits(points)
        novelty = _novelty(logits)
        return arrays.assemble(
            self.classes_, logits[:, :-1], novelty, self.held_out_novelty_, novel=novelty > 0
        )


def _log_distances(gaussians: SharedGaussians, X: np.ndarray) -> np.ndarray:
    return np.log1p(gaussians.log_priors - gaussians.log_joint(X))


def _novelty(logits: np.ndarray) -> np.ndarray:
    return logits[:, -1] - logits[:, :-1].max(axis=1)
