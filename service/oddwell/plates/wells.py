"""Well addresses, however they are spelt."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase

from oddwell.errors import InputError

SHAPES = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))
ROWS, COLUMNS = SHAPES[-1]

LETTERED = re.compile(r"([A-Za-z]{1,2})\s*[-_:/]?\s*(\d{1,3})")
NUMBERED = re.compile(r"r(\d{1,3})[-_ ]?c(\d{1,3})", re.IGNORECASE)
QUARTERED = re.compile(r"([A-H])(\d{1,2})\.([a-d])([1-4])")  # 1536 wells as 96 blocks of 4 × 4


@dataclass(frozen=True, order=True, slots=True)
class Well:
    row: int  # from 0, as is the column
    column: int

    @property
    def name(self) -> str:
        return f"{row_name(self.row)}{self.column + 1:02d}"


def row_name(row: int) -> str:
    return "A" * (row // 26) + ascii_uppercase[row % 26]


@lru_cache(maxsize=4096)
def parse_well(text: str) -> Well:
    """Read `B03`, `b3`, `B - 3`, `r02c03`, and the 1536-well `AF48`, `Hd48` and `H12.d4`."""
    spelling = text.strip()
    row = column = -1
    if match := NUMBERED.fullmatch(spelling):
        row, column = int(match[1]) - 1, int(match[2]) - 1
    elif match := LETTERED.fullmatch(spelling):
        row, column = _row_index(match[1]), int(match[2]) - 1
    elif match := QUARTERED.fullmatch(spelling):
        row, column = _row_index(match[1] + match[3]), 4 * int(match[2]) + int(match[4]) - 5
    if not (0 <= row < ROWS and 0 <= column < COLUMNS):
        raise InputError(f"{text[:40]!r} is not a well between A01 and AF48")
    return Well(row, column)


def parse_wells(texts: Iterable[str]) -> dict[str, Well]:
    """Read one plate's spellings together, leaving out those that are not wells.

    Only the other wells show whether `a01` is A01, or row 27 of rows A to Z and a to f.
    """
    wells = {}
    for text in set(texts):
        with suppress(InputError):
            wells[text] = parse_well(text)
    small = {text for text in wells if re.match(r"\s*[a-z](?![A-Za-z]|\d+[-_ ]?[cC])", text)}
    capital = [well for text, well in wells.items() if text not in small]
    if (
        plate_shape(capital) == SHAPES[-1]
        and all(well.row < 26 for well in capital)
        and all(wells[text].row < 6 for text in small)
    ):
        wells |= {text: Well(wells[text].row + 26, wells[text].column) for text in small}
    return wells


def join_well(row: str, column: str) -> str:
    """The spelling of a well whose row, a letter or a number from 1, is given apart."""
    return f"r{row}c{column}" if row.isdecimal() else f"{row}{column}"


def plate_shape(wells: Iterable[Well]) -> tuple[int, int]:
    """The rows and columns of the smallest standard plate that holds these wells."""
    row = column = 0
    for well in wells:
        row, column = max(row, well.row), max(column, well.column)
    return next(shape for shape in SHAPES if row < shape[0] and column < shape[1])


def _row_index(letters: str) -> int:
    first, last = (ascii_uppercase.index(letters[end].upper()) for end in (0, -1))
    if len(letters) == 1:
        return first
    if letters.istitle():
        return 4 * first + last if last < 4 else -1
    return 26 * (first + 1) + last
