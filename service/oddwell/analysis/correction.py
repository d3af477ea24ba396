"""The plate correction of versions that were fitted with it, before plates were anchored."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from oddwell import npz

FEWEST_WELLS = 3


@dataclass(frozen=True)
class ControlReference:
    """Where the training plates' solvent wells lie. All but `centre` is in units of `scale`."""

    centre: np.ndarray
    scale: np.ndarray
    largest_scatter: float
    largest_shift: float
    effects: np.ndarray  # (k, D), from the centre to each other phenotype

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

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**npz.unpack(data))


def _well_means(vectors: np.ndarray, wells: np.ndarray) -> np.ndarray:
    return np.array([vectors[wells == well].mean(0, float) for well in np.unique(wells) if well])


def _length(shifts: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(shifts**2, axis=-1))


def _scatter(shifts: np.ndarray) -> np.ndarray:
    return _length(shifts - np.median(shifts, axis=0))
