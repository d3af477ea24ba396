"""Signs, in the plates that a survey found, that their names were misread."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from oddwell.plates.findings import FoundImage
from oddwell.plates.layouts.conventions import BY_NAME, IMAGEXPRESS, WELL_NAMES
from oddwell.plates.layouts.derived import WORDS
from oddwell.plates.layouts.gathering import USUAL_SHARE
from oddwell.plates.layouts.naming import is_like_a_plate
from oddwell.plates.layouts.schemes.slots import MAX_CHANNELS, are_wavelengths
from oddwell.plates.layouts.schemes.words import role_of, words_of
from oddwell.plates.layouts.sidecars import Sidecar
from oddwell.plates.wells import Well
from oddwell.wording import some

VAGUE = (WELL_NAMES, IMAGEXPRESS)  # the layouts that people write too
PLATE_NUMBER = re.compile(
    r"(?i:plate[-_ ]?(?:\d+|[a-z](?![a-z])))|(?<![^\W_])P\d+|(?<![^/])p\d+|[A-Z]{2}\d{5,}"
)
REPLICATE = re.compile(r"(?:rep|replicate|run|batch|copy)[-_ ]?(?:\d|[a-z]\b)", re.IGNORECASE)
MADE = re.compile(
    rf"(?<![a-z])(?:{WORDS}|label|projection|mip|(?-i:MAX))s?(?![a-z])", re.IGNORECASE
)
NOUNS = {"time": "time points", "plane": "planes", "channel": "channels", "site": "sites"}


@dataclass
class Plate:
    name: str
    folder: Path
    images: list[FoundImage]
    sidecar: Sidecar
    layout: str
    prefix: str  # of its files' names
    is_declared: bool  # by metadata or by the plate map, so that its name is in no doubt

    @property
    def wells(self) -> set[Well | None]:
        return {image.well for image in self.images}

    def has_several(self, key: str) -> bool:
        if key == "channel":
            return len({part.channel for part in self.images[0].source.parts}) > 1
        if key == "plane":
            return len(self.images[0].source.parts) > 1 and not self.has_several("channel")
        return len({i.site if key == "site" else i.timepoint for i in self.images}) > 1


def about_plate(plate: Plate) -> Iterator[str]:
    doubled = sum("is doubled by" in (image.problem or "") for image in plate.images)
    if 2 * doubled > len(plate.images):
        yield "Most fields have two files for the same channel and plane."
    if plate.layout != WELL_NAMES:
        return
    taken = {(i.well, i.site, part.channel) for i in plate.images for part in i.source.parts}
    channels = Counter(channel for _, _, channel in taken if channel)
    fields = len({(well, site) for well, site, _ in taken})
    listed = some(sorted(channels), len(channels))
    if len(channels) > MAX_CHANNELS:
        yield f"There are {len(channels)} channels, which may be planes or sites: {listed}."
    elif channels and (
        channels.total() < 0.6 * fields * len(channels)
        or min(channels.values()) < USUAL_SHARE * fields
    ):
        yield f"Most images have only some of the channels {listed}."


def about_plates(plates: Sequence[Plate]) -> Iterator[tuple[Path, str]]:
    """Each doubt about how the images were parted into plates, with the folder that holds them."""
    plates = [plate for plate in plates if not plate.is_declared]
    neighbours = defaultdict(list)
    for plate in plates:
        neighbours[plate.folder].append(plate)
    yield from _series(plates)
    yield from _namesakes([plate for plate in plates if plate.layout in VAGUE])
    siblings: dict[Path, list[Plate]] = defaultdict(list)
    for folder, members in neighbours.items():
        if len(members) == 1:
            siblings[folder.parent] += members
    for members in (*neighbours.values(), *siblings.values(), plates if len(plates) > 2 else []):
        if len(members) > 1 and (fault := _are_pieces(members)):
            yield _home(members), f"The plates {_listed(members)} {fault}."
    made = [plate for plate in plates if MADE.search(plate.name)]
    if made and len(made) < len(plates):
        yield _home(plates), f"The plates {_listed(made)} may be made from the other images."
    for folder, (inner, *_) in neighbours.items():
        for outer in neighbours.get(folder.parent, [])[:1]:
            if 2 * len(inner.wells & outer.wells) > len(inner.wells) and not is_like_a_plate(
                folder.name
            ):
                yield outer.folder, f"The folder {folder.name} repeats its wells, as another plate."


def _series(plates: list[Plate]) -> Iterator[tuple[Path, str]]:
    """Plates whose names differ in one word, which is like a time, a stain, a plane or a site."""
    series: dict[tuple[str, str], dict[str, Plate]] = defaultdict(dict)
    for plate in plates:
        for word in words_of(plate.name):
            role = role_of(word.kind)
            if re.fullmatch(r"[dD]\d", word.text):  # a day or a dye
                role = "channel" if plate.has_several("time") else "time"
            elif word.kind.lower() == "p":
                role = "plane" if word.kind == "p" and word.start else None
            rest = plate.name[: word.start], plate.name[word.end :]
            series[role or "", "/".join(rest)][word.text] = plate
    for (role, _), by_word in series.items():
        members = list(by_word.values())
        role = "channel" if are_wavelengths(list(by_word)) else role
        if role in NOUNS and len(members) > 1 and not all(p.has_several(role) for p in members):
            yield _home(members), f"The plates {_listed(members)} look like {NOUNS[role]} of one."


def _namesakes(plates: list[Plate]) -> Iterator[tuple[Path, str]]:
    """Plates whose folders or names give the same plate's number, and differ only after it."""
    namesakes = defaultdict(list)
    for plate in plates:
        path = f"{plate.folder}/{plate.prefix}"
        near = len(str(plate.folder.parent.parent))
        marks = list(PLATE_NUMBER.finditer(path, near))
        if marks and not REPLICATE.search(path, marks[-1].end()):
            namesakes[path[: marks[-1].end()], marks[-1][0]].append(plate)
    for (_, number), members in namesakes.items():
        if len(members) > 1:
            yield _home(members), f"The plates {_listed(members)} may all be parts of {number}."


def _are_pieces(plates: list[Plate]) -> str | None:
    """Whether neighbours look like the wells or treatments of one plate."""
    names = {plate.folder.name for plate in plates}
    if "0" in names and all(name.isdecimal() for name in names):
        return "are counted from 0, like time points"
    is_vague = plates[0].layout in VAGUE or plates[0].layout not in BY_NAME
    if is_vague and len(plates) > 2 and all(len(plate.wells) == 1 for plate in plates):
        return "have one well each"
    are_named = all(PLATE_NUMBER.search(plate.name) for plate in plates) or (
        not is_vague and all(is_like_a_plate(plate.name) for plate in plates)
    )
    if not are_named and _share_no_well(plates):
        return "share no well, so they may be parts of one"
    return None


def _share_no_well(plates: list[Plate]) -> bool:
    seen: set[Well | None] = set()
    for wells in (plate.wells for plate in plates):
        if seen & wells:
            return False
        seen |= wells
    return True


def _home(plates: list[Plate]) -> Path:
    return Path(os.path.commonpath([plate.folder for plate in plates]))


def _listed(plates: list[Plate]) -> str:
    return some((plate.name for plate in plates), len(plates))
