"""Where an image's pixels are, in a form that the ledger can store."""

import os
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True, slots=True)
class Part:
    """One file's share of an image. Parts of the same channel are planes of a z-stack."""

    path: str  # absolute; a file, or a field's folder inside an OME-Zarr plate
    channel: str | None = None  # None: the file's own channels, as its metadata gives them
    # Which field, in a file that holds several. `set.companion.ome#3` is a field that another
    # file describes, by the path from this file's folder, so that the two can move together.
    series: int | str = 0
    time: int = 0  # which time point, in a file that holds several
    number: int | None = None  # the channel's number in the file name, where a sidecar named it
    pixel_size: float | None = None  # in µm, from a sidecar or the user; it outranks the file's
    # The file's state at submission. Early runs have none, and a retry drops it.
    size: int | None = field(default=None, compare=False)
    modified_ns: int | None = field(default=None, compare=False)

    @property
    def index(self) -> int:
        return int(str(self.series).rpartition("#")[2])

    @property
    def companion(self) -> str | None:
        way = str(self.series).rpartition("#")[0]
        return os.path.normpath(Path(self.path).parent / way) if way else None


PART_FIELDS = tuple(one.name for one in fields(Part))
values_of = attrgetter(*PART_FIELDS)


@dataclass(frozen=True, slots=True)
class ImageSource:
    """Every part of one field of view at one time point."""

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, path: object) -> Self:
        """The source of an image that is one whole file."""
        return cls((Part(str(path)),))

    @property
    def files(self) -> list[str]:
        """All that reading it opens."""
        companions = filter(None, (part.companion for part in self.parts))
        return list(dict.fromkeys([*(part.path for part in self.parts), *companions]))

    def without_states(self) -> Self:
        """The same files, whatever has become of them since submission."""
        return type(self)(tuple(replace(p, size=None, modified_ns=None) for p in self.parts))

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {name: value for name in PART_FIELDS if (value := getattr(part, name)) is not None}
            for part in self.parts
        ]

    @classmethod
    def from_json(cls, parts: list[dict[str, Any]]) -> Self:
        return cls(tuple(Part(**part) for part in parts))


@dataclass(frozen=True)
class Header:
    """What is known of an image without decoding it."""

    height: int
    width: int
    channels: tuple[str, ...]  # ("grey",) or ("red", "green", "blue") for a plain file
    numbers: tuple[int | None, ...] = ()  # the channels' numbers, where any part has one
    colourless: bool | None = None  # are a colour file's three planes alike? None: not decoded
    pixel_size: float | None = None  # in µm, where it is known
    depth: int = 1  # the z planes of its deepest channel
