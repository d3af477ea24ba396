"""scikit-learn's checks on the arrays that enter an estimator."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from oddwell.errors import InputError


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
