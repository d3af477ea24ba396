"""Shifts of the features under ordinary imaging drift, and the images that they came from."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from oddwell.errors import InputError


def fingerprints(X: Iterable[ArrayLike]) -> np.ndarray:
    """Identify each image (n,) by its features, whatever its label or its place in a set."""
    rows = (np.asarray(row, np.float32).tobytes() for row in X)
    digests = (hashlib.blake2b(row, digest_size=8).digest() for row in rows)
    return np.frombuffer(b"".join(digests), "<u8")


@dataclass(frozen=True)
class Drift:
    """Each shift leaks information about its source image, so the two are held out together."""

    shifts: np.ndarray  # (m, D)
    origins: np.ndarray  # (m,) the fingerprint of the image behind each shift

    def __post_init__(self) -> None:
        if len(self.shifts) != len(self.origins):
            raise InputError("Every drift shift needs the image that it came from.")

    @classmethod
    def of(cls, shifts: np.ndarray, X: Iterable[ArrayLike]) -> Self:
        """Pair the images X with their shifts: the same number for each, in consecutive rows."""
        origins = fingerprints(X)
        return cls(shifts, origins.repeat(len(shifts) // len(origins)))

    def without(self, X: np.ndarray) -> Self:
        """Drop the shifts of the images X."""
        kept = ~np.isin(self.origins, fingerprints(X))
        return type(self)(self.shifts[kept], self.origins[kept])


NO_DRIFT = Drift(np.empty((0, 0), np.float32), fingerprints([]))
