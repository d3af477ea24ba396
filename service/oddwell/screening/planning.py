"""The jobs that a run still needs, stage by stage."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, or_, select
from sqlalchemy.orm import Session

from oddwell.ledger import features
from oddwell.ledger.database import batches
from oddwell.ledger.tables import Decision, Image, ModelVersion, Plate, PlateWell, Run
from oddwell.terms import Purpose, Role

IMAGES_TO_READ = 16  # a second's work: little is lost in a crash, and runs interleave finely
CONTROLS_TO_READ = 4  # they are few, and every worker waits for the last of them
IMAGES_TO_RESCORE = 5000

Payloads = Iterator[dict[str, Any]]


def network(session: Session, run: Run) -> Payloads:
    if run.network_id is None:
        yield {}


def controls(session: Session, run: Run) -> Payloads:
    """A plate's correction comes from its solvent wells, so they are read before any decision."""
    if _version_has(session, run, ModelVersion.anchored, ModelVersion.control_reference):
        solvent = _undecided(run).join(PlateWell).where(PlateWell.role == Role.NEGATIVE)
        yield from _in_jobs(session, solvent.where(is_unread(run)), CONTROLS_TO_READ)


def anchors(session: Session, run: Run) -> Payloads:
    if _version_has(session, run, ModelVersion.anchored):
        yield {}


def images(session: Session, run: Run) -> Payloads:
    yield from _tapered(_in_jobs(session, _undecided(run).where(is_unread(run)), IMAGES_TO_READ))
    if run.version_id is not None:
        yield from _in_jobs(session, _undecided(run).where(~is_unread(run)), IMAGES_TO_RESCORE)


def plates(session: Session, run: Run) -> Payloads:
    if run.version_id is not None:
        for plate_id in session.scalars(select(Plate.id).where(Plate.run_id == run.id)).all():
            yield {"plate": plate_id}


def answers(session: Session, run: Run) -> Payloads:
    if run.purpose == Purpose.SCREENING:
        yield {}


def is_unread(run: Run) -> ColumnElement[bool]:
    """Whether an image has yet to go through the run's network."""
    return Image.problem.is_(None) & features.id_under(run.network_id).is_(None)


def _version_has(session: Session, run: Run, *parts: Any) -> bool:
    has_any = or_(*(part.is_not(None) for part in parts))
    return bool(session.scalar(select(has_any).where(ModelVersion.id == run.version_id)))


def _undecided(run: Run) -> Select[int]:
    decided = exists().where(Decision.image_id == Image.id, Decision.version_id == run.version_id)
    return select(Image.id).where(Image.run_id == run.id, ~decided)


def _in_jobs(session: Session, images: Select[int], size: int) -> Payloads:
    ids = session.scalars(images.order_by(Image.id).execution_options(yield_per=10_000))
    for batch in batches(ids, size):
        yield {"images": batch}


def _tapered(jobs: Payloads) -> Payloads:
    """With the last of several in parts, so that the workers finish together."""
    for number, (job, following) in enumerate(pairwise(chain(jobs, [{}]))):
        if number and not following:
            yield from ({"images": part} for part in batches(job["images"], IMAGES_TO_READ // 4))
        else:
            yield job
