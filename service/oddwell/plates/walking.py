"""Walk a folder a plate at a time, so that only one plate's file list is in memory."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from oddwell.errors import ImageError, InputError
from oddwell.plates.conventions import STAINS, WELL_NAMES, Name, Pattern, not_a_field, parse_name
from oddwell.plates.files import (
    IMAGE_SUFFIXES,
    LOOSE,
    ZARR_MARKERS,
    File,
    Gate,
    fault_of,
    stem_of,
    unpack,
    unpack_zarr,
)
from oddwell.plates.findings import Ignored, Survey
from oddwell.plates.sidecars import sidecar_reader
from oddwell.plates.wells import parse_well, parse_wells

MAX_DEPTH = 32
MIN_DISTINCT = 0.9
MAX_FILES = 10_000_000
UNREAD_NAME = re.compile(
    r"\.(czi|nd2|lif|flex|c01|dib|ims|vsi|lsm|stk|oi[br]|dv|jp2|gif|webp|heic)$"
)
SYSTEM_NAMES = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini")
UNREAD = "in a format that is not read; export it as TIFF"
UNMATCHED = "not named like the other images"
UNNAMEABLE = "its name is not valid text; rename it"

# Folders that instruments make inside a plate's own.
INNER = re.compile(
    r"images|data|r\d+c\d+|TimePoint_(?P<time>\d{1,9})|ZStep_(?P<plane>\d{1,9})"
    rf"|(?P<channel>{STAINS})",
    re.IGNORECASE,
)
BY_PRODUCTS = re.compile(r"thumbs|thumbnails|FFC_Profile|Assaylayout|flatfieldcorrection", re.I)


@dataclass
class Batch:
    """The files of a folder, with those of the folders that an instrument made inside it."""

    folder: Path
    files: list[File] = field(default_factory=list)
    sidecars: dict[str, str] = field(default_factory=dict)  # real paths, by file name


def plate_folder(folder: Path) -> Path:
    while INNER.fullmatch(folder.name):
        folder = folder.parent
    return folder


def add_folder_keys(name: Name, folder: Path) -> Name:
    """Fill in the time point, plane and channel that only the folders give."""
    while match := INNER.fullmatch(folder.name):
        if match["time"] and name.time is None:
            name.time = int(match["time"])
        if match["plane"] and name.plane is None:
            name.plane = int(match["plane"]) or None  # ZStep_0 holds projections
        name.channel = name.channel or match["channel"]
        folder = folder.parent
    return name


class Walker:
    def __init__(self, gate: Gate, pattern: Pattern | None, survey: Survey) -> None:
        self.gate, self.pattern, self.survey = gate, pattern, survey
        self._visited: set[str] = set()
        self._count = 0

    def batches(self, folder: Path, real: str, top: Path | None = None) -> Iterator[Batch]:
        """`top` is a folder whose name says nothing of channels or times, such as a label's."""
        waiting = [(folder, real, 0)]
        while waiting:
            folder, real, depth = waiting.pop()
            batch = Batch(folder if top else plate_folder(folder))
            others = self._enter(folder, real, depth, batch, top)
            waiting += reversed(others)
            if batch.files:
                yield batch

    def single(self, path: Path, real: str) -> Batch:
        name = self._parse(str(path), stem_of(path.name))
        name = add_folder_keys(name, path.parent) if name else Name(LOOSE)
        files = unpack([File(str(path), real, name, fault_of(real))], self.gate)
        return Batch(plate_folder(path.parent), list(files))

    def listing(self, folder: Path, real: str) -> list[os.DirEntry[str]]:
        """A folder's entries in order of name, without the operating system's own."""
        try:
            with os.scandir(real) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except PermissionError as error:
            self.survey.problems.append(f"{folder} cannot be listed: {error.strerror}.")
            return []
        if (count := self._count + len(entries)) > MAX_FILES:
            raise InputError(f"{folder} takes the survey past the limit of {MAX_FILES:,} files.")
        self._count = count
        kept = []
        for entry in entries:
            name = entry.name
            if not name.isascii() and re.search("[\ud800-\udfff]", name):
                self.ignore(f"{folder}/{os.fsencode(name).decode(errors='replace')}", UNNAMEABLE)
            elif name in SYSTEM_NAMES or (name[0] == "." and name not in ZARR_MARKERS):
                self.ignore(f"{folder}/{name}", "a hidden or system file")
            else:
                kept.append(entry)
        return kept

    def real_path(self, entry: os.DirEntry[str]) -> str:
        return self.gate.resolve(entry.path) if entry.is_symlink() else entry.path

    def ignore(self, path: str, reason: str) -> None:
        self.survey.ignored.append(Ignored(path, reason))

    def _enter(
        self, folder: Path, real: str, depth: int, batch: Batch, top: Path | None
    ) -> list[tuple[Path, str, int]]:
        """Add a folder's files to the batch, and return the folders that are not part of it."""
        if depth > MAX_DEPTH:
            raise InputError(f"{folder} is nested past the limit of {MAX_DEPTH} folders.")
        if real in self._visited:
            self.ignore(str(folder), f"a second way to {real}")
            return []
        self._visited.add(real)
        if any(os.path.lexists(Path(real, marker)) for marker in ZARR_MARKERS):
            try:
                if fields := unpack_zarr(str(folder), real):
                    batch.files += fields
                    return []
            except ImageError as error:
                self.survey.problems.append(f"{folder} cannot be read as OME-Zarr: {error}.")
                return []
        files, others, place = [], [], str(folder).rstrip("/")
        for entry in self.listing(folder, real):
            shown = entry.path if real == place else f"{place}/{entry.name}"
            if _is_folder(entry):
                inner = Path(shown), self.real_path(entry), depth + 1
                if BY_PRODUCTS.fullmatch(entry.name):
                    self.ignore(shown, "a folder of the instrument's by-products")
                elif INNER.fullmatch(entry.name) or _is_well_folder(entry.name, inner[1]):
                    others += self._enter(*inner, batch, top)
                else:
                    others.append(inner)
            elif file := self._file(entry, shown, batch):
                files.append(file)
        files = self._settle_names(files)
        if INNER.fullmatch(folder.name) and folder != top:
            within = folder.relative_to(top) if top else folder
            keys = add_folder_keys(Name(LOOSE), within)
            for name in (file.name for file in files if file.name.layout != LOOSE):
                name.time = keys.time if name.time is None else name.time
                name.plane = keys.plane if name.plane is None else name.plane
                name.channel = name.channel or keys.channel
        batch.files += unpack(files, self.gate)
        return others

    def _file(self, entry: os.DirEntry[str], shown: str, batch: Batch) -> File | None:
        lower = entry.name.lower()
        if lower.endswith(IMAGE_SUFFIXES):
            stem = stem_of(entry.name)
            name = self._parse(shown, stem)
            reason = None if name and self.pattern else not_a_field(stem)
            if reason is None:
                real = self.real_path(entry)
                return File(shown, real, name or Name(LOOSE), fault_of(real))
            self.ignore(shown, reason)
        elif sidecar_reader(lower):
            batch.sidecars.setdefault(entry.name, self.real_path(entry))
        else:
            self.ignore(shown, UNREAD if UNREAD_NAME.search(lower) else "not an image")
        return None

    def _parse(self, path: str, stem: str) -> Name | None:
        return self.pattern.parse(path) if self.pattern else parse_name(stem)

    def _settle_names(self, files: list[File]) -> list[File]:
        """Decide by most of its files whether a folder is a plate with strays, or loose images."""
        if _are_fields_not_wells([file.name for file in files if file.name.well]):
            for file in files:
                stem = stem_of(file.shown.rpartition("/")[2])
                file.name = parse_name(stem, [WELL_NAMES]) or Name(LOOSE)
        vague = [file for file in files if file.name.layout == WELL_NAMES]
        keys = {
            (n.plate, n.well, n.site, n.channel, n.plane, n.time) for n in (f.name for f in vague)
        }
        if len(keys) < MIN_DISTINCT * len(vague):  # so these numbers are not wells and sites
            for file in vague:
                file.name = Name(LOOSE)
        named = [file for file in files if file.name.layout != LOOSE]
        if self.pattern or 2 * sum(file.name.channel is not None for file in named) > len(files):
            for file in files:
                if file.name.layout == LOOSE:
                    self.ignore(file.shown, UNMATCHED)
            return named
        if 2 * len(named) < len(files):
            for file in named:
                if file.name.layout == WELL_NAMES or not file.name.is_telling:
                    file.name = Name(LOOSE)
        return files


def _are_fields_not_wells(names: list[Name]) -> bool:
    """Whether B03_F01 and B04_F01 are fields of two wells, not one well of two plates."""
    return len({name.plate for name in names}) > 1 and all(
        name.layout == "ImageXpress"
        and name.site is None
        and re.search(r"(^|_)[A-P]\d\d_[CFS]\d\d$", f"{name.plate}_{name.well}")
        for name in names
    )


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a loop of links
        return False


def _is_well_folder(name: str, real: str) -> bool:
    """Whether a folder holds one well's files. Its name alone cannot say: P1 may be a plate."""
    if not (wells := parse_wells([name])) or not os.access(real, os.R_OK):
        return False
    with os.scandir(real) as scan:
        images = (entry.name for entry in scan if entry.name.lower().endswith(IMAGE_SUFFIXES))
        found = {parsed.well for image in images if (parsed := parse_name(stem_of(image)))}
    return {parse_well(well) for well in found if well} == {wells[name]}
