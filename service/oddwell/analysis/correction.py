"""Plate effects, measured on solvent controls alone.

Samples take no part, so a plate of mostly active wells cannot be centred into looking ordinary.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from oddwell import npz
from oddwell.analysis.profiles import feature_scale

CORRECT_BY_DEFAULT = False
FEWEST_WELLS = 3
STRAY = 2.5  # a control this many times farther than usual from its siblings is left out
# A larger shift is more likely a compound than a plate. In units of a training well's usual
# distance from its own plate's centre, or from the centre of all plates.
LARGEST_SHIFT_WITHIN, LARGEST_SHIFT_OVERALL = 3.5, 2.0


@dataclass(frozen=True)
class ControlReference:
    """Where the training plates' solvent wells lie. All but `centre` is in units of `scale`."""

    centre: np.ndarray
    scale: np.ndarray
    largest_scatter: float
    largest_shift: float
    effects: np.ndarray  # (k, D), from the centre to each other phenotype

    @classmethod
    def fit(
        cls, vectors: ArrayLike, plates: ArrayLike, wells: ArrayLike, phenotypes: ArrayLike = ()
    ) -> Self | None:
        """Learn from solvent images (n, D), unless no plate has enough solvent wells.

        `phenotypes` (k, D) are the mean vectors of the assay's other phenotypes, by which
        mislabelled controls are recognised.
        """
        vectors = np.asarray(vectors)
        plates, wells = np.asarray(plates, str), np.asarray(wells, str)
        by_plate = [
            _well_means(vectors[plates == p], wells[plates == p]) for p in np.unique(plates)
        ]
        by_plate = [means for means in by_plate if len(means) >= FEWEST_WELLS]
        if not by_plate:
            return None
        pooled = np.vstack(by_plate)
        centre, scale = pooled.mean(0), feature_scale(pooled)
        within = np.median(np.concatenate([_scatter(means / scale) for means in by_plate]))
        overall = np.median(_length((pooled - centre) / scale))
        return cls(
            centre,
            scale,
            float(STRAY * within),
            float(max(LARGEST_SHIFT_WITHIN * within, LARGEST_SHIFT_OVERALL * overall)),
            (np.reshape(phenotypes, (-1, len(centre))) - centre) / scale,
        )

    def offset(self, vectors: ArrayLike, wells: ArrayLike) -> np.ndarray | None:
        """What to subtract (D,) from a plate with these solvent images (m, D), if it is safe."""
        means = _well_means(np.asarray(vectors), np.asarray(wells, str))
        if len(means) < FEWEST_WELLS:
            return None
        shifts = (means - self.centre) / self.scale
        agreeing = shifts[_scatter(shifts) <= self.largest_scatter]
        if len(agreeing) < FEWEST_WELLS or len(agreeing) <= len(shifts) / 2:
            return None
        shift = agreeing.mean(0)
        if _length(shift) > _length(shift - self.effects).min(initial=self.largest_shift):
            return None
        return (shift * self.scale).astype(np.float32)

    def to_bytes(self) -> bytes:
        return npz.pack(**vars(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**npz.unpack(data))


def _well_means(vectors: np.ndarray, wells: np.ndarray) -> np.ndarray:
    return np.array([vectors[wells == well].mean(0, float) for well in np.unique(wells) if well])


def _length(shifts: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(shifts**2, axis=-1))


def _scatter(shifts: np.ndarray) -> np.ndarray:
    return _length(shifts - np.median(shifts, axis=0))
