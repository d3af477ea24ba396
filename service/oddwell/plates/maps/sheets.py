"""Text files and workbooks as rows of text. No cell is taken for a number or a missing value."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

from oddwell.errors import InputError
from oddwell.plates.maps.columns import LOAD_DATA_COLUMN, Columns, read_heading
from oddwell.plates.wells import join_well

SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".xlsx", ".xlsm", ".xls", ".ods")
MAX_LINE = 100_000  # characters
MAX_LINES_A_ROW = 100
MAX_ROWS = 2_000_000
MAX_COLUMNS = 5_000
MAX_TITLE_ROWS = 100
MAX_REPORTED = 10
DELIMITERS = ",;\t|"
# A zip archive (xlsx, ods), a compound file (xls), or Excel's XML, as the D300 writes.
WORKBOOK = re.compile(
    rb"PK\x03\x04|\xd0\xcf\x11\xe0|.{0,4}<.{0,1000}microsoft-com:office:spreadsheet", re.DOTALL
)

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its cells


@dataclass(frozen=True)
class Sheet:
    name: str  # empty for a text file
    where: str  # the file and sheet, for messages
    rows: Iterator[Row]  # without the empty ones


class Faults:
    """Gathers what is wrong with a table's rows, so that one reading names several."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, where: str, fault: object) -> None:
        self.found.append(f"{where}: {fault}.")
        if len(self.found) >= MAX_REPORTED:
            self.found.append("There may be more.")
            self.raise_any()

    def raise_any(self) -> None:
        if self.found:
            raise InputError(" ".join(self.found))


def read_sheets(path: Path, max_bytes: int) -> Iterator[Sheet]:
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path.name} is past the limit of {max_bytes // 2**20} MiB.")
    try:
        content = path.read_bytes()
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if WORKBOOK.match(content):
        from oddwell.plates.maps.workbooks import read_workbook

        for name, rows in read_workbook(content, path.name):
            where = f"{path.name}, sheet {name!r}"
            yield Sheet(name, where, _tidy(rows, where))
        return
    import charset_normalizer

    # Tables are not prose: with its scoring of samples left on, the library reads `1 µM` amiss.
    decoded = charset_normalizer.from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(f"{path.name} is not a table. Save it as CSV in UTF-8, or as .xlsx.")
    del content, decoded
    yield Sheet("", path.name, _tidy(_split(text, path.name), path.name))


def records(sheet: Sheet, columns: Columns, faults: Faults) -> Iterator[Row]:
    """The rows below a header, without comments, totals and repeats of the header."""
    columns.check_distinct(sheet.where)
    width = len(columns.headers)
    for number, cells in sheet.rows:
        is_remark = len(cells) == 1 < width and cells[0].startswith(("# ", "```"))
        is_total = cells[0].casefold().rstrip(":") in ("total", "totals", "sum", "grand total")
        if is_remark or cells == columns.headers:
            continue
        if is_total and {columns.cell(cells, key) for key in ("well", "row", "file")} <= {
            "",
            cells[0],
        }:
            continue
        if len(cells) > width and not sheet.name:
            faults.add(
                f"{sheet.where}, row {number}",
                f"it has {len(cells)} cells, but the header has {width}; "
                "name every column, and quote cells that hold the separator",
            )
            continue
        yield number, cells + [""] * (width - len(cells))


def well_text(columns: Columns, cells: list[str]) -> str:
    if "well" in columns:
        return _unquoted(columns.cell(cells, "well"))
    row, column = (_unquoted(columns.cell(cells, axis)) for axis in ("row", "column"))
    return join_well(row.removesuffix(".0"), column.removesuffix(".0"))


def _unquoted(cell: str) -> str:
    """Without the quotes that people add to make a spreadsheet keep leading zeros."""
    return cell.strip("\"'")


def _tidy(rows: Iterable[list[str]], where: str) -> Iterator[Row]:
    for number, row in enumerate(rows, start=1):
        if number > MAX_ROWS:
            raise InputError(f"{where} is past the limit of {MAX_ROWS:,} rows.")
        cells = [cell.strip().strip("\ufeff\u200b\x1a") for cell in row] if any(row) else []
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) > MAX_COLUMNS:
            raise InputError(f"{where}, row {number} is past the limit of {MAX_COLUMNS:,} columns.")
        if cells:
            yield number, [c[2:-1] if c[:2] == '="' and c[-1] == '"' else c for c in cells]


def _lines(text: str, name: str) -> Iterator[str]:
    for line in re.finditer(r"[^\r\n]+(?:\r*\n|\r)?|\r*\n|\r", text):
        if line.end() - line.start() > MAX_LINE:
            raise InputError(f"{name} has a line past the limit of {MAX_LINE:,} characters.")
        yield line[0]


def _split(text: str, name: str) -> Iterator[list[str]]:
    top = list(islice(_lines(text, name), MAX_TITLE_ROWS))
    delimiter = max(DELIMITERS, key=lambda d: max((_fit(line, d) for line in top), default=0))
    reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    lines: list[str] = []  # of the row being read

    def kept() -> Iterator[str]:
        for line in _lines(text, name):
            lines.append(line)
            if len(lines) > MAX_LINES_A_ROW:
                raise csv.Error
            yield line

    start = 1
    try:
        for row in reader(kept()):
            if len(lines) > 1:  # a stray quotation mark would swallow the rows below it
                list(reader(lines, strict=True))
            yield row
            start += len(lines)
            lines.clear()
    except csv.Error as error:
        raise InputError(f"{name}, line {start}: a quotation mark is not closed.") from error


def _fit(line: str, delimiter: str) -> int:
    """How much a line looks like a header, of names or of a grid's numbers, when split so."""
    cells = [cell.strip().strip('"') for cell in line.split(delimiter, 100)]
    names = sum(bool(read_heading(cell)) or bool(LOAD_DATA_COLUMN.match(cell)) for cell in cells)
    numbers = [int(cell) if cell.isdecimal() and len(cell) < 3 else -2 for cell in cells]
    steps = sum(right == left + 1 for left, right in pairwise(numbers))
    return 2 * (names + steps) + (names > 0 and len(cells) > 1)
