"""The CNN's classification layer, retrained on tiles as in Laroui et al. (2020)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from oddwell.rejection.arrays import in_batches, standard_scale

STEPS, BATCH, MAX_TILES = 150, 96, 20_000
DECAY = 0.01


@dataclass(frozen=True)
class Head:
    """One dense layer with a softmax, over frozen features."""

    kernel: np.ndarray  # (d, classes)
    bias: np.ndarray  # (classes,)

    @classmethod
    def train(cls, tiles: np.ndarray, targets: np.ndarray, used: np.ndarray, seed: int) -> Self:
        """Learn from the images `used` (a mask) of tiles (n, tiles, d), one output a class used."""
        from oddwell.rejection.training import train_softmax

        random = np.random.default_rng(seed)
        images = np.flatnonzero(used)
        drawn = random.permutation(len(images) * tiles.shape[1])[:MAX_TILES]
        image, tile = np.divmod(drawn, tiles.shape[1])
        X = tiles[images[image], tile].astype(np.float32)
        classes, codes = np.unique(targets[images], return_inverse=True)
        centre, scale = X.mean(axis=0), standard_scale(X)
        batches = random.integers(len(X), size=(STEPS, BATCH))
        kernel, bias = train_softmax(
            (X - centre) / scale, codes[image], len(classes), batches, DECAY
        )
        kernel = kernel.astype(float) / scale[:, None]
        return cls(kernel, bias - centre @ kernel)

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        """Eq. 9: each output's median over an image's tiles, scaled to sum to 1 (n, classes)."""
        logits = in_batches(lambda batch: batch @ self.kernel + self.bias, tiles)
        medians = np.median(softmax(logits, axis=2), axis=1) + np.finfo(float).tiny
        return medians / medians.sum(axis=1, keepdims=True)
