"""Walk a folder a plate at a time, so that only one plate's file list is in memory."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path

from oddwell.errors import ImageError, InputError
from oddwell.plates.findings import Ignored, Survey
from oddwell.plates.layouts.conventions import BY_NAME, Name, Pattern, not_a_field
from oddwell.plates.layouts.derived import find_derived
from oddwell.plates.layouts.files import (
    IMAGE_SUFFIXES,
    LOOSE,
    ZARR_MARKERS,
    File,
    Gate,
    look_at,
    stem_of,
    unpack,
    unpack_zarr,
)
from oddwell.plates.layouts.folders import (
    BY_PRODUCTS,
    INNER,
    add_folder_keys,
    inner_folders,
    plate_folder,
    some_images,
    well_folders,
)
from oddwell.plates.layouts.judging import read_names
from oddwell.plates.layouts.sidecars import sidecar_reader
from oddwell.plates.overlapping import overlapped
from oddwell.wording import some

MAX_DEPTH = 32
MAX_FILES = 10_000_000
UNREAD_NAME = re.compile(r"\.(flex|c01|dib|ims|vsi|lsm|stk|oi[br]|dv|jp2|gif|webp|heic)$")
WELL_MARK = re.compile(r"_([A-P]\d\d)")  # an empty file with which Keyence names a folder's well
SYSTEM_NAMES = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini")
UNREAD = "in a format that is not read; export it as TIFF"
UNMATCHED = "not named like the other images"
UNNAMEABLE = "its name is not valid text; rename it"
DERIVED = "a mask, overlay or thumbnail of another image"

Scan = list[os.DirEntry[str]] | PermissionError


@dataclass
class Batch:
    """The files of a folder, with those of the folders that lie within its plate."""

    folder: Path
    files: list[File] = field(default_factory=list)
    stores: list[File] = field(default_factory=list)  # the fields of OME-Zarr folders
    sidecars: dict[str, str] = field(default_factory=dict)  # real paths, by file name
    wells: dict[str, str] = field(default_factory=dict)  # of the folders that hold a WELL_MARK
    reasons: dict[str, str] = field(default_factory=dict)


class Walker:
    def __init__(self, gate: Gate, pattern: Pattern | None, survey: Survey) -> None:
        self.gate, self.pattern, self.survey = gate, pattern, survey
        self.doubts: list[tuple[Path, str]] = []  # about names, each with its folder
        self._visited: set[str] = set()
        self._count = 0

    def batches(self, folder: Path, real: str, *, is_label: bool = False) -> Iterator[Batch]:
        """A label's folder holds a selection, and its name says nothing of channels or times."""
        top = folder if is_label else plate_folder(folder, lambda: some_images(real), self.pattern)
        waiting = [(top, folder, real, 0)]
        while waiting:
            top, folder, real, depth = waiting.pop()
            batch = Batch(top)
            others = self._enter(folder, real, scan(real), depth, batch)
            waiting += [(other[0], *other) for other in reversed(others)]
            self._name(batch, is_label)
            if batch.files:
                yield batch

    def single(self, path: Path, real: str) -> Batch:
        batch = Batch(plate_folder(path.parent, lambda: [path.name], self.pattern))
        name = self.pattern and self.pattern.parse(str(path))
        batch.files.append(File(str(path), real, name or Name(LOOSE)))
        look_at(batch.files)
        if not self.pattern:
            batch.files[0].name = read_names(_paths(batch)).names[0] or Name(LOOSE)
        batch.files = list(unpack([batch.files], self.gate))
        return batch

    def listing(self, folder: Path, entries: Scan) -> list[os.DirEntry[str]]:
        """A folder's entries, without the operating system's own."""
        if isinstance(entries, PermissionError):
            self.survey.problems.append(f"{folder} cannot be listed: {entries.strerror}.")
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
        self,
        folder: Path,
        real: str,
        entries: Scan,
        depth: int,
        batch: Batch,
        in_well: bool = False,
    ) -> list[tuple[Path, str, int]]:
        """Add a folder's files to the batch, and return the folders that are not part of it."""
        if depth > MAX_DEPTH:
            raise InputError(f"{folder} is nested past the limit of {MAX_DEPTH} folders.")
        if real in self._visited:
            self.ignore(str(folder), f"a second way to {real}")
            return []
        self._visited.add(real)
        if isinstance(entries, list) and any(entry.name in ZARR_MARKERS for entry in entries):
            try:
                if fields := unpack_zarr(str(folder), real):
                    batch.stores += fields
                    return []
            except ImageError as error:
                self.survey.problems.append(f"{folder} cannot be read as OME-Zarr: {error}.")
                return []
        folders, place = {}, str(folder).rstrip("/")
        for entry in self.listing(folder, entries):
            shown = entry.path if real == place else f"{place}/{entry.name}"
            if not _is_folder(entry):
                self._add(entry, shown, batch)
            elif BY_PRODUCTS.fullmatch(entry.name):
                self.ignore(shown, "a folder of by-products")
            else:
                folders[entry.name] = self.real_path(entry)
        look = cache(lambda name: some_images(folders[name]))
        wells = set(folders) if in_well else well_folders([] if self.pattern else folders, look)
        inner = wells | inner_folders(folder, folders.keys() - wells, look, self.pattern)
        scans = dict(zip(inner, overlapped(scan, [folders[name] for name in inner]), strict=True))
        others = []
        for name, path in folders.items():
            if name in inner:
                inside = scans.pop(name)
                others += self._enter(folder / name, path, inside, depth + 1, batch, name in wells)
            else:
                others.append((folder / name, path, depth + 1))
        return others

    def _add(self, entry: os.DirEntry[str], shown: str, batch: Batch) -> None:
        lower = entry.name.lower()
        if lower.endswith(IMAGE_SUFFIXES):
            name = self.pattern.parse(shown) if self.pattern else None
            reason = None if name else not_a_field(stem_of(entry.name))
            if self.pattern and not name and not lower.endswith(".ome"):
                reason = reason or UNMATCHED
            if reason:
                self.ignore(shown, reason)
            else:
                batch.files.append(File(shown, self.real_path(entry), name or Name(LOOSE)))
        elif sidecar_reader(lower):
            batch.sidecars.setdefault(entry.name, self.real_path(entry))
        elif mark := WELL_MARK.fullmatch(entry.name):
            batch.wells[shown.rpartition("/")[0]] = mark[1]
        else:
            self.ignore(shown, UNREAD if UNREAD_NAME.search(lower) else "not an image")

    def _name(self, batch: Batch, is_selection: bool) -> None:
        """Read the names of a batch, and then its files' metadata, which outranks them."""
        doubts = []
        if self.pattern:
            for file, path in zip(batch.files, _paths(batch), strict=True):
                add_folder_keys(file.name, _instruments_folders(path))
        elif batch.files:
            doubts = self._read_names(batch, is_selection)
        look_at(batch.files)
        folders = groupby(batch.files, key=lambda file: file.shown.rpartition("/")[0])
        batch.files = [*batch.stores, *unpack([list(files) for _, files in folders], self.gate)]
        self._drop_strays(batch)
        if 2 * sum(map(_is_placed_by_metadata, batch.files)) <= len(batch.files):
            self.doubts += [(batch.folder, doubt) for doubt in doubts]

    def _read_names(self, batch: Batch, is_selection: bool) -> list[str]:
        paths = _paths(batch)
        twins, others = find_derived(paths)
        odd = [Path(batch.files[n].shown).name for n in others]
        if twins:
            self.survey.ignored += [Ignored(batch.files[n].shown, DERIVED) for n in sorted(twins)]
            batch.files = [file for n, file in enumerate(batch.files) if n not in twins]
            paths = _paths(batch)
        reading = read_names(paths, is_selection=is_selection)
        for file, name in zip(batch.files, reading.names, strict=True):
            file.name = name or file.name
        batch.reasons = reading.reasons
        if odd:
            reading.doubts.append(
                f"Some images are named like masks or thumbnails: {some(odd, len(odd))}."
            )
        return reading.doubts

    def _drop_strays(self, batch: Batch) -> None:
        """Where most files are the channels of fields, one without a place is no image."""
        if 2 * sum(file.name.channel is not None for file in batch.files) > len(batch.files):
            strays = [file for file in batch.files if file.name.layout == LOOSE]
            self.survey.ignored += [Ignored(file.shown, UNMATCHED) for file in strays]
            batch.files = [file for file in batch.files if file.name.layout != LOOSE]


def scan(real: str) -> Scan:
    """A folder's entries in order of name, or why it cannot be listed."""
    try:
        with os.scandir(real) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except PermissionError as error:
        return error


def _paths(batch: Batch) -> list[str]:
    start = len(str(batch.folder).rstrip("/")) + 1
    paths = [stem_of(file.shown[start:]) for file in batch.files]
    for n, file in enumerate(batch.files if batch.wells else ()):
        if well := batch.wells.get(file.shown.rpartition("/")[0]):
            paths[n] = f"well {well}/{paths[n]}"
    return paths


def _instruments_folders(path: str) -> str:
    return "/".join(filter(INNER.fullmatch, path.split("/")[:-1]))


def _is_placed_by_metadata(file: File) -> bool:
    if file.name.layout == LOOSE:
        return file.container is not None
    return file.name.layout not in BY_NAME


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a loop of links
        return False
