"""The jobs that a run still needs, stage by stage."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, select
from sqlalchemy.orm import Session

from oddwell.ledger import features
from oddwell.ledger.database import batches
from oddwell.ledger.lookup import version_or_none
from oddwell.ledger.tables import Decision, Image, Plate, PlateWell, Run
from oddwell.terms import Role

IMAGES_TO_READ = 16  # a second's work: little is lost in a crash, and runs interleave finely
IMAGES_TO_RESCORE = 1000

Payloads = Iterator[dict[str, Any]]


def network(session: Session, run: Run) -> Payloads:
    if run.network_id is None:
        yield {}


def controls(session: Session, run: Run) -> Payloads:
    """A plate's correction comes from its solvent wells, so they are read before any decision."""
    version = version_or_none(session, run.version_id)
    if version and version.control_reference is not None:
        solvent = _undecided(run).join(PlateWell).where(PlateWell.role == Role.NEGATIVE)
        yield from _in_jobs(session, solvent.where(is_unread(run)), IMAGES_TO_READ)


def images(session: Session, run: Run) -> Payloads:
    yield from _in_jobs(session, _undecided(run).where(is_unread(run)), IMAGES_TO_READ)
    if run.version_id is not None:
        yield from _in_jobs(session, _undecided(run).where(~is_unread(run)), IMAGES_TO_RESCORE)


def plates(session: Session, run: Run) -> Payloads:
    if run.version_id is not None:
        for plate_id in session.scalars(select(Plate.id).where(Plate.run_id == run.id)).all():
            yield {"plate": plate_id}


def is_unread(run: Run) -> ColumnElement[bool]:
    """Whether an image has yet to go through the run's network."""
    return Image.problem.is_(None) & features.id_under(run.network_id).is_(None)


def _undecided(run: Run) -> Select[int]:
    decided = exists().where(Decision.image_id == Image.id, Decision.version_id == run.version_id)
    return select(Image.id).where(Image.run_id == run.id, ~decided)


def _in_jobs(session: Session, images: Select[int], size: int) -> Payloads:
    ids = session.scalars(images.order_by(Image.id).execution_options(yield_per=10_000))
    for batch in batches(ids, size):
        yield {"images": batch}
