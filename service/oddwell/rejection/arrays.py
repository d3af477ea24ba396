"""The arithmetic that the methods share."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from annotated_types import Ge, Lt
from numpy.typing import ArrayLike

Seed = Annotated[int, Ge(0), Lt(2**32)]


def as_groups(groups: ArrayLike | None, images: int) -> np.ndarray:
    """Without groups, each image is its own."""
    return np.asarray(np.arange(images) if groups is None else groups, str)


def in_batches(function: Callable[[np.ndarray], np.ndarray], tiles: np.ndarray) -> np.ndarray:
    """Apply a function of images to a few thousand of their tiles at a time, in full precision."""
    batches = np.array_split(tiles, 1 + len(tiles) * tiles.shape[1] // 4096)
    return np.concatenate([function(batch.astype(float)) for batch in batches])


def standard_scale(X: np.ndarray) -> np.ndarray:
    """The deviation of each feature of X (n, d), floored because some features are constant."""
    deviation = X.std(axis=0)
    return np.maximum(deviation, 0.05 * deviation.mean() or 1)


def rate_threshold(held_out: np.ndarray, rate: float) -> float:
    """The score that at most `rate` of new images exceed, or the highest if too few were seen."""
    above = max(int(rate * (len(held_out) + 1)), 1)
    return float(np.sort(held_out)[-above])


def rate_cautions(images: int, rate: float) -> list[str]:
    if rate * (images + 1) >= 1:
        return []
    needed = int(np.ceil(1 / rate)) - 1
    return [f"A false-reject share of {rate:g} needs {needed} held-out images, not {images}."]
