"""Join one plate's files into images by their keys, never by their order."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import product

from oddwell.imaging.formats.stack import numbered
from oddwell.imaging.source import ImageSource, Part
from oddwell.plates.findings import FoundImage, Ignored, PlateSummary, Survey, field_name
from oddwell.plates.layouts.conventions import number_in
from oddwell.plates.layouts.files import File
from oddwell.plates.layouts.sidecars import Sidecar
from oddwell.plates.wells import Well, parse_wells
from oddwell.wording import counted, some

USUAL_SHARE = 0.25  # a rarer channel is an extra in its few fields, not missing from all others

Channel = tuple[str | None, int | None]  # its name, and its number if a sidecar gave the name


def gather(
    files: list[File], plate: str | None, sidecar: Sidecar, survey: Survey
) -> list[tuple[FoundImage, list[File]]]:
    """Each image with its files. What is left out, and why, goes into `survey`."""
    if not all(file.name.copy for file in files):
        survey.ignored += [Ignored(f.shown, "a display copy") for f in files if f.name.copy]
        files = [file for file in files if not file.name.copy]
    wells = parse_wells(file.name.well for file in files if file.name.well)
    times = _timepoints(files)
    _number_regions(files)
    fields: dict[Hashable, list[File]] = defaultdict(list)
    for file in files:
        fields[_key(file, wells)].append(file)
    channels = _channels(list(fields.values()), sidecar)
    sizes = {channel: sidecar.size_of(number_in(channel)) for channel, _ in channels}

    found = []
    for members in fields.values():
        if len(members) > 1:
            members = _without_projections(members, survey)
            members.sort(key=_order)
        name = members[0].name
        parts = []
        for file in members:
            channel, number = channels[file.name.channel, file.name.action]
            size, state = sizes.get(file.name.channel), file.state or ()
            parts.append(Part(file.path, channel, file.series, file.time, number, size, *state))
        well = wells.get(name.well or "")
        image = FoundImage(
            ImageSource(tuple(parts)),
            members[0].shown,
            plate if well or members[0].row else None,
            well,
            name.site,
            times.get(name.time, 0),
        )
        image.problem = _file_problem(members)
        found.append((image, members))
    _mark_incomplete([image for image, _ in found], plate, survey)
    return found


def summarise(name: str, images: list[FoundImage], sidecar: Sidecar, survey: Survey) -> None:
    """Add a plate's expected and found fields to the survey."""
    present = {(image.well, image.site, image.timepoint) for image in images if image.well}
    wells = {well for well, _, _ in present}
    sites = {site for _, site, _ in present}
    times = sorted({time for _, _, time in present})
    every_site = sorted(sites | (set() if sites == {None} else sidecar.sites), key=_number)
    grid = sorted(wells | sidecar.wells), every_site, times
    missing = len(grid[0]) * len(every_site) * len(times) - len(present)
    channels = dict.fromkeys(p.channel for image in images for p in image.source.parts)
    survey.plates.append(
        PlateSummary(
            name,
            len(wells),
            sorted(site for site in sites if site is not None),
            times,
            [channel for channel in channels if channel],
            len(images),
            len(images) + missing,
        )
    )
    if missing:
        absent = (field_name(*field) for field in product(*grid) if field not in present)
        survey.problems.append(
            f"{name or 'The plate'}: found {len(present):,} of {len(present) + missing:,} "
            f"expected fields. Missing: {some(absent, missing)}."
        )


def _key(file: File, wells: dict[str, Well]) -> Hashable:
    name = file.name
    if file.container:
        return file.container, file.series, name.time, file.row
    is_whole = name.channel is None and name.plane is None
    if (is_whole and (file.row or not name.well)) or not (
        name.well or name.image or name.site is not None
    ):
        return file.shown, name.time, file.row
    return wells.get(name.well or ""), name.site, name.time, name.image


def _number(value: int | None) -> int:
    return -1 if value is None else value


def _order(file: File) -> tuple[str, str, int]:
    channel = file.name.channel or ""
    padded = channel.zfill(4) if channel.isdecimal() else channel
    return padded, file.name.action or "", _number(file.name.plane)


def _number_regions(files: list[File]) -> None:
    """Where a well's regions each count their sites, count them through the well, from 1."""
    names = [file.name for file in files if file.name.region is not None]
    places = sorted({(name.region, name.site) for name in names})
    sites = {place: site for site, place in enumerate(places, start=1)}
    if len({region for region, _ in places}) > 1:
        for name in names:
            if name.region is not None:  # the files of one stack share a name
                name.site, name.region = sites[name.region, name.site], None


