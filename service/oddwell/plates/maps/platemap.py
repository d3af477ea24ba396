"""Plate maps: what each well was given."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from oddwell.errors import InputError
from oddwell.plates.maps.columns import Columns
from oddwell.plates.maps.combinations import Combination, name_combinations
from oddwell.plates.maps.doses import to_base_unit
from oddwell.plates.maps.entries import Entry
from oddwell.plates.maps.omissions import Remarks, find_omissions
from oddwell.plates.maps.sheets import Faults
from oddwell.plates.maps.treatments import Treatment, TreatmentReader
from oddwell.plates.wells import Well, parse_wells
from oddwell.terms import Role
from oddwell.wording import counted, some

__all__ = ["Entry", "MapBuilder", "PlateMap", "Treatment", "read_platemap"]

MAX_BYTES = 32 * 2**20
EVERY_PLATE = ""


@dataclass(frozen=True)
class PlateMap:
    by_plate: dict[str, dict[Well, Treatment]]
    notes: tuple[str, ...] = ()  # choices made in reading it, such as between two dose columns
    doubts: tuple[str, ...] = ()  # signs that it was misread

    @property
    def plates(self) -> list[str]:
        """The plates that the map names: none when it serves every plate."""
        return [name for name in self.by_plate if name != EVERY_PLATE]

    def wells(self, plate: str | None) -> dict[Well, Treatment]:
        if not plate and len(self.by_plate) == 1:
            return next(iter(self.by_plate.values()))
        # A survey tells two readings of one plate apart by a note in brackets.
        for name in (plate or "", re.sub(r" \(.*\)$", "", plate or ""), EVERY_PLATE):
            if name in self.by_plate:
                return self.by_plate[name]
            if len(alike := self._spellings.get(_plain(name), [])) == 1:
                return self.by_plate[alike[0]]
        return {}

    def treatments(self, plates: Iterable[str]) -> list[Treatment]:
        return [given for plate in plates for given in self.wells(plate).values()]

    def lookup(self, plate: str | None, well: Well) -> Treatment | None:
        return self.wells(plate).get(well)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for name in self.by_plate:
            spellings[_plain(name)].append(name)
        return spellings


def _plain(plate: str) -> str:
    """`Plate 1` is `plate_1`, `plate1`, `1` and `1.0`, but `1-12` is not `11-2`."""
    plate = re.sub(r"^(\d+)\.0$", r"\1", plate)
    return " ".join(re.findall(r"\d+|[^\W\d_]+", plate.casefold())).removeprefix("plate ")


def read_platemap(path: Path | str) -> PlateMap:
    """Read long tables, grids or a dispenser's report, from a text file or a workbook."""
    from oddwell.plates.maps.tables import read_tables  # slow to load, and many runs have no map

    path, faults, remarks = Path(path), Faults(), Remarks()
    builder, meanings = MapBuilder(faults), set[str]()
    for columns, entries in read_tables(path, MAX_BYTES, faults, remarks):
        builder.add(columns, entries, blank_is_solvent=True)
        meanings.update(columns.index)
        remarks.notes += _choices(path.name, columns)
    faults.raise_any()
    if not builder.by_plate:
        raise InputError(
            f"{path.name} lists no wells. A plate map needs a header with `well` (or `row` and "
            "`column`) and `compound`, or a grid with column numbers across and row letters down."
        )
    if blanks := builder.blanks_beside_solvent():
        remarks.doubts.append(
            f"{path.name} names its solvent wells, but {counted(len(blanks), 'well')} with no "
            f"compound and no role ({some(blanks, len(blanks))}) would count as solvent too. "
            "Mark such wells `empty` or `negative` in a column named `role`, or leave them out."
        )
    by_plate = builder.build().by_plate
    treatments = [given for wells in by_plate.values() for given in wells.values()]
    lacking = find_omissions(path.name, treatments, meanings)
    notes = dict.fromkeys(remarks.notes + lacking.notes)
    return PlateMap(by_plate, tuple(notes), tuple(remarks.doubts + lacking.doubts))


def _choices(name: str, columns: Columns) -> Iterator[str]:
    for meaning in ("plate", "compound", "dose"):
        if len(rivals := columns.ranked(meaning)) > 1:
            chosen = rivals[0] if meaning == "dose" else columns.index[meaning]
            others = " or ".join(repr(columns.headers[i]) for i in rivals if i != chosen)
            use = f"and {others} only where that is blank" if meaning == "dose" else f"not {others}"
            yield f"{name}: the {meaning} is read from {columns.headers[chosen]!r}, {use}."


class MapBuilder:
    """Joins entries into a map, and names the rows that contradict each other."""

    def __init__(self, faults: Faults) -> None:
        self.faults = faults
        self.by_plate: dict[str, dict[Well, Treatment]] = defaultdict(dict)
        self._origins: dict[str, dict[Well, str]] = defaultdict(dict)
        self._combinations: dict[tuple[str, Well], Combination] = {}
        # By whether they are solvent only by default.
        self._solvent_wells: dict[bool, dict[str, None]] = {True: {}, False: {}}

    def add(self, columns: Columns, entries: Sequence[Entry], *, blank_is_solvent: bool) -> None:
        rows = [entry.cells for entry in entries]
        reader = TreatmentReader(columns, rows, blank_is_solvent=blank_is_solvent)
        wells = parse_wells(entry.well for entry in entries)
        for entry in entries:
            try:
                if entry.well not in wells:
                    raise InputError(f"{entry.well[:40]!r} is not a well between A01 and AF48")
                treatment, given = reader.read(entry.cells)
                self._set(entry, wells[entry.well], treatment)
                if treatment.role == Role.NEGATIVE:
                    is_blank = reader.is_solvent_by_default(treatment, entry.cells)
                    self._solvent_wells[is_blank][f"{entry.plate} {entry.well}".strip()] = None
                if len(given) > 1:
                    self._combinations[entry.plate, wells[entry.well]] = given
            except InputError as error:
                self.faults.add(entry.where, error)

    def build(self) -> PlateMap:
        # Named last, since a series in a fixed ratio may span plates and sheets.
        names = name_combinations(self._combinations.values())
        for (plate, well), given in self._combinations.items():
            self.by_plate[plate][well] = replace(self.by_plate[plate][well], compound=names[given])
        return PlateMap(dict(self.by_plate))

    def blanks_beside_solvent(self) -> list[str]:
        """Where a map names its solvent wells, the blank ones may be unused."""
        return list(self._solvent_wells[True]) if self._solvent_wells[False] else []

    def _set(self, entry: Entry, well: Well, treatment: Treatment) -> None:
        earlier = self.by_plate[entry.plate].setdefault(well, treatment)
        origin = self._origins[entry.plate].setdefault(well, entry.where)
        if earlier is not treatment and _essence(earlier) != _essence(treatment):
            raise InputError(
                f"well {well.name} has {treatment}, but has {earlier} "
                f"in {origin.partition(', ')[2]}"
            )


def _essence(treatment: Treatment) -> Treatment:
    if treatment.dose is None:
        return treatment
    dose, unit = to_base_unit(treatment.dose, treatment.dose_unit)
    return replace(treatment, dose=dose, dose_unit=unit)
