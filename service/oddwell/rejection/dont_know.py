"""A perceptron with a "don't know" class, after Karmakar and Pal (2018)."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from annotated_types import Ge, Le
from scipy.special import logsumexp

from oddwell.rejection import arrays
from oddwell.rejection.base import Rejector
from oddwell.rejection.deciding import Decisions
from oddwell.rejection.drift import Drift
from oddwell.rejection.gaussians import SharedGaussians, cross_fitted
from oddwell.rejection.splits import folds
from oddwell.rejection.support import Support

HIDDEN, STEPS, BATCH = 48, 400, 64
PLAIN_WIDTH = 8  # the most features in which a support can be estimated directly
AXES = 64


@dataclass(frozen=True)
class Perceptron:
    """One hidden layer over standardised points. Its last output is "don't know"."""

    centre: np.ndarray  # (d,)
    scale: np.ndarray  # (d,)
    box: np.ndarray  # (2, d)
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
        support = Support.estimate(points, random)
        # Each class is drawn as often as the next, so that a rare one is not learnt as unknown.
        chances = 1 / np.bincount(targets)[targets]
        batches = random.choice(len(X), (STEPS, BATCH), p=chances / chances.sum())
        # Each hidden unit starts with its boundary near a training point.
        inner = random.normal(size=(X.shape[1], HIDDEN)) / np.sqrt(X.shape[1])
        inner_bias = random.normal(size=HIDDEN) - np.sum(random.choice(points, HIDDEN) * inner.T, 1)
        start = [inner, inner_bias, np.zeros((HIDDEN, classes + 1)), np.zeros(classes + 1)]
        if outside_points:
            outside = support.outside(outside_points, random)
            batches = np.hstack([batches, len(X) + random.choice(len(outside), (STEPS, BATCH))])
            points = np.concatenate([points, outside])
            targets = np.append(targets, np.full(len(outside), classes))
        weights = train_perceptron(start, points, targets, batches, penalty)
        return cls(centre, scale, support.box, weights)

    def logits(self, X: np.ndarray) -> np.ndarray:
        """(n, classes + 1)"""
        inner, inner_bias, outer, outer_bias = self.weights
        # The network saw no points outside the box, so those are clipped to it.
        points = np.clip((X.astype(float) - self.centre) / self.scale, *self.box)
        return np.tanh(points @ inner + inner_bias) @ outer + outer_bias


@dataclass(eq=False, repr=False)
class DontKnowRejector(Rejector):
    """Novel where the odds of "don't know" pass those of all but `false_reject` of known images.

    Wide features are first reduced to their log-distances from the class means. The network learns
    those of held-out groups, because an image lies nearer to a mean that it helped to fit. The cut
    suits only the networks of the folds, so those are kept and averaged.
    """

    false_reject: float = 0.05
    outside_points: Annotated[int, Ge(1), Le(100_000)] = 2000
    penalty: Annotated[float, Ge(0), Le(1000)] = 0.2
    seed: arrays.Seed = 0

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray, drift: Drift) -> None:
        parts, points = folds(targets, groups, self.seed), X
        self.gaussians_: list[SharedGaussians] = []
        if X.shape[1] > PLAIN_WIDTH:
            self.gaussians_, distances = cross_fitted(X, targets, parts, AXES, self.seed)
            points = np.log1p(distances)
        settings = self.outside_points, self.penalty, self.seed
        self.networks_ = [Perceptron.train(points[~out], targets[~out], *settings) for out in parts]
        pairs = zip(self.networks_, parts, strict=True)
        logits = np.concatenate([network.logits(points[out]) for network, out in pairs])
        self.held_out_novelty_ = np.sort(_novelty(logits))
        self.max_novelty_ = arrays.rate_threshold(self.held_out_novelty_, self.false_reject)
        self.cautions_ += arrays.rate_cautions(len(X), self.false_reject)

    def _decide(self, X: np.ndarray) -> Decisions:
        views = [np.log1p(part.squared_distances(X)) for part in self.gaussians_]
        pairs = zip(self.networks_, views or [X] * len(self.networks_), strict=True)
        logits = np.mean([network.logits(points) for network, points in pairs], axis=0)
        novelty = _novelty(logits)
        return self._decisions(logits[:, :-1], novelty, novelty > self.max_novelty_)


def _novelty(logits: np.ndarray) -> np.ndarray:
    """The log-odds of "don't know"."""
    return logits[:, -1] - logsumexp(logits[:, :-1], axis=1)
