"""An xlsx workbook's cells as the text that Excel shows."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from oddwell.errors import InputError

MAX_UNPACKED_BYTES = 64 * 2**20
MAX_CELLS = 5_000_000
MAX_MERGED_CELLS = 500_000

MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# Scripts write formulas without their results. Read as empty, such a well would pass for solvent.
UNCALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def read_workbook(content: bytes, name: str) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """The name and rows of each visible sheet."""
    with _explained(name), warnings.catch_warnings(action="ignore"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{name} unpacks past the limit of {MAX_UNPACKED_BYTES // 2**20} MiB. "
                "Save it as CSV."
            )
        book = openpyxl.load_workbook(
            io.BytesIO(content), read_only=True, data_only=True, keep_links=False
        )
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            yield sheet.title, _rows(sheet, archive, name)


def _rows(sheet: Any, archive: zipfile.ZipFile, name: str) -> Iterator[list[str]]:
    where = f"{name}, sheet {sheet.title!r}"
    with _explained(name):
        # openpyxl's streaming mode, which bounds memory, reports neither of these.
        xml = archive.read(sheet._worksheet_path)
        if formula := UNCALCULATED.search(xml):
            raise InputError(
                f"{where}: the formula in {formula[1].decode()} has no result. "
                "Open the workbook in a spreadsheet and save it."
            )
        merged = _merged_ranges(xml, where)
        sheet.reset_dimensions()
        count = 0
        spreading: list[tuple[int, int, int, str]] = []
        for number, row in enumerate(sheet.iter_rows(), start=1):
            if (count := count + len(row)) > MAX_CELLS:
                raise InputError(f"{where} is past the limit of {MAX_CELLS:,} cells.")
            cells = [_shown(cell) for cell in row]
            spreading = [span for span in spreading if span[2] >= number]
            for left, right, bottom in merged.get(number, ()):
                spreading.append((left, right, bottom, "".join(cells[left : left + 1])))
            for left, right, _, text in spreading:
                cells += [""] * (right - len(cells))
                cells[left:right] = [text] * (right - left)
            yield cells


def _merged_ranges(xml: bytes, where: str) -> dict[int, list[tuple[int, int, int]]]:
    """By top row: the slice of columns, and the bottom row."""
    ranges = defaultdict(list)
    area = 0
    for match in MERGED.finditer(xml):
        left, top, right, bottom = range_boundaries(match[1].decode())
        if (area := area + right * abs(bottom - top + 1)) > MAX_MERGED_CELLS:
            raise InputError(f"{where} is past the limit of {MAX_MERGED_CELLS:,} merged cells.")
        ranges[top].append((left - 1, right, bottom))
    return ranges


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    style = cell.number_format or ""
    if style.endswith("0%"):
        return f"{value * 100:.12g}%"
    if value == int(value) and abs(value) < 1e17:
        return str(int(value)).zfill(len(style) if set(style) == {"0"} else 0)
    return f"{value:.15g}"


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl raises whatever a damaged part happens to cause
        raise InputError(f"{name} is not a readable .xlsx workbook.") from error
