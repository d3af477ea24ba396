"""Checks of a survey that need more than file names: the plate map, and the images' headers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import TypeVar

from oddwell.errors import ImageError
from oddwell.imaging.reading import read_header
from oddwell.imaging.source import Header, ImageSource
from oddwell.plates.findings import NO_WELLS, FoundImage, Survey
from oddwell.plates.maps.platemap import PlateMap
from oddwell.plates.overlapping import overlapped
from oddwell.plates.wells import Well
from oddwell.wording import EXAMPLES, abridged, counted, some

T = TypeVar("T")

MAX_FILES_OPENED = 2_000
FILES_AT_ONCE = 8  # as many as have their parsed index kept


def check_survey(found: Survey) -> list[str]:
    """Add what is wrong to its problems, and describe the sizes and channels of its images."""
    if found.given_map:
        found.problems += _check_platemap(found, found.given_map)
    sound = [image for image in found.images if not image.problem]
    sample = within_files(sound, MAX_FILES_OPENED)
    forms, faults = Counter[str](), []
    headers = read_headers(image.source for image in sample)
    for image in sample:
        if isinstance(header := headers[image.source], str):
            image.problem = header
            faults.append(f"{image.file}: {header}")
        else:
            forms[f"{header.width} × {header.height} px, {', '.join(header.channels)}"] += 1
    among = f" of {len(sample):,} sampled" if len(sample) < len(sound) else ""
    if faults:
        listed = some(faults, len(faults), ". ")
        found.problems.append(f"{counted(len(faults), 'image')}{among} cannot be read. {listed}.")
    each = [f"{form}: {counted(count, 'image')}{among}" for form, count in forms.most_common()]
    return abridged(each, EXAMPLES, "size")


def evenly(items: Sequence[T], count: int) -> list[T]:
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def within_files(images: Sequence[FoundImage], most: int) -> list[FoundImage]:
    """An even sample of the images that holds about `most` files."""
    tried = evenly(images, most)
    files = sum(len(image.source.parts) for image in tried)
    return evenly(images, max(1, len(tried) * most // max(files, 1)))


def read_headers(sources: Iterable[ImageSource]) -> dict[ImageSource, Header | str]:
    """Each one's header, or the reason why that cannot be read."""
    by_file = defaultdict(list)  # a file's fields go in turn, so that its index is parsed once
    for source in dict.fromkeys(sources):
        by_file[source.files[0]].append(source)

    def read(sharing: list[ImageSource]) -> list[tuple[ImageSource, Header | str]]:
        return [(source, header_or_fault(source)) for source in sharing]

    return dict(chain.from_iterable(overlapped(read, list(by_file.values()), FILES_AT_ONCE)))


def header_or_fault(
    source: ImageSource, read: Callable[[ImageSource], Header] = read_header
) -> Header | str:
    try:
        return read(source)
    except (ImageError, OSError) as error:
        return str(error)


def platemap_gaps(imaged: Mapping[str, set[Well]], platemap: PlateMap) -> list[str]:
    """The plates, and the imaged wells of the other plates, that the map leaves out."""
    absent = [plate for plate in imaged if not platemap.wells(plate)]
    gaps = []
    if absent:
        listed = name_plates(platemap.plates)
        gaps.append(f"The plate map leaves out {name_plates(absent)}. It lists {listed}.")
    for plate, wells in imaged.items():
        if mapped := platemap.wells(plate):
            gaps += _name_wells(plate, wells - set(mapped), "imaged but not in the plate map")
    return gaps


def name_plates(plates: list[str]) -> str:
    names = some((repr(name) if name else "without a name" for name in plates), len(plates))
    return f"plate{'s' if len(plates) > 1 else ''} {names}"


def _check_platemap(found: Survey, platemap: PlateMap) -> list[str]:
    imaged = defaultdict(set)
    for image in found.images:
        if image.well:
            imaged[image.plate or ""].add(image.well)
    problems = platemap_gaps(imaged, platemap)
    for plate, wells in imaged.items():
        unimaged = set(platemap.wells(plate)) - wells
        problems += _name_wells(plate, unimaged, "in the plate map but not imaged")
    return problems if imaged or NO_WELLS in found.problems else [NO_WELLS]


def _name_wells(plate: str, wells: set[Well], fault: str) -> list[str]:
    names = some((well.name for well in sorted(wells)), len(wells))
    line = f"{plate or 'The plate'}: {counted(len(wells), 'well')} {fault}: {names}."
    return [line] if wells else []
