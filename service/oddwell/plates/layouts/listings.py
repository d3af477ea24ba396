"""Tables that list images: a row a file, or a row a field with a column a channel."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from oddwell.errors import ImageError, InputError
from oddwell.plates.findings import FoundImage, Ignored, Survey
from oddwell.plates.layouts.conventions import Name, Pattern
from oddwell.plates.layouts.file_columns import BY_CHANNEL, TABLE, Channel, find_header
from oddwell.plates.layouts.files import File, Gate, look_at, unpack, unpack_zarr
from oddwell.plates.layouts.folders import plate_folder
from oddwell.plates.layouts.gathering import gather
from oddwell.plates.layouts.listed_names import fill_from_names
from oddwell.plates.layouts.naming import split_plates, tell_apart
from oddwell.plates.layouts.sidecars import Sidecar
from oddwell.plates.maps.columns import Columns
from oddwell.plates.maps.conditions import names_condition
from oddwell.plates.maps.platemap import Entry, MapBuilder
from oddwell.plates.maps.sheets import Faults, records, well_text
from oddwell.plates.wells import parse_well
from oddwell.wording import counted, gist, some

NOTES = ("label", "group", "compound")
TREATMENT = ("compound", "dose", "unit", "role", "expected")
ABSENT = ("", "na", "nan", "n/a")
MAX_NUMBER = 2**31 - 1


class Listing:
    """Reads one table into a survey."""

    def __init__(self, path: Path, real: Path, gate: Gate, survey: Survey) -> None:
        self.folder, self.gate, self.survey = str(path.parent), gate, survey
        header = find_header(real)
        self.sheet, self.columns, survey.layout = header.sheet, header.columns, header.layout
        self.channels, self.drawn = header.channels, header.drawn
        if header.layout == BY_CHANNEL and path.parent.match("inputs/metadata"):  # DeepProfiler's
            self.folder = str(path.parent.with_name("images"))
        self.doubts: list[tuple[Path, str]] = []  # about names, each with its folder
        self.faults = Faults()
        self._notes: dict[int, tuple[str | None, ...]] = {}
        self._treatments: dict[int, tuple[str, ...]] = {}
        self._shared = cache(lambda value: value)  # one copy of each repeated cell
        self._treated = _treatment_columns(self.columns)

    def read(self, pattern: Pattern | None, labelled: bool) -> None:
        if labelled and "label" not in self.columns:
            raise InputError(
                f"{self.sheet.where} has no `label` column. "
                f"Its columns are {', '.join(self.columns.headers[:20])}."
            )
        files = list(self._files(labelled))
        self.faults.raise_any()
        look_at(files)
        has_series = len({file.name.time for file in files}) > 1
        plates = self._by_plate(files, pattern)
        rows = []
        for plate, members in plates:
            rows += gather(list(self._unpack(members)), plate, Sidecar(), self.survey)
        rows.sort(key=lambda pair: min(file.row for file in pair[1]))
        seen: dict[object, int] = {}
        for image, members in rows:
            row = members[0].row
            image.label, image.group, image.compound = self._notes[row]
            if has_series:  # perhaps with a plate for each time point
                image.timepoint = image.timepoint or members[0].name.time or 0
            first = seen.setdefault(image.source, row)
            for other in {first, *(file.row for file in members)} - {row}:
                self._check_agree(image, other, row)
            if first != row:
                image.problem = f"row {row} lists it again, after row {first}"
        self.survey.add([image for image, _ in rows])
        self._read_treatments(rows)
        self.faults.raise_any()

    def _files(self, labelled: bool) -> Iterator[File]:
        columns, unlabelled = self.columns, []
        for row, cells in records(self.sheet, columns, self.faults):
            try:
                files = self._row(row, cells)
            except InputError as error:
                self.faults.add(f"{self.sheet.where}, row {row}", str(error).rstrip("."))
                continue
            if labelled and not columns.cell(cells, "label"):
                self.survey.ignored.append(Ignored(files[0].shown, "its row has no label"))
                unlabelled.append(str(row))
                continue
            self._notes[row] = self._shared(tuple(columns.cell(cells, n) or None for n in NOTES))
            self._treatments[row] = self._shared(tuple(cells[i] for i in self._treated))
            yield from files
        if unlabelled:
            self.survey.problems.append(
                f"{self.sheet.where}: {counted(len(unlabelled), 'row')} without a label "
                f"left out: {some(unlabelled, len(unlabelled))}."
            )

    def _row(self, row: int, cells: list[str]) -> list[File]:
        columns = self.columns
        well = self._shared(well_text(columns, cells)) if columns.has_wells else ""
        if well.casefold() in ABSENT:
            well = ""
        else:
            parse_well(well)
        site, plane, time = (_whole(columns.cell(cells, n), n) for n in ("site", "plane", "time"))
        plate = self._shared(columns.cell(cells, "plate")) or None
        files = []
        for channel in self.channels:
            if not cells[channel.file]:
                continue
            shown = self._locate(cells, channel)
            try:
                real = self.gate.resolve(shown)
            except UnicodeEncodeError as error:
                raise InputError(
                    "its file's name needs a UTF-8 locale; set LANG=C.UTF-8"
                ) from error
            stain = channel.name or self._shared(columns.cell(cells, "channel")) or None
            name = Name(self.survey.layout, plate, well or None, site, stain, plane, time)
            if channel.name and not (well and site is not None and plane is not None):
                name.image = str(row)
            files.append(File(shown, real, name, row=row))
        if not files:
            raise InputError("it names no file")
        drawn = (cells[channel.file] for channel in self.drawn)
        self.survey.ignored += [Ignored(file, "drawn by an analysis") for file in drawn if file]
        return files

    def _locate(self, cells: list[str], channel: Channel) -> str:
        text = cells[channel.file]
        if text.startswith("file:"):
            text = "/" + unquote(text.removeprefix("file:")).lstrip("/")
        elif (
            channel.folder is not None
            and cells[channel.folder]
            and (channel.name or "/" not in text)
        ):
            text = f"{cells[channel.folder]}/{text}"
        if re.match(r"\w\w+://", text):
            raise InputError(f"{text} is an address, not a file; download or mount it first")
        # A table made on Windows separates its folders with backslashes.
        return os.path.normpath(os.path.join(self.folder, text.replace("\\", "/")))  # noqa: PTH118

    def _by_plate(
        self, files: list[File], pattern: Pattern | None
    ) -> list[tuple[str | None, list[File]]]:
        plates: dict[str | None, list[File]] = defaultdict(list)
        folders: dict[Path, list[File]] = defaultdict(list)
        plate_folders = cache(lambda folder: plate_folder(Path(folder)))
        if self.survey.layout == TABLE and len({file.name.channel for file in files}) == 1:
            for file in files:  # a column that only says what all the images are
                file.name.channel = None
        is_named = False
        if self.survey.layout == TABLE:
            is_named, doubts = fill_from_names(files, pattern)
            self.doubts = [] if "channel" in self.columns else doubts
        for file in files:
            if not is_named or "plate" in self.columns or self.columns.has_wells:
                plates[file.name.plate].append(file)
            else:
                folders[plate_folders(file.shown.rpartition("/")[0])].append(file)
        split = [
            (name or "", folder, members)
            for folder, found in folders.items()
            for name, members in split_plates(found, folder)
        ]
        names = tell_apart([(name, folder) for name, folder, _ in split])
        return [*plates.items(), *zip(names, (members for *_, members in split), strict=True)]

    def _unpack(self, files: list[File]) -> Iterator[File]:
        plain = []
        for file in files:
            try:
                fields = unpack_zarr(file.shown, file.path) if _is_store(file) else []
            except ImageError:
                fields = []
            for field in fields:
                time, field.row = field.name.time, file.row
                if not field.name.well:
                    field.name = Name(TABLE, None, file.name.well, file.name.site, time=time)
            yield from fields
            if not fields:
                plain.append(file)
        yield from unpack([plain], self.gate)

    def _check_agree(self, image: FoundImage, row: int, other: int) -> None:
        for what, one, two in zip(NOTES, self._notes[row], self._notes[other], strict=True):
            if one != two:
                self.faults.add(
                    f"{self.sheet.where}, rows {min(row, other)} and {max(row, other)}",
                    f"{Path(image.file).name} has both the {what} {one!r} and {two!r}",
                )

    def _read_treatments(self, rows: list[tuple[FoundImage, list[File]]]) -> None:
        entries: dict[object, Entry] = {}
        spelling = cache(lambda cells: tuple(map(gist, cells)))
        columns = Columns([self.columns.headers[i] for i in self._treated])
        loose = (self._treatments[members[0].row] for image, members in rows if not image.well)
        if any(columns.cell(cells, "dose") for cells in loose):
            self.survey.problems.append(
                f"{self.sheet.where}: doses are kept by well, so images without one lose theirs."
            )
        for image, members in rows:
            row = members[0].row
            if image.well and any(cells := self._treatments[row]):
                key = image.plate or "", image.well.name, spelling(cells)
                if key not in entries:
                    entries[key] = Entry(f"{self.sheet.where}, row {row}", *key[:2], list(cells))
        if entries:
            _clear_readings(columns, list(entries.values()))
            builder = MapBuilder(self.faults)
            builder.add(columns, list(entries.values()), blank_is_solvent=False)
            self.survey.platemap = builder.build()


def _treatment_columns(columns: Columns) -> list[int]:
    """Other columns may describe an image and not its well, so only named conditions are kept."""
    own = [i for name in TREATMENT for i in columns.all_of(name)]
    partners = [i for partner in columns.partners for i in partner.headings]
    conditions = [i for i, header in enumerate(columns.headers) if names_condition(header)]
    return sorted({*own, *partners, *conditions}) if own else []


def _clear_readings(columns: Columns, entries: list[Entry]) -> None:
    """A temperature or a time that differs between the images of a well is not its condition."""
    wells = len({(entry.plate, entry.well) for entry in entries})
    for i, header in enumerate(columns.headers):
        if (
            names_condition(header)
            and len({(e.plate, e.well, e.cells[i]) for e in entries}) > wells
        ):
            for entry in entries:
                entry.cells[i] = ""


def _is_store(file: File) -> bool:
    return file.fault is not None and Path(file.path).is_dir()


def _whole(cell: str, what: str) -> int | None:
    if cell.casefold() in ABSENT:
        return None
    match = re.fullmatch(r"[^\W\d]*[ _]?(\d{1,10}(?:[.,]\d+)?(?:[eE]\+?\d\d?)?)", cell)
    number = float(match[1].replace(",", ".")) if match else 0.5
    if not number.is_integer() or number > MAX_NUMBER:
        raise InputError(f"the {what} {cell[:40]!r} is not a whole number")
    return int(number)
