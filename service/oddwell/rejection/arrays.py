"""Checks on the arrays that enter a method, and the arithmetic that the methods share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import numpy as np
from annotated_types import Ge, Lt
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from oddwell.errors import InputError

Seed = Annotated[int, Ge(0), Lt(2**32)]


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error


@_as_input_error()
def as_features(X: ArrayLike, tiles: bool = False, least: int = 0) -> np.ndarray:
    """Check vectors (n, D), or `tiles` (n, tiles, d), for which (n, d) is one tile an image."""
    # Tiles stay in half precision, as stored: a wider copy of them all could fill the memory.
    dtype = [np.float32, np.float16] if tiles else np.float32
    checked = check_array(X, dtype=dtype, allow_nd=tiles, ensure_min_samples=least, input_name="X")
    if checked.ndim > 3 or 0 in checked.shape[1:]:
        raise ValueError(f"Tiles need the shape (images, tiles, features), not {checked.shape}.")
    return checked[:, None] if tiles and checked.ndim == 2 else checked


@_as_input_error()
def as_labels(y: ArrayLike) -> np.ndarray:
    """Check labels (n,), which are names or whole numbers. Python objects become a plain array."""
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels.astype(str) if labels.dtype == object else labels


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
