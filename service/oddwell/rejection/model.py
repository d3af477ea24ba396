"""One fitted method, for images and for the wells that they pool into."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from oddwell.rejection import storage
from oddwell.rejection.base import Decisions, Rejector


@dataclass(frozen=True)
class ScreeningModel:
    images: Rejector

    @classmethod
    def fit(
        cls,
        rejector: Rejector,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None,
        wells: ArrayLike,
        drift: ArrayLike | None = None,
    ) -> Self:
        return cls(rejector.fit(X, y, groups, drift))

    @property
    def cautions(self) -> list[str]:
        return self.images.cautions_

    def decide_wells(self, X: ArrayLike, wells: ArrayLike) -> tuple[np.ndarray, Decisions]:
        X, wells = np.asarray(X, np.float32), np.asarray(wells, str)
        names = np.unique(wells[wells != ""])
        pooled = np.array([X[wells == name].mean(0) for name in names]).reshape(-1, *X.shape[1:])
        return names, self.images.decide(pooled)

    def to_bytes(self) -> bytes:
        return storage.to_bytes(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return storage.from_bytes(data)
