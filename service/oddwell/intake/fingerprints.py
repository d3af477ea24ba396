"""Recognising images that were submitted before."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from oddwell.errors import ImageError
from oddwell.imaging.reading import content_digest
from oddwell.plates.checks import evenly
from oddwell.plates.platemap import PlateMap
from oddwell.plates.survey import FoundImage
from oddwell.wording import storable


def plate_of(image: FoundImage) -> str | None:
    """Wells given without a plate belong to one that has no name."""
    return storable(image.plate) if image.plate else "" if image.well is not None else None


def file_state(file: Path | str) -> tuple[int, int] | None:
    """A file's size and time of change, or None if it is missing."""
    try:
        status = Path(file).stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def listing_fingerprint(images: Sequence[FoundImage], listed: PlateMap | None = None) -> str:
    """The same for the same untouched files in the same wells, as `listed` by their table."""
    digest = hashlib.sha256()
    for image in images:
        files = image.source.files
        place = (image.plate, image.well and image.well.name, image.site, image.timepoint)
        digest.update(ascii((files, list(map(file_state, files)), place, image.label)).encode())
        given = listed.lookup(image.plate, image.well) if listed and image.well else image.compound
        digest.update(str(given or "").encode())
    return digest.hexdigest()


def plate_fingerprints(images: Sequence[FoundImage]) -> dict[str, str]:
    """By the content of two images a plate, which survives copying and renaming."""
    plates = defaultdict(list)
    for image in images:
        if not image.problem and (plate := plate_of(image)) is not None:
            plates[plate].append(image)
    fingerprints = {}
    for plate, members in plates.items():
        with suppress(ImageError, OSError):
            digests = [content_digest(image.source) for image in evenly(members, 2)]
            fingerprints[plate] = hashlib.sha256("".join(digests).encode()).hexdigest()
    return fingerprints
