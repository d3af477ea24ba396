"""Feature vectors in clusters, which stand for phenotypes in tests of the numerical packages."""

import numpy as np

from oddwell.evaluation.held_out import Examples


def clusters(counts, seed=0, width=16, gap=8.0):
    """Unit Gaussians on axes of their own, named a, b, c…, in groups of two images."""
    targets = np.repeat(np.arange(len(counts)), counts)
    X = np.random.default_rng(seed).normal(size=(len(targets), width))
    X += gap * np.eye(width)[targets]
    labels = [chr(ord("a") + target) for target in targets]
    groups = [f"{seed}-{label}-{row // 2}" for row, label in enumerate(labels)]
    return Examples(X.astype(np.float32), labels, groups)


def joined(*sets):
    parts = zip(*((each.X, each.labels, each.groups) for each in sets), strict=True)
    return Examples(*map(np.concatenate, parts))


def tiled(X, count=3):
    """Noisy tiles of each vector, in the precision in which tiles are stored."""
    noise = np.random.default_rng(0).normal(0, 0.3, (len(X), count, X.shape[1]))
    return (X[:, None] + noise).astype(np.float16)


def fit(rejector, examples):
    return rejector.fit(examples.X, examples.labels, examples.groups)
