"""Image files on disk: where each really is, whether it can be read, and what it holds."""

import os
import stat
import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from pathlib import Path

from oddwell.errors import ImageError
from oddwell.imaging.source import Part
from oddwell.plates.layouts.conventions import Name
from oddwell.plates.layouts.image_sets import ImageSets
from oddwell.plates.layouts.positions import number_passes, place, settle
from oddwell.plates.overlapping import overlapped
from oddwell.plates.wells import parse_wells

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
CONTAINER_SUFFIXES = (".nd2", ".czi", ".lif", ".ome")  # the last describes TIFFs beside it
IMAGE_SUFFIXES = (*TIFF_SUFFIXES, *CONTAINER_SUFFIXES, ".png", ".jpg", ".jpeg", ".bmp")
ZARR_MARKERS = (".zattrs", "zarr.json")
LOOSE = "loose images"
COMPANION, DESCRIBED, PLAIN = range(3)

Allowed = Callable[[Path], None]


@dataclass(slots=True)
class File:
    """A file's share of one image."""

    shown: str  # as the user would find it
    path: str  # with links resolved, so that what was allowed is what gets read
    name: Name
    fault: str | None = None
    series: int | str = 0
    time: int = 0
    container: str | None = None  # the first file of the image, where metadata lists its files
    row: int = 0  # in a table
    state: tuple[int, int] | None = None  # a regular file's size and time of change


class Gate:
    """Every path that could lead out of the permitted folders passes here before it is opened."""

    def __init__(self, allowed: Allowed | None) -> None:
        self._allowed = allowed
        self.scattered: set[Hashable] = set()  # the fields found so far that span several folders
        self._real_folder = lru_cache(maxsize=1024)(os.path.realpath)

    def resolve(self, path: str) -> str:
        folder, name = os.path.split(path)
        real = f"{self._real_folder(folder).rstrip('/')}/{name}"
        if name in ("", ".", "..") or os.path.islink(real):  # noqa: PTH114
            real = os.path.realpath(real)
        if self._allowed:
            self._allowed(Path(real))
        return path if real == path else real


def stem_of(filename: str) -> str:
    return filename.rpartition(".")[0].removesuffix(".ome").removesuffix(".OME")


def look_at(files: Sequence[File]) -> None:
    """Give each its state, or its fault."""
    paths = list(dict.fromkeys(file.path for file in files))
    seen = dict(zip(paths, overlapped(_look_at, paths), strict=True))
    for file in files:
        file.state, file.fault = seen[file.path]


def _look_at(path: str) -> tuple[tuple[int, int] | None, str | None]:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of a million files is slow)
    except (FileNotFoundError, NotADirectoryError):
        return None, "does not exist"
    except OSError:
        return None, None  # storage trouble may pass before the image is read
    if not stat.S_ISREG(status.st_mode):
        return None, "is not a regular file"
    return (status.st_size, status.st_mtime_ns), None if status.st_size else "is empty (0 bytes)"


def unpack(folders: Sequence[list[File]], gate: Gate) -> Iterator[File]:
    """Replace each file that holds several fields or time points by one entry for each."""
    containers = _containers([files[0] for files in folders if files])
    # Instruments that name channels write single planes, so only a folder's first is checked.
    asked = [
        file
        for files in folders
        for file in files[1:]
        if file.name.channel is None or id(files[0]) in containers or _turn(file) != PLAIN
    ]
    containers |= _containers(asked)
    for files in folders:
        yield from _unpack(files, containers, gate)


def _containers(files: list[File]) -> set[int]:
    return set(map(id, compress(files, overlapped(_is_container, files))))


def _unpack(files: list[File], containers: set[int], gate: Gate) -> Iterator[File]:
    sets = ImageSets(gate.resolve, gate.scattered)
    for file in sorted(files, key=_turn):
        if file.path in sets.covered and not file.row:
            continue
        if id(file) not in containers:
            yield file
        elif not sets.add(file.path, file.row, is_xml=_turn(file) == COMPANION):
            yield replace(file, fault=sets.faults.get(file.path))
    if sets.fields:
        yield from _entries(sets, {(file.path, file.row): file for file in files})


def unpack_zarr(shown: str, store: str) -> list[File]:
    """The fields of an OME-Zarr plate, well or image: none if the folder is not one."""
    from oddwell.imaging.formats.ngff import zarr_fields
    from oddwell.imaging.formats.opening import explained, open_stack

    with explained():
        fields = list(zarr_fields(Path(store)))
    files, visits = [], []
    for field in fields:
        path, name = Path(field.files[0]), Name(field.layout)
        if len(path.parts) > 4 and field.well and parse_wells([field.well]):
            plate = field.plate or stem_of(path.parts[-4]) or path.parts[-4]
            name = Name(field.layout, plate, field.well, field.site)
        times, fault, real = 1, None, str(path.resolve())
        try:
            with open_stack(Part(real)) as stack:
                times = stack.times
        except FileNotFoundError:
            fault = "does not exist"
        except ImageError:
            pass  # reading it will give the cause
        place = str(shown / path.relative_to(store))
        for time in range(times):
            timed = replace(name, time=time + 1 if times > 1 else None)
            files.append(File(place, real, timed, fault, 0, time, real))
            visits.append((timed, field.acquisition))
    number_passes(visits)
    return files


def _turn(file: File) -> int:
    """Files that describe others are read first."""
    lower = file.shown.lower()
    if lower.endswith(".ome"):
        return COMPANION
    return DESCRIBED if ".ome." in lower or lower.endswith(CONTAINER_SUFFIXES) else PLAIN


def _entries(sets: ImageSets, files: dict[tuple[str, int], File]) -> Iterator[File]:
    found = []
    for (source, row), fields in sets.fields.items():
        fields.sort(key=lambda field: (field.series, field.time))
        holders = (
            next(filter(None, (files.get((path, row)) for path in field.files)), None)
            for field in fields
        )
        given = [file.name if file else Name(LOOSE) for file in holders]
        shown = files[source, row].shown if (source, row) in files else source
        stem = stem_of(Path(shown).name).removesuffix(".companion")
        found += [(each, source, row) for each in place(fields, given, stem)]
    settle([each for each, _, _ in found])
    named = {(path, row) for each, _, row in found for path in each.field.files} - files.keys()
    elsewhere = {(path, row): File(path, path, Name(LOOSE), row=row) for path, row in named}
    look_at(list(elsewhere.values()))
    files = files | elsewhere
    for each, source, row in found:
        series, time = sets.series(source, each.field), each.field.time
        for path in each.field.files:
            yield replace(
                files[path, row], name=each.name, series=series, time=time, container=each.container
            )


def _is_container(file: File) -> bool:
    """Whether a file may hold more than one image, from a few bytes of it."""
    lower = file.shown.lower()
    if file.fault or not lower.endswith((*TIFF_SUFFIXES, *CONTAINER_SUFFIXES)):
        return False
    if _turn(file) != PLAIN:
        return True
    try:
        with open(file.path, "rb", buffering=0) as tiff:  # noqa: PTH123
            start = tiff.read(512)
            order = "<" if start[:2] == b"II" else ">"
            version, offset = struct.unpack_from(f"{order}HI", start, 2)
            if version != 42 or b"ImageJ=" in start or b"<?xml" in start:  # BigTIFF, or described
                return True
            tiff.seek(offset)
            tiff.seek(12 * struct.unpack(f"{order}H", tiff.read(2))[0], os.SEEK_CUR)
            return any(tiff.read(4))  # the offset of a second page
    except (OSError, struct.error):
        return False
