"""Where the training images would lie if they were new: the default method's cross-validation."""

from dataclasses import astuple

import numpy as np

from oddwell.errors import InputError
from oddwell.rejection.drift import Drift
from oddwell.rejection.geometry import Positions, Prototypes
from oddwell.rejection.splits import held_out_units

MOST_FOLDS, FEWEST_FOLDS = 20, 5
FOLD_BUDGET = 8000  # folds times images; a small set gains most from many folds, and costs least


def held_out_positions(
    X: np.ndarray, codes: np.ndarray, groups: np.ndarray, drift: Drift
) -> tuple[np.ndarray, Positions]:
    """The rows of X that could be held out, and their positions in fits without their groups."""
    units = np.unique(held_out_units(codes.astype(str), groups), return_inverse=True)[1]
    cells = np.unique(units * (codes.max() + 1) + codes, return_inverse=True)[1]
    cell_codes = codes[np.unique(cells, return_index=True)[1]]
    rows, parts = [], []
    for held in _folds(codes, units):
        prototypes = Prototypes.fit(X[~held], codes[~held], drift.without(X[held]).shifts)
        positions = prototypes.locate(X[held])
        present, cell = np.unique(cells[held], return_inverse=True)
        centres = np.zeros((len(present), X.shape[1]), np.float32)
        np.add.at(centres, cell, X[held] / np.bincount(cell)[cell, None].astype(np.float32))
        # A mean of g groups misses a new group by a variance of 1 + 1/g. This fit had fewer groups
        # than the final one, so part of each held-out group's offset is the fold's own error.
        total = np.bincount(cell_codes)[cell_codes[present]]
        kept = total - np.bincount(cell_codes[present])[cell_codes[present]]
        offsets = prototypes.locate(centres).squares.min(axis=1)
        error = (offsets * (1 - (1 + 1 / total) / (1 + 1 / kept)))[cell, None]
        positions.squares[:] -= error
        # The same error lengthens the prototypes, which lowers the cosines.
        radii = np.maximum(prototypes.locate(prototypes.centre[None]).squares, 1e-12)
        positions.cosines[:] /= np.sqrt(np.maximum(1 - error / radii, 0.5))
        rows.append(np.flatnonzero(held))
        parts.append(astuple(positions))
    return np.concatenate(rows), Positions(*map(np.concatenate, zip(*parts, strict=True)))


def _folds(codes: np.ndarray, units: np.ndarray) -> list[np.ndarray]:
    """Masks (n,) that take the units in turn, and never the last images of a phenotype.

    Assigning them in rotation keeps each fit close to the final one: with few compounds,
    a fold lacks one compound, not one of every phenotype.
    """
    count = int(np.clip(FOLD_BUDGET // len(codes), FEWEST_FOLDS, MOST_FOLDS))
    unit_codes = codes[np.unique(units, return_index=True)[1]]
    fold_of = (unit_codes.argsort(kind="stable").argsort() % count)[units]
    masks = []
    for fold in np.unique(fold_of):
        held = fold_of == fold
        masks.append(held & np.isin(codes, codes[~held]))
    # With one image left of each phenotype, a fit could not see how images vary.
    usable = [held for held in masks if held.any() and np.sum(~held) > codes.max() + 1]
    if not usable:
        raise InputError("No group can be held out for calibration. Label more wells or compounds.")
    return usable
