"""Image files on disk: where each really is, whether it can be read, and what it holds."""

import os
import stat
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from oddwell.errors import ImageError
from oddwell.imaging.formats.stack import Field
from oddwell.plates.conventions import Name
from oddwell.plates.wells import COLUMNS, ROWS, Well, parse_wells

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
IMAGE_SUFFIXES = (*TIFF_SUFFIXES, ".png", ".jpg", ".jpeg", ".bmp")
ZARR_MARKERS = (".zattrs", "zarr.json")
LOOSE = "loose images"

Allowed = Callable[[Path], None]


@dataclass(slots=True)
class File:
    """A file's share of one image."""

    shown: str  # as the user would find it
    path: str  # with links resolved, so that what was allowed is what gets read
    name: Name
    fault: str | None = None
    series: int = 0
    time: int = 0
    container: str | None = None  # the first file of the image, where metadata lists its files
    row: int = 0  # in a table


class Gate:
    """Every path that could lead out of the permitted folders passes here before it is opened."""

    def __init__(self, allowed: Allowed | None) -> None:
        self._allowed = allowed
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


def fault_of(path: str) -> str | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of a million files is slow)
    except (FileNotFoundError, NotADirectoryError):
        return "does not exist"
    except OSError:
        return None  # storage trouble may pass before the image is read
    if not stat.S_ISREG(status.st_mode):
        return "is not a regular file"
    return None if status.st_size else "is empty (0 bytes)"


def unpack(files: list[File], gate: Gate) -> Iterator[File]:
    """Replace each file that holds several fields or time points by one entry for each."""
    covered: set[str] = set()  # by the metadata of an earlier file
    has_stacks = bool(files) and _is_container(files[0])
    for file in sorted(files, key=lambda file: ".ome." not in file.shown.lower()):
        if file.path in covered and not file.row:
            continue
        # Instruments that name channels write single planes, so only the first file is checked.
        if (file.name.channel is not None and not has_stacks) or not _is_container(file):
            yield file
            continue
        from oddwell.imaging.formats.opening import list_fields

        try:
            fields = list_fields(file.path)
        except (ImageError, OSError):
            yield file  # reading it will give the cause
            continue
        if file.row:  # a table asks for this file's images, not for all that its metadata knows
            fields = [field for field in fields if file.path in field.files]
        paths = {path: gate.resolve(path) for field in fields for path in field.files}
        if file.path not in paths.values():
            yield file
            continue
        covered.update(paths.values())
        yield from _entries(file, fields, paths)


def unpack_zarr(shown: str, store: str) -> list[File]:
    """The fields of an OME-Zarr plate, well or image: none if the folder is not one."""
    from oddwell.imaging.formats.ngff import zarr_fields
    from oddwell.imaging.formats.opening import explained, open_stack

    with explained():
        fields = list(zarr_fields(Path(store)))
    files = []
    for field in fields:
        path = Path(field.files[0])
        name = Name("OME-Zarr")
        if len(path.parts) > 4 and field.site is not None:
            well = f"{path.parts[-3]}{path.parts[-2]}"
            if path.parts[-3].isdecimal() and path.parts[-2].isdecimal():
                well = f"r{int(path.parts[-3]) + 1}c{int(path.parts[-2]) + 1}"
            if parse_wells([well]):
                name = Name("OME-Zarr", stem_of(path.parts[-4]) or path.parts[-4], well, field.site)
        times, fault, real = 1, None, str(path.resolve())
        try:
            with open_stack(real) as stack:
                times = stack.times
        except FileNotFoundError:
            fault = "does not exist"
        except ImageError:
            pass  # reading it will give the cause
        place = str(shown / path.relative_to(store))
        for time in range(times):
            timed = replace(name, time=time + 1) if times > 1 else name
            files.append(File(place, real, timed, fault, 0, time, real))
    return files


def _entries(file: File, fields: list[Field], paths: dict[str, str]) -> Iterator[File]:
    has_series = len({field.series for field in fields}) > 1
    has_times = any(field.time for field in fields)
    faults = {path: fault_of(path) for path in paths.values()}
    for field in fields:
        name = replace(file.name)
        if field.well and 0 <= field.well[0] < ROWS and 0 <= field.well[1] < COLUMNS:
            name = Name("OME-TIFF", field.plate or name.plate, Well(*field.well).name, field.site)
        elif has_series:
            name.site = field.series + 1 if name.site is None else name.site
        if has_times:
            name.time = field.time + 1
        spread = len(field.files) > 1
        if spread:  # the metadata knows better than one file's name
            name.channel = name.plane = None
        for listed in field.files:
            path = paths[listed]
            shown = file.shown if path == file.path else listed
            container = paths[field.files[0]] if spread or has_series else None
            yield File(
                shown, path, name, faults[path], field.series, field.time, container, file.row
            )


def _is_container(file: File) -> bool:
    """Whether a file may hold more than one image, from a few bytes of it."""
    lower = file.shown.lower()
    if file.fault or not lower.endswith(TIFF_SUFFIXES):
        return False
    if ".ome." in lower:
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
