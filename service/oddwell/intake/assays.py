"""Creating an assay from a sample of its images, and checking later images against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.errors import ConflictError, ImageError, InputError
from oddwell.imaging.formats.stack import is_colour
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.imaging.reading import match_channels, probe_header
from oddwell.imaging.source import Header
from oddwell.intake.size_notes import size_notes
from oddwell.jobs.cron import NIGHTLY, lab_timezone
from oddwell.ledger.database import upsert
from oddwell.ledger.lookup import clean_name, find_assay, lock_assay
from oddwell.ledger.tables import Assay, Job
from oddwell.plates.checks import evenly, header_or_fault, read_headers, within_files
from oddwell.plates.survey import FoundImage
from oddwell.settings import Settings
from oddwell.terms import JobKind, JobState

IMAGES_PROBED = 32  # for their size and channels; a colour image has to be decoded
FILES_OPENED = 500  # so that a damaged file in a plate is named at once


@dataclass(frozen=True)
class Imaging:
    """A user's choices for a new assay. None leaves a choice to Oddwell."""

    channels: tuple[str, ...] | None = None
    projection: str | None = None
    grid: int | None = None
    weights: Path | None = None


@dataclass(frozen=True)
class Sample:
    """What the headers of a few images say, by file."""

    headers: dict[str, Header]
    faults: dict[str, str]


def sample_headers(images: Sequence[FoundImage]) -> Sample:
    sound = [image for image in images if not image.problem]
    probed = evenly(sound, IMAGES_PROBED)
    opened = [*probed, *within_files(sound, FILES_OPENED)]
    read = read_headers(image.source for image in opened)
    for source in (image.source for image in probed):
        if isinstance(header := read[source], Header) and is_colour(header.channels):
            read[source] = header_or_fault(source, probe_header)
    return Sample(
        {_field(i): header for i in probed if isinstance(header := read[i.source], Header)},
        {_field(i): fault for i in opened if isinstance(fault := read[i.source], str)},
    )


def _field(image: FoundImage) -> str:
    """Its file, and its place in one that holds several."""
    part = image.source.parts[0]
    within = f" (field {part.index + 1}, time {part.time + 1})"
    return image.file + within * bool(part.index or part.time)


def ensure_assay(
    session: Session,
    settings: Settings,
    name: str,
    sample: Sample,
    imaging: Imaging,
    *,
    scratch: bool = False,
) -> Assay:
    """Find or create an assay, and lock its row. Its imaging settings never change."""
    name = clean_name(name, "an assay")
    if session.scalar(select(Assay.id).where(Assay.name == name)) is None:
        new = {"preprocessing": {}, "schedule": NIGHTLY, "timezone": lab_timezone(settings)}
        insert = upsert(session, Assay).values(name=name, scratch=scratch, **new)
        session.execute(insert.on_conflict_do_nothing())
    assay = lock_assay(session, find_assay(session, name).id)
    if not assay.preprocessing:
        assay.preprocessing = _suggest(sample, imaging).to_json()
    elif imaging.channels or imaging.projection or imaging.grid:
        _require_same(assay, sample, imaging)
    if imaging.weights:
        folder = str(imaging.weights.absolute())
        if assay.network_id is not None and folder != assay.weights_folder:
            raise ConflictError(f"Assay {name!r} has its weights. Others need a new assay.")
        assay.weights_folder = folder
    elif assay.network_id is None and _network_failed(session, assay):
        assay.weights_folder = None
    return assay


def check_sample(assay: Assay, sample: Sample) -> list[str]:
    """Refuse images of another kind before they are queued. A few odd ones only get a note."""
    preprocessing, misfits = Preprocessing.from_json(assay.preprocessing), {}
    for file, header in sample.headers.items():
        try:
            preprocessing.check(match_channels(header, preprocessing.channels))
        except ImageError as error:
            misfits[file] = str(error)
    if misfits and len(misfits) == len(sample.headers):
        file, cause = next(iter(misfits.items()))
        raise InputError(f"{file} does not fit assay {assay.name!r}: {cause}.")
    faults = list((sample.faults | misfits).items())
    notes = [f"At submission, {file} could not be used: {cause}" for file, cause in faults[:5]]
    usable = [header for file, header in sample.headers.items() if file not in misfits]
    fitting = {header.channels for header in usable}
    if len(set(map(len, fitting))) > 1:
        most = max(fitting, key=len)
        notes.append(
            f"Some images have more channels than others: {', '.join(most)}. "
            f"The assay uses {', '.join(preprocessing.channels)}."
        )
    return notes + size_notes(preprocessing, usable)


def _network_failed(session: Session, assay: Assay) -> bool:
    attempts = select(Job.state).filter_by(assay_id=assay.id, kind=JobKind.NETWORK)
    return session.scalar(attempts.order_by(Job.id.desc()).limit(1)) == JobState.FAILED


def _suggest(sample: Sample, imaging: Imaging) -> Preprocessing:
    if sample.faults and not sample.headers:
        file, cause = next(iter(sample.faults.items()))
        raise InputError(f"None of the images tried could be read. {file}: {cause}")
    return Preprocessing.suggest(
        list(sample.headers.values()),
        channels=imaging.channels,
        projection=imaging.projection or "max",
        grid=imaging.grid,
    )


def _require_same(assay: Assay, sample: Sample, imaging: Imaging) -> None:
    stored, asked = Preprocessing.from_json(assay.preprocessing), _suggest(sample, imaging)
    for option, differs in (
        ("channels", imaging.channels and asked.channels != stored.channels),
        ("projection", imaging.projection and asked.projection != stored.projection),
        ("grid", imaging.grid and len(asked.tile_boxes()) != len(stored.tile_boxes())),
    ):
        if differs:
            raise ConflictError(
                f"Assay {assay.name!r} was created with another setting for --{option}, and its "
                "features depend on it. Use a new assay."
            )
