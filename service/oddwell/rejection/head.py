"""The CNN's classification layer, retrained on tiles as in Laroui et al. (2020)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from oddwell.rejection.arrays import standard_scale

STEPS, BATCH, MAX_TILES = 150, 96, 20_000
DECAY = 0.01


@dataclass(frozen=True)
class Head:
    """One dense layer with a softmax, over frozen features."""

    centre: np.ndarray  # (d,)
    kernel: np.ndarray  # (d, classes)
    bias: np.ndarray  # (classes,)

    @classmethod
    def train(cls, tiles: np.ndarray, targets: np.ndarray, images: np.ndarray, seed: int) -> Self:
        """Learn from the rows `images` of tiles (n, tiles, d). Every tile has its image's class."""
        from oddwell.rejection.training import train_softmax

        random = np.random.default_rng(seed)
        count = len(images) * tiles.shape[1]
        image, tile = np.divmod(random.permutation(count)[:MAX_TILES], tiles.shape[1])
        X = tiles[images[image], tile]
        codes = np.unique(targets[images], return_inverse=True)[1]
        centre, scale = X.mean(axis=0), standard_scale(X)
        batches = random.integers(len(X), size=(STEPS, BATCH))
        kernel, bias = train_softmax(
            (X - centre) / scale, codes[image], codes.max() + 1, batches, DECAY
        )
        return cls(centre, kernel / scale[:, None], bias)

    def outputs(self, tiles: np.ndarray) -> np.ndarray:
        """Eq. 9: each output's median over an image's tiles, scaled to sum to 1 (n, classes)."""
        logits = (tiles @ self.kernel).astype(float) - self.centre @ self.kernel + self.bias
        medians = np.median(softmax(logits, axis=2), axis=1) + np.finfo(float).tiny
        return medians / medians.sum(axis=1, keepdims=True)
