"""Rows of numbers in a temporary file: a large run's profiles would not fit in memory."""

import os
import weakref
from tempfile import TemporaryFile

import numpy as np


class RowFile:
    """Rows are read on demand. Mapped into memory, they would count against a worker's limit."""

    def __init__(self) -> None:
        self._file, self._count, self.width = TemporaryFile(), 0, 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: np.ndarray) -> np.ndarray:
        """Store rows (n, D), and give their places (n,)."""
        self._file.seek(0, os.SEEK_END)
        self._file.write(np.ascontiguousarray(rows, np.float32).data)
        self._count, self.width = self._count + len(rows), rows.shape[1]
        return np.arange(self._count - len(rows), self._count)

    def read(self, places: np.ndarray) -> np.ndarray:
        rows = np.empty((places.size, self.width), np.float32)
        for row, place in zip(rows, places.ravel().tolist(), strict=True):
            self._file.seek(place * row.nbytes)
            self._file.readinto(row.data)
        return rows.reshape(*places.shape, self.width)


class DiskRows:
    """Some rows of a file, to be indexed as the first axis of an array (n, D) is."""

    def __init__(self, file: RowFile, places: np.ndarray) -> None:
        self._file, self._places, self.shape = file, places, (len(places), file.width)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return self._file.read(self._places[rows])


Profiles = np.ndarray | DiskRows
