"""Moving a run through its stages.

Each stage plans its jobs from what the ledger still lacks. So starting, resuming, retrying and
rescoring are one operation: go through the stages again.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from sqlalchemy import Select, delete, exists, select, update
from sqlalchemy.exc import NoResultFound
from sqlalchemy.orm import Session

from oddwell.ledger import jobs
from oddwell.ledger.columns import utc_now
from oddwell.ledger.database import Ledger, batches
from oddwell.ledger.lookup import lock_run, version_or_none
from oddwell.ledger.tables import Assay, Decision, Image, Job, Plate, PlateWell, Run

IMAGES_TO_READ = 16  # a second's work: little is lost in a crash, and runs interleave finely
IMAGES_TO_RESCORE = 1000

Payloads = Iterator[dict[str, Any]]


def start(session: Session, run: Run) -> None:
    jobs.cancel_run(session, run.id)
    run.state, run.stage, run.failure, run.finished_at = "running", None, None, None
    _enter_next_stage(session, run)


def advance(ledger: Ledger, run_id: int) -> None:
    """Begin the next stage if this one is over. Safe to call at any time, from anywhere."""
    with ledger.read() as session:
        if jobs.any_open(session, run_id):
            return
    with suppress(NoResultFound), ledger.write() as session:  # an evaluation deletes its runs
        run = lock_run(session, run_id)
        if run.state == "running" and not jobs.any_open(session, run_id):
            _enter_next_stage(session, run)


def request_grouping(session: Session, assay_id: int, run_id: int | None = None) -> None:
    """Queue a regrouping of the assay's review queue, in place of any that still waits."""
    waiting = (Job.state == "queued") & (Job.kind == "group") & (Job.assay_id == assay_id)
    session.execute(delete(Job).where(waiting))
    jobs.enqueue(session, "group", [{}], assay_id=assay_id, run_id=run_id)


def stop(session: Session, run: Run, state: str, failure: str | None = None) -> None:
    jobs.cancel_run(session, run.id)
    session.execute(update(Run).where(Run.id == run.id).values(state=state, failure=failure))


def _enter_next_stage(session: Session, run: Run) -> None:
    names = list(STAGES)
    for stage in names[names.index(run.stage) + 1 if run.stage else 0 :]:
        payloads = STAGES[stage](session, run)
        if (first := next(payloads, None)) is not None:
            run.stage = stage
            planned = chain([first], payloads)
            jobs.enqueue(session, stage, planned, assay_id=run.assay_id, run_id=run.id)
            return
    run.state, run.stage, run.finished_at = "finished", None, utc_now()
    if run.purpose == "screening":
        request_grouping(session, run.assay_id, run.id)


def _network(session: Session, run: Run) -> Payloads:
    if session.get_one(Assay, run.assay_id).network_id is None:
        yield {}


def _controls(session: Session, run: Run) -> Payloads:
    """A plate's correction comes from its solvent wells, so they are read before any decision."""
    version = version_or_none(session, run.version_id)
    if version and version.control_reference is not None:
        solvent = _unread(run).join(PlateWell).where(PlateWell.role == "negative")
        yield from _in_jobs(session, solvent, IMAGES_TO_READ)


def _screen(session: Session, run: Run) -> Payloads:
    yield from _in_jobs(session, _unread(run), IMAGES_TO_READ)
    if run.version_id is not None:
        decided = exists().where(
            Decision.image_id == Image.id, Decision.version_id == run.version_id
        )
        read = Image.features_id.is_not(None) | Image.problem.is_not(None)
        undecided = select(Image.id).where(Image.run_id == run.id, read, ~decided)
        yield from _in_jobs(session, undecided, IMAGES_TO_RESCORE)


def _plates(session: Session, run: Run) -> Payloads:
    if run.version_id is not None:
        for plate_id in session.scalars(select(Plate.id).where(Plate.run_id == run.id)).all():
            yield {"plate": plate_id}


def _fit(session: Session, run: Run) -> Payloads:
    if run.purpose == "training":
        yield {}


def _unread(run: Run) -> Select[int]:
    unread = Image.features_id.is_(None) & Image.problem.is_(None)
    return select(Image.id).where(Image.run_id == run.id, unread)


def _in_jobs(session: Session, images: Select[int], size: int) -> Payloads:
    ids = session.scalars(images.order_by(Image.id).execution_options(yield_per=10_000))
    for batch in batches(ids, size):
        yield {"images": batch}


# A stage's name is also the kind of its jobs.
STAGES: dict[str, Callable[[Session, Run], Payloads]] = {
    "network": _network,
    "controls": _controls,
    "screen": _screen,
    "plates": _plates,
    "fit": _fit,
}
