"""Long tables: a row a well, or a row for each of a well's images."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from oddwell.errors import InputError
from oddwell.plates.maps.columns import LOAD_DATA_COLUMN, Columns
from oddwell.plates.maps.sheets import Faults, Row, Sheet, records, well_text
from oddwell.wording import some

MAX_CELLS = 10_000_000
TREATMENT = ("compound", "dose", "unit", "role", "kind", "expected")
OF_AN_IMAGE = ("file", "site", "channel", "plane", "time")


@dataclass(frozen=True, slots=True)
class Entry:
    """One well's line of a table, still as text."""

    where: str
    plate: str
    well: str
    cells: list[str]


def read_entries(sheet: Sheet, columns: Columns, faults: Faults) -> list[Entry]:
    if not any(meaning in columns for meaning in TREATMENT if meaning != "unit"):
        raise no_compound_column(sheet, columns)
    shared = cache(str)  # one copy of each repeated cell
    found = within_limit(sheet, records(sheet, columns, faults))
    rows = [(number, [*map(shared, cells)]) for number, cells in found]
    columns.prefer_filled([cells for _, cells in rows])
    entries = [
        Entry(
            f"{sheet.where}, row {number}",
            columns.cell(cells, "plate"),
            well_text(columns, cells),
            cells,
        )
        for number, cells in rows
    ]
    check_plates(entries, faults)
    return entries


def no_compound_column(sheet: Sheet, columns: Columns) -> InputError:
    return InputError(
        f"{sheet.where} has no compound column. Name one of its columns `compound`: "
        f"they are {', '.join(columns.headers[:30])}."
    )


def within_limit(sheet: Sheet, rows: Iterable[Row]) -> Iterator[Row]:
    for number, cells in rows:
        if number * len(cells) > MAX_CELLS:
            raise InputError(f"{sheet.where} is past the limit of {MAX_CELLS:,} cells.")
        yield number, cells


def check_plates(entries: Sequence[Entry], faults: Faults) -> None:
    unnamed = next((entry for entry in entries if not entry.plate), None)
    if unnamed and any(entry.plate for entry in entries):
        faults.add(unnamed.where, "it names no plate, though other rows do")


def clear_image_columns(sheet: Sheet, columns: Columns, entries: Sequence[Entry]) -> list[str]:
    """In a table of images, what differs among a well's rows is not the well's. Returns notes."""
    lists_files = any(map(LOAD_DATA_COLUMN.fullmatch, columns.headers))
    if not (lists_files or any(meaning in columns for meaning in OF_AN_IMAGE)):
        return []
    first: dict[tuple[str, str], list[str]] = {}
    varying: set[int] = set()
    for entry in entries:
        cells = zip(
            first.setdefault((entry.plate, entry.well), entry.cells), entry.cells, strict=False
        )
        varying.update(i for i, (one, other) in enumerate(cells) if one != other)
    varying &= set(range(len(columns.headers)))
    varying -= {i for meaning in TREATMENT for i in columns.all_of(meaning)}
    varying -= {i for partner in columns.partners for i in partner.headings}
    for entry in entries:
        for i in varying:
            entry.cells[i] = ""
    names = some((repr(columns.headers[i]) for i in sorted(varying)), len(varying))
    note = f"{sheet.where} has several rows a well. What differs among them is left out: {names}."
    return [note] if varying else []
