"""Find the images in whatever a lab points at, and account for everything else that is there."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from oddwell.errors import InputError
from oddwell.plates.findings import NO_WELLS, FoundImage, Survey
from oddwell.plates.layouts.conventions import BY_NAME, Pattern, number_in
from oddwell.plates.layouts.doubts import Plate, about_plate, about_plates
from oddwell.plates.layouts.evidence import note_evidence
from oddwell.plates.layouts.files import IMAGE_SUFFIXES, Allowed, File, Gate
from oddwell.plates.layouts.gathering import gather, summarise
from oddwell.plates.layouts.naming import split_plates, tell_apart
from oddwell.plates.layouts.proposals import ONE_SCENE, report_doubts
from oddwell.plates.layouts.schemes.roles import BARE_NUMBER
from oddwell.plates.layouts.sidecars import Sidecar, read_sidecar, sidecar_reader
from oddwell.plates.layouts.walking import UNMATCHED, UNNAMEABLE, UNREAD, Batch, Walker, scan
from oddwell.plates.maps import sheets
from oddwell.plates.maps.platemap import PlateMap
from oddwell.wording import counted, gist, some

__all__ = ["NO_LABEL", "FoundImage", "Survey", "survey"]

NO_LABEL = "not in a phenotype's folder"
WORTH_A_WARNING = (UNMATCHED, UNNAMEABLE, UNREAD, NO_LABEL)


def survey(
    path: Path | str,
    *,
    pattern: str | None = None,
    labelled: bool = False,
    allowed: Allowed | None = None,
    platemap: PlateMap | None = None,
) -> Survey:
    """Survey a folder, a table or one image. Pixels are decoded only to tell sites from channels.

    `allowed` sees the real path of everything that could lead elsewhere, before it is opened.
    Where a folder and its files offer different names for a plate, the one that `platemap` uses
    is taken. A reading that may be wrong is listed under both `problems` and `doubts`.
    """
    found, doubts = _survey(path, pattern, labelled, allowed, platemap)
    if not (doubts or pattern) and _has_bare_sites(found):
        from oddwell.plates.layouts.same_scene import show_one_scene  # loads the decoders

        if show_one_scene(found.images):
            doubts = [(Path(found.images[0].file).parent, ONE_SCENE)]
    if doubts and not pattern:
        report_doubts(
            found, doubts, lambda other: _survey(path, other, labelled, allowed, platemap)[0]
        )
    if platemap and found.images and not found.plates and not pattern:
        found.doubt(NO_WELLS)
    found.doubt(*(platemap.doubts if platemap else ()))
    return found


def _has_bare_sites(found: Survey) -> bool:
    each = (one.keys for one in found.evidence if "channel" not in one.keys)
    return any("site" in keys and keys["site"].reason == BARE_NUMBER for keys in each)


def _survey(
    path: Path | str,
    pattern: str | None,
    labelled: bool,
    allowed: Allowed | None,
    platemap: PlateMap | None,
) -> tuple[Survey, list[tuple[Path, str]]]:
    if "\0" in str(path):
        raise InputError("A path cannot hold a null character.")
    gate, found = Gate(allowed), Survey(given_map=platemap)
    mapped = platemap.plates if platemap else ()
    given = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (a name may begin with ~)
    real = Path(gate.resolve(str(given)))
    try:
        real.stat()
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        cause = "does not exist" if missing else f"cannot be read: {error.strerror}"
        raise InputError(f"{given} {cause}.") from error
    shown = real if real.is_dir() else given.parent.resolve() / given.name
    own = Pattern(pattern) if pattern else None
    walker = Walker(gate, own, found)

    if real.is_dir() and labelled:
        _survey_labelled(walker, real)
    elif real.is_dir():
        _survey_plates(walker, walker.batches(real, str(real)), real, mapped)
    elif shown.suffix.lower() in IMAGE_SUFFIXES and not labelled:
        _survey_plates(walker, iter([walker.single(shown, str(real))]), None, mapped)
    elif shown.suffix.lower() in (*sheets.SUFFIXES, ""):
        from oddwell.plates.layouts.listings import Listing

        listing = Listing(shown, real, gate, found)
        listing.read(own, labelled)
        walker.doubts = listing.doubts
        _summarise_by_name(found)
    else:
        kinds = "a folder or a table" if labelled else "a folder, a table or an image that is read"
        raise InputError(f"{given} is not {kinds}.")
    _unify_labels(found)
    _warn(found, given)
    return found, walker.doubts


def _survey_plates(
    walker: Walker, batches: Iterator[Batch], root: Path | None, mapped: Collection[str]
) -> None:
    found, plates, layouts = walker.survey, [], Counter[str]()
    for batch in batches:
        layouts.update(file.name.layout for file in batch.files)
        sidecar = _read_sidecars(batch, walker, root)
        if root and (absent := sidecar.files - {f.shown.rpartition("/")[2] for f in batch.files}):
            found.problems.append(
                f"{batch.folder}: {len(absent):,} of the {counted(len(sidecar.files), 'file')} "
                f"in its index not found: {some(sorted(absent), len(absent))}."
            )
        sidecar.files.clear()
        for name, files in split_plates(
            batch.files, batch.folder, declared=sidecar.plate, mapped=mapped
        ):
            images = [image for image, _ in gather(files, name, sidecar, found)]
            note_evidence(files, batch.reasons, found)
            if name is not None:
                if root:
                    _check_channels(name, files, sidecar, found)
                images.sort(key=lambda image: (image.well, image.site or 0, image.timepoint))
                plates.append(_plate(name, batch.folder, images, files[0], sidecar, mapped))
                if not root:
                    plates[-1].sidecar = Sidecar()  # one image was asked for, so none is missing
                walker.doubts += [(batch.folder, doubt) for doubt in about_plate(plates[-1])]
            found.add(images)
    names = tell_apart([(plate.name, plate.folder) for plate in plates])
    for name, plate in zip(names, plates, strict=True):
        if name != plate.name:
            found.problems.append(
                f"Several folders hold a plate {plate.name}. That in {plate.folder} is {name}."
            )
            for image in plate.images:
                image.plate = name
            plate.name = name
        summarise(name, plate.images, plate.sidecar, found)
    walker.doubts += dict(reversed(list(about_plates(plates)))).items()  # the first of a folder
    found.layout = ", ".join(layout for layout, _ in layouts.most_common())


def _plate(
    name: str,
    folder: Path,
    images: list[FoundImage],
    first: File,
    sidecar: Sidecar,
    mapped: Collection[str],
) -> Plate:
    layout, prefix = first.name.layout, first.name.plate or ""
    is_in_metadata = layout not in BY_NAME and not Path(first.shown).name.startswith(prefix)
    is_declared = bool(sidecar.plate) or name in mapped or is_in_metadata
    return Plate(name, folder, images, sidecar, layout, prefix, is_declared)


def _check_channels(plate: str, files: list[File], sidecar: Sidecar, found: Survey) -> None:
    numbers = {number_in(file.name.channel) for file in files}
    absent = [name for number, name in sidecar.channels.items() if number not in numbers]
    lists_unused = files[0].name.layout == "Yokogawa"
    if absent and None not in numbers and not lists_unused:
        found.problems.append(
            f"{plate}: no file of channel {some(absent, len(absent))}, which its settings list."
        )


def _survey_labelled(walker: Walker, root: Path) -> None:
    found = walker.survey
    found.layout = "a folder a phenotype"
    for entry in walker.listing(root, scan(str(root))):
        folder = root / entry.name
        if not entry.is_dir():
            is_image = entry.name.lower().endswith(IMAGE_SUFFIXES)
            walker.ignore(str(folder), NO_LABEL if is_image else "not an image")
            continue
        before = len(found.images)
        for batch in walker.batches(folder, walker.real_path(entry), is_label=True):
            sidecar = _read_sidecars(batch, walker, None)
            for name, files in split_plates(
                batch.files,
                batch.folder,
                declared=sidecar.plate,
                prefer_prefix=batch.folder == folder,
            ):
                images = [image for image, _ in gather(files, name, sidecar, found)]
                for image in images:
                    image.label = entry.name.strip()
                found.add(images)
                note_evidence(files, batch.reasons, found)
        if len(found.images) == before:
            found.problems.append(f"The folder {entry.name} holds no images.")
    _summarise_by_name(found)


def _read_sidecars(batch: Batch, walker: Walker, root: Path | None) -> Sidecar:
    """Read the sidecars in a plate's folder, also when only a part of it was submitted."""
    paths = dict(batch.sidecars)
    first = Path(batch.files[0].shown)
    above = [f for f in first.parents if f.is_relative_to(batch.folder)] if not paths else []
    for folder in (f for f in above if root is None or not f.is_relative_to(root)):
        try:
            for path in sorted(Path(walker.gate.resolve(str(folder))).iterdir()):
                if sidecar_reader(path.name) and not path.name.startswith("."):
                    paths.setdefault(path.name, walker.gate.resolve(str(path)))
        except (InputError, OSError):
            break  # the user did not ask for this folder, so failing to read it is no problem
    sidecar = Sidecar()
    for name, real in paths.items():
        try:
            read_sidecar(Path(real), name, sidecar)
        except InputError as error:
            walker.survey.problems.append(str(error))
    # With several .htd files in a folder, it is unknown which describes which plate.
    if sum(name.lower().endswith(".htd") for name in paths) > 1:
        return Sidecar()
    return sidecar