def _timepoints(files: list[File]) -> dict[int | None, int]:
    """Time points keep their numbers. Clock times, as Incucyte's, are counted from 1."""
    times = sorted({file.name.time for file in files}, key=_number)
    if len(times) < 2:
        return {}
    if files[0].name.layout == "Incucyte" or _number(times[-1]) >= 2**31:
        return {time: rank for rank, time in enumerate(times, start=1)}
    return {time: time or 0 for time in times}


def _channels(
    fields: list[list[File]], sidecar: Sidecar
) -> dict[tuple[str | None, str | None], Channel]:
    """Name each channel. A second exposure of one is a channel of its own, not a z plane."""
    actions: dict[str | None, set[str | None]] = defaultdict(set)
    repeated = set()
    for members in fields:
        first: dict[str | None, str | None] = {}
        for name in (file.name for file in members):
            actions[name.channel].add(name.action)
            if first.setdefault(name.channel, name.action) != name.action:
                repeated.add(name.channel)
    counts = Counter(name.casefold() for name in sidecar.channels.values())
    names = {
        n: name for n, name in sidecar.channels.items() if name and counts[name.casefold()] < 2
    }
    channels: dict[tuple[str | None, str | None], Channel] = {}
    for channel, exposures in actions.items():
        named: Channel = channel, None
        if channel and channel.isdecimal() and len(channel) < 9:
            number = int(channel)
            named = (names[number], number) if number in names else (numbered(number), None)
        for order, action in enumerate(sorted(exposures, key=str)):
            is_second = order and channel in repeated
            channels[channel, action] = (f"{named[0]} {action}", None) if is_second else named
    return channels


def _without_projections(members: list[File], survey: Survey) -> list[File]:
    stacked = {f.name.channel for f in members if f.name.plane is not None}
    kept = []
    for file in members:
        if file.name.plane is None and file.name.channel in stacked:
            survey.ignored.append(Ignored(file.shown, "a projection of planes that are present"))
        else:
            kept.append(file)
    return kept


def _file_problem(members: list[File]) -> str | None:
    faults = [f"{_filename(file)} {file.fault}" for file in members if file.fault]
    if len(members) > 1 and not members[0].container:
        seen: dict[Hashable, File] = {}
        for file in members:
            if (first := seen.setdefault(_order(file), file)) is not file:
                faults.append(f"{_filename(first)} is doubled by {_filename(file)}")
    return some(faults, len(faults), "; ") or None


def _filename(file: File) -> str:
    return file.shown.rpartition("/")[2] + f" (row {file.row})" * bool(file.row)


def _mark_incomplete(images: list[FoundImage], plate: str | None, survey: Survey) -> None:
    """Compare each image with the others of its time point, since some channels skip times."""
    by_time: dict[int, list[tuple[FoundImage, Counter[str | None]]]] = defaultdict(list)
    for image in images:
        if image.well or image.source.parts[0].channel or len(image.source.parts) > 1:
            by_time[image.timepoint].append((image, Counter(p.channel for p in image.source.parts)))
    rare: set[str] = set()
    for members in by_time.values():
        depths: dict[str | None, Counter[int]] = defaultdict(Counter)
        for _, planes in members:
            for channel, depth in planes.items():
                depths[channel][depth] += 1
        usual = {}
        for channel, counts in depths.items():
            if counts.total() >= USUAL_SHARE * len(members):
                usual[channel] = max(counts, key=lambda depth: (counts[depth], depth))
            elif channel:
                rare.add(channel)
        sound = [planes for image, planes in members if not image.problem]
        for channel in usual:  # a doubled file is not a deeper stack
            usual[channel] = min(usual[channel], max((p[channel] for p in sound), default=0) or 1)
        for image, planes in members:
            image.problem = image.problem or "; ".join(_lacks(planes, usual)) or None
    if rare:
        survey.problems.append(
            f"{plate or 'The plate'}: most fields lack channel {some(sorted(rare), len(rare))}."
        )


def _lacks(planes: Counter[str | None], usual: dict[str | None, int]) -> Iterator[str]:
    for channel, depth in usual.items():
        if (channel is None) != (None in planes):
            continue  # a file with channels of its own, among files of one channel each
        if not planes[channel]:
            yield f"channel {channel} is missing"
        elif planes[channel] < depth:
            subject = f"channel {channel}" if channel else "it"
            yield f"{subject} has {counted(planes[channel], 'z plane')} of {depth}"
