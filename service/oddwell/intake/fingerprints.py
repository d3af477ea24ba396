"""Recognising images that were submitted before."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, starmap
from pathlib import Path

from oddwell.errors import ImageError
from oddwell.imaging.file_states import read_state
from oddwell.imaging.reading import content_digest
from oddwell.imaging.source import ImageSource, Part
from oddwell.ledger.database import batches
from oddwell.plates.checks import FILES_AT_ONCE, evenly
from oddwell.plates.findings import FoundImage, pack_images
from oddwell.plates.maps.platemap import PlateMap, Treatment
from oddwell.plates.overlapping import overlapped
from oddwell.plates.packing import BLOCK
from oddwell.wording import storable

State = tuple[int, int] | None


def plate_of(image: FoundImage) -> str | None:
    """Wells given without a plate belong to one that has no name."""
    return storable(image.plate) if image.plate else "" if image.well is not None else None


def file_state(file: Path | str) -> State:
    """A file's size and time of change, or None if it is missing."""
    try:
        size, modified_ns = read_state(Path(file))
    except (OSError, ValueError):
        return None
    return size, modified_ns


def listing_fingerprint(
    images: Sequence[FoundImage], listed: PlateMap | None = None, pixel_size: float | None = None
) -> str:
    """The same for the same untouched files in the same wells, as `listed` by their table.

    Each image keeps the states in which its files were found, for its worker to check. Looking
    again as the run is registered would hold the ledger's lock for as long as a share takes.
    """
    digest = hashlib.sha256(b"" if pixel_size is None else f"{pixel_size:g}".encode())
    for image, states in chain.from_iterable(map(_with_states, batches(images, BLOCK))):
        place = (image.plate, image.well and image.well.name, image.site, image.timepoint)
        digest.update(ascii(([*states], [*states.values()], place, image.label)).encode())
        given = listed.lookup(image.plate, image.well) if listed and image.well else image.compound
        digest.update(str(given or "").encode())
    return digest.hexdigest()


def _with_states(images: Sequence[FoundImage]) -> Iterable[tuple[FoundImage, dict[str, State]]]:
    """The survey saw the states of most files, but not of OME-Zarr folders or of companions."""
    each = [known_states(image.source) for image in images]
    if unseen := list({file for states in each for file in states if states[file] is None}):
        seen = dict(zip(unseen, overlapped(file_state, unseen), strict=True))
        each = [{file: state or seen[file] for file, state in states.items()} for states in each]

        def completed(source: ImageSource) -> ImageSource:
            parts = (found_in(p, seen[p.path]) if p.size is None else p for p in source.parts)
            return ImageSource(tuple(parts))

        pack_images(images, completed)
    return zip(images, each, strict=True)


def known_states(source: ImageSource) -> dict[str, State]:
    states: dict[str, State] = dict.fromkeys(source.files)
    for part in source.parts:
        if part.size is not None and part.modified_ns is not None:
            states[part.path] = part.size, part.modified_ns
    return states


def found_in(part: Part, state: State) -> Part:
    size, modified_ns = state or (None, None)
    return replace(part, size=size, modified_ns=modified_ns)


def digest_of(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def map_fingerprint(platemap: PlateMap) -> str:
    """By what it says, in whatever order or format."""
    plates = platemap.by_plate.items()
    each = ((name, sorted(starmap(treatment_line, wells.items()))) for name, wells in plates)
    return digest_of(sorted((name, digest_of(lines)) for name, lines in each))


def treatment_line(place: object, t: Treatment) -> str:
    extra = sorted(t.extra.items())
    return repr((place, t.compound, t.dose, t.dose_unit, str(t.role), t.expected, extra))


def plate_fingerprints(images: Sequence[FoundImage]) -> dict[str, str | None]:
    """By the content of two images a plate, which survives copying and renaming."""
    plates = defaultdict(list)
    for image in images:
        if not image.problem and (plate := plate_of(image)) is not None:
            plates[plate].append(image)

    def fingerprint(members: list[FoundImage]) -> str | None:
        with suppress(ImageError, OSError):
            return plate_fingerprint([image.source for image in evenly(members, 2)])
        return None

    each = overlapped(fingerprint, list(plates.values()), FILES_AT_ONCE)
    return dict(zip(plates, each, strict=True))


def plate_fingerprint(sources: Sequence[ImageSource]) -> str:
    return hashlib.sha256("".join(map(content_digest, evenly(sources, 2))).encode()).hexdigest()
