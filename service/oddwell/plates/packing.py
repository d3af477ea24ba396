"""Holding the paths of millions of files. Neighbours differ little, so they compress well."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")

BLOCK = 256  # rows that are packed together


def pack(rows: list[Any]) -> bytes:
    return zlib.compress(pickle.dumps(rows), 1)


@lru_cache(maxsize=64)
def unpack(block: bytes) -> list[Any]:
    """Only for what `pack` gave in this process. Blocks are never stored or sent."""
    return pickle.loads(zlib.decompress(block))


class PackedList(Generic[T]):
    """A list that is only added to, and read in order."""

    def __init__(self) -> None:
        self._blocks: list[bytes] = []
        self._last: list[T] = []

    def append(self, row: T) -> None:
        self._last.append(row)
        if len(self._last) == BLOCK:
            self._blocks.append(pack(self._last))
            self._last = []

    def __iadd__(self, rows: Iterable[T]) -> Self:
        for row in rows:
            self.append(row)
        return self

    def __iter__(self) -> Iterator[T]:
        for block in self._blocks:
            yield from unpack(block)
        yield from self._last

    def __len__(self) -> int:
        return BLOCK * len(self._blocks) + len(self._last)