def _summarise_by_name(found: Survey) -> None:
    """Summarise a chosen set of images, from which no field can be said to be missing."""
    plates = defaultdict(list)
    for image in found.images:
        if image.well:
            plates[image.plate or ""].append(image)
    chosen = Survey()
    for name, images in plates.items():
        summarise(name, images, Sidecar(), chosen)
    for plate in chosen.plates:
        plate.expected = plate.found
    found.plates = chosen.plates


def _unify_labels(found: Survey) -> None:
    """`Normal` and `normal` are one phenotype, spelt as most rows spell it."""
    counts = Counter(image.label for image in found.images if image.label)
    usual: dict[str, str] = {}
    spellings = {label: usual.setdefault(gist(label), label) for label, _ in counts.most_common()}
    for label, spelling in spellings.items():
        if label != spelling:
            found.problems.append(f"The label {label!r} is read as {spelling!r}.")
    for image in found.images:
        image.label = image.label and spellings[image.label]


def _warn(found: Survey, path: Path) -> None:
    counts = Counter(reason for _, reason in found.ignored)
    for reason in WORTH_A_WARNING:
        if count := counts[reason]:
            names = (Path(file).name for file, why in found.ignored if why == reason)
            found.problems.append(
                f"{counted(count, 'file')} left out ({reason}): {some(names, count)}."
            )
    if faulty := [image for image in found.images if image.problem]:
        each = (f"{image.place}: {image.problem}" for image in faulty)
        found.problems.append(
            f"{counted(len(faulty), 'image')} cannot be used. {some(each, len(faulty), '; ')}."
        )
    if not found.images:
        found.problems.append(f"There are no images in {path}.")
