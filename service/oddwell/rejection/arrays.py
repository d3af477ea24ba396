"""Checks on the arrays that enter a method, and the assembly of those that leave it."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from annotated_types import Ge, Lt
from numpy.typing import ArrayLike

from oddwell.errors import InputError
from oddwell.rejection.base import AMBIGUOUS, KNOWN, NOVEL, Decisions
from oddwell.rejection.splits import single_group_phenotypes

MIN_IMAGES = 4

Seed = Annotated[int, Ge(0), Lt(2**32)]


def as_vectors(X: ArrayLike, width: int | None = None) -> np.ndarray:
    """Check image vectors (n, D)."""
    return _checked(np.asarray(X, np.float32), 2, width)


def as_tiles(X: ArrayLike, width: int | None = None) -> np.ndarray:
    """Check tile vectors (n, tiles, d), taking (n, d) as one tile an image."""
    tiles = np.asarray(X)
    if tiles.dtype != np.float16:  # as stored; a wider copy of every tile could fill the memory
        tiles = tiles.astype(np.float32, copy=False)
    return _checked(tiles[:, None] if tiles.ndim == 2 else tiles, 3, width)


def in_batches(function: Callable[[np.ndarray], np.ndarray], tiles: np.ndarray) -> np.ndarray:
    """Apply a function of images to a few thousand of their tiles at a time, in full precision."""
    batches = np.array_split(tiles, 1 + len(tiles) * tiles.shape[1] // 4096)
    return np.concatenate([function(batch.astype(float)) for batch in batches])


def _checked(X: np.ndarray, axes: int, width: int | None) -> np.ndarray:
    if X.ndim != axes or 0 in X.shape[1:]:
        raise InputError(f"Features need a row an image, on {axes} axes, not the shape {X.shape}.")
    if width not in (None, X.shape[-1]):
        raise InputError(f"The model was fitted on {width} features, not {X.shape[-1]}.")
    if not np.isfinite(X).all():
        raise InputError("The features hold NaN or infinite values.")
    return X


def labels_and_groups(
    images: int,
    y: ArrayLike,
    groups: ArrayLike | None,
    min_phenotypes: int,
    min_images: int = MIN_IMAGES,
) -> tuple[np.ndarray, np.ndarray]:
    """Check a training set. Without groups, each image is its own."""
    labels = np.asarray(y, str)
    groups = np.asarray(np.arange(images) if groups is None else groups, str)
    if not labels.shape == groups.shape == (images,):
        raise InputError(
            f"There are {images} images but {labels.size} labels and {groups.size} groups."
        )
    names, counts = np.unique(labels, return_counts=True)
    if len(names) < min_phenotypes:
        raise InputError(
            f"This method needs at least {min_phenotypes} phenotypes, and there are {len(names)}."
        )
    if reserved := {NOVEL, AMBIGUOUS, ""} & set(names.tolist()):
        raise InputError(f"A phenotype cannot be called {min(reserved)!r}.")
    if len(scarce := names[counts < min_images]):
        raise InputError(
            f"This method needs {min_images} images of each phenotype. "
            f"Label more of {', '.join(scarce)}."
        )
    return labels, groups


def group_cautions(labels: np.ndarray, groups: np.ndarray) -> list[str]:
    return [
        f"All images of {name} come from one well or compound, so new ones may be rejected "
        "more often than these."
        for name in single_group_phenotypes(labels, groups)
    ]


def standard_scale(X: np.ndarray) -> np.ndarray:
    """The deviation of each feature of X (n, d), floored so that dead ones cannot explode."""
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


def assemble(
    classes: np.ndarray,
    scores: np.ndarray,
    novelty: np.ndarray,
    held_out_novelty: np.ndarray,
    novel: np.ndarray | bool = False,
    ambiguous: np.ndarray | bool = False,
) -> Decisions:
    """Name each image by its highest `scores` (n, classes). `held_out_novelty` is sorted."""
    ranked = classes[np.argsort(-scores, axis=1, kind="stable")]
    as_novel = len(held_out_novelty) - np.searchsorted(held_out_novelty, novelty)
    return Decisions(
        outcome=np.select([novel, ambiguous], [NOVEL, AMBIGUOUS], np.full(len(scores), KNOWN)),
        nearest=ranked[:, 0],
        runner_up=ranked[:, 1] if len(classes) > 1 else np.full(len(scores), ""),
        novelty=novelty,
        p_value=(as_novel + 1) / (len(held_out_novelty) + 1),
    )
