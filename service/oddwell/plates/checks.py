"""Checks of a survey that need more than file names: the plate map, and the images' headers."""

from collections import Counter, defaultdict

from oddwell.errors import ImageError
from oddwell.imaging.reading import read_header
from oddwell.plates.findings import Survey
from oddwell.plates.platemap import PlateMap
from oddwell.wording import counted, some

MAX_FILES_OPENED = 2_000


def check_platemap(found: Survey, platemap: PlateMap) -> list[str]:
    """Where the map and the images do not cover each other."""
    imaged = defaultdict(set)
    for image in found.images:
        if image.well:
            imaged[image.plate or ""].add(image.well)
    problems = [] if imaged else ["No image has a well, so the plate map applies to none."]
    for plate, wells in imaged.items():
        mapped = platemap.wells(plate)
        if not mapped:
            listed = some(platemap.plates, len(platemap.plates))
            problems.append(f"The plate map has no plate {plate!r}. It lists {listed}.")
            continue
        for odd, fault in (
            (wells - set(mapped), "imaged but not in the plate map"),
            (set(mapped) - wells, "in the plate map but not imaged"),
        ):
            if odd:
                names = some((well.name for well in sorted(odd)), len(odd))
                problems.append(
                    f"{plate or 'The plate'}: {counted(len(odd), 'well')} {fault}: {names}."
                )
    return problems


def check_headers(found: Survey) -> tuple[list[str], list[str]]:
    """The sizes and channels in an even sample of the images, and the faults of those sampled."""
    sound = [image for image in found.images if not image.problem]
    files = sum(len(image.source.parts) for image in sound)
    sample = sound[:: 1 + files // MAX_FILES_OPENED]
    forms: Counter[str] = Counter()
    faults = []
    for image in sample:
        try:
            header = read_header(image.source)
        except (ImageError, OSError) as error:
            image.problem = str(error)
            faults.append(f"{image.file}: {error}")
        else:
            forms[f"{header.width} × {header.height} px, {', '.join(header.channels)}"] += 1
    among = f" of {len(sample):,} sampled" if len(sample) < len(sound) else ""
    lines = [f"{form}: {counted(count, 'image')}{among}" for form, count in forms.most_common(8)]
    if not faults:
        return lines, []
    listed = some(faults, len(faults), ". ")
    return lines, [f"{counted(len(faults), 'image')}{among} cannot be read. {listed}."]
