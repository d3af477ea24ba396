"""What a survey finds."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

from oddwell.imaging.source import ImageSource, Part, values_of
from oddwell.plates.maps.platemap import PlateMap
from oddwell.plates.maps.treatments import Treatment
from oddwell.plates.packing import BLOCK, PackedList, pack, unpack
from oddwell.plates.wells import Well

NO_WELLS = "No image has a well, so the plate map applies to none."


@dataclass(slots=True, init=False, eq=False)
class FoundImage:
    """Its files are most of it, so once its plate is surveyed they are packed with others'."""

    _files: tuple[ImageSource, str] | bytes
    _row: int  # in the packed block
    plate: str | None
    well: Well | None
    site: int | None
    timepoint: int  # 0 where there is no series
    label: str | None
    group: str | None
    compound: str | None
    problem: str | None  # a fault in its set of files, which no reading can mend

    def __init__(
        self,
        source: ImageSource,
        file: str,
        plate: str | None = None,
        well: Well | None = None,
        site: int | None = None,
        timepoint: int = 0,
    ) -> None:
        self._files, self._row = (source, file), 0
        self.plate, self.well, self.site, self.timepoint = plate, well, site, timepoint
        self.label = self.group = self.compound = self.problem = None

    @property
    def source(self) -> ImageSource:
        if not isinstance(self._files, bytes):
            return self._files[0]
        return ImageSource(tuple(starmap(Part, unpack(self._files)[self._row][0])))

    @property
    def file(self) -> str:
        """Its first file, as the user would find it."""
        files = self._files
        return (unpack(files)[self._row] if isinstance(files, bytes) else files)[1]

    @property
    def place(self) -> str:
        if self.well is None:
            return self.file
        return f"{self.plate or ''} {field_name(self.well, self.site, self.timepoint)}".strip()

    def to_json(self) -> dict[str, Any]:
        source = self.source
        return {
            "plate": self.plate,
            "well": self.well and self.well.name,
            "site": self.site,
            "timepoint": self.timepoint,
            "files": source.files,
            "channels": list(dict.fromkeys(p.channel for p in source.parts if p.channel)),
            "label": self.label,
            "group": self.group,
            "compound": self.compound,
            "problem": self.problem,
        }


def pack_images(
    images: Sequence[FoundImage], revise: Callable[[ImageSource], ImageSource] = lambda same: same
) -> None:
    """Pack their files. This is also the only way to `revise` their sources."""
    for start in range(0, len(images), BLOCK):
        members = images[start : start + BLOCK]
        block = pack([([*map(values_of, revise(i.source).parts)], i.file) for i in members])
        for row, image in enumerate(members):
            image._files, image._row = block, row


class Ignored(NamedTuple):
    path: str
    reason: str


@dataclass
class PlateSummary:
    name: str
    wells: int
    sites: list[int]
    timepoints: list[int]
    channels: list[str]  # those that file names or sidecars give
    found: int
    expected: int


@dataclass
class Key:
    """What the files of one plate gave for the well, the site or another key."""

    count: int
    values: list[str]  # the first few
    reason: str


@dataclass
class Evidence:
    """How one kind of name was read, shown on the first plate that has it."""

    layout: str
    example: str
    keys: dict[str, Key]


@dataclass
class Survey:
    layout: str = ""
    images: list[FoundImage] = field(default_factory=list)
    ignored: PackedList[Ignored] = field(default_factory=PackedList)
    problems: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # the problems that suggest a misreading
    suggested_pattern: str | None = None  # one that would read the names, where they are doubted
    platemap: PlateMap | None = None  # what a table of images says of its wells
    plates: list[PlateSummary] = field(default_factory=list)
    given_map: PlateMap | None = None  # from a file of its own; it overrides `platemap`
    evidence: list[Evidence] = field(default_factory=list)

    def add(self, images: Sequence[FoundImage]) -> None:
        pack_images(images)
        self.images += images

    def doubt(self, *doubts: str) -> None:
        for doubt in doubts:
            if doubt not in self.doubts:
                self.doubts.append(doubt)
                self.problems.append(doubt)

    def treatments(self) -> list[Treatment | None]:
        """One for each imaged well, None where the plate map lacks it. Empty with no map."""
        platemap = self.given_map or self.platemap
        wells = dict.fromkeys((image.plate, image.well) for image in self.images if image.well)
        return [platemap.lookup(*well) for well in wells] if platemap else []

    def ignored_names(self) -> dict[str, list[str]]:
        """The names of the ignored files, by the reason."""
        names = defaultdict(list)
        for path, reason in self.ignored:
            names[reason].append(Path(path).name)
        return names

    def to_json(self) -> dict[str, Any]:
        return {
            "layout": self.layout,
            "plates": [vars(plate) for plate in self.plates],
            "images": [image.to_json() for image in self.images],
            "ignored": [entry._asdict() for entry in self.ignored],
            "problems": self.problems,
            "doubts": self.doubts,
            "suggested_pattern": self.suggested_pattern,
            "evidence": [asdict(evidence) for evidence in self.evidence],
        }


def field_name(well: Well, site: int | None, timepoint: int) -> str:
    return well.name + f" site {site}" * (site is not None) + f" time {timepoint}" * bool(timepoint)
