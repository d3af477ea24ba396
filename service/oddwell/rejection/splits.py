"""Splits that keep a group's images together and give every phenotype its share of each part."""

from collections.abc import Sequence

import numpy as np

FOLDS = 3
NEVER_HELD_OUT = -1


def single_group_phenotypes(labels: np.ndarray, groups: np.ndarray) -> list[str]:
    return [str(name) for name in np.unique(labels) if len(set(groups[labels == name])) == 1]


def held_out_units(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Number the groups (n,). A phenotype with one group can only be split image by image."""
    units = np.unique(groups, return_inverse=True)[1]
    alone = np.isin(labels.astype(str), single_group_phenotypes(labels, groups))
    return np.where(alone, len(labels) + np.arange(len(labels)), units)


def deal(
    labels: np.ndarray, groups: np.ndarray, shares: Sequence[float], seed: int = 0
) -> np.ndarray:
    """Give each image (n,) the index of a part. Ties go to the earlier part.

    Holding out any part leaves something of every phenotype to learn from: one with a single image
    is marked NEVER_HELD_OUT, and one whose groups others have put in one part is split on its own.
    """
    random = np.random.default_rng(seed)
    units = np.unique(held_out_units(labels, groups), return_inverse=True)[1]
    members = [units[labels == name] for name in np.unique(labels)]
    part_of = np.full(len(labels), NEVER_HELD_OUT)
    # Phenotypes may share a group, so those with the fewest groups go first.
    for own in sorted(members, key=lambda own: len(set(own))):
        placed = part_of[own]
        filled = np.bincount(placed[placed >= 0], minlength=len(shares))
        sizes = np.bincount(own)
        for unit in random.permutation(np.unique(own[placed < 0])):
            part_of[unit] = np.argmin(filled / np.asarray(shares))
            filled[part_of[unit]] += sizes[unit]
    parts = part_of[units]
    for name in np.unique(labels):
        own = labels == name
        if own.sum() == 1:
            parts[own] = NEVER_HELD_OUT
        elif len(set(parts[own])) == 1 < len(shares):
            parts[own] = deal(labels[own], groups[own], shares, seed)
    return parts


def folds(labels: np.ndarray, groups: np.ndarray, seed: int) -> list[np.ndarray]:
    """Masks (n,) of the images to hold out in turn."""
    parts = deal(labels, groups, [1] * FOLDS, seed)
    return [parts == part for part in range(FOLDS) if part in parts]


def validation_split(labels: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """A mask (n,) of the images to validate on: 30 to every 50 for training, as in Laroui et al."""
    return deal(labels, groups, [50, 30], seed) == 1
