"""Asking a worker to group the review queue, and seeing how far that is."""

from typing import NamedTuple

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from oddwell.jobs import queue
from oddwell.jobs.broker import wake_workers
from oddwell.ledger.database import Ledger
from oddwell.ledger.lookup import find_assay, read_rows, read_value
from oddwell.ledger.review_tables import Grouping
from oddwell.ledger.tables import Job, Run
from oddwell.terms import JobKind, JobState, Purpose, RunState


class Outlook(NamedTuple):
    """What a queue waits for. It changes whenever a run or a grouping ends."""

    running: list[str]  # the screening runs, by name
    is_grouping: bool
    failure: str | None
    revision: int | None


def outlook(ledger: Ledger, assay_id: int) -> Outlook:
    """Read in the order in which work moves, so that none is missed between two steps."""
    running = select(Run.name).filter_by(
        assay_id=assay_id, purpose=Purpose.SCREENING, state=RunState.RUNNING
    )
    return Outlook(
        [run.name for run in read_rows(ledger, running.order_by(Run.id))],
        *grouping_state(ledger, assay_id),
        read_value(ledger, select(Grouping.revision).filter_by(assay_id=assay_id)),
    )


def regroup(ledger: Ledger, assay_name: str) -> None:
    """Ask a worker to group afresh what is still unlabelled."""
    with ledger.write() as session:
        request_grouping(session, find_assay(session, assay_name).id)
    wake_workers(ledger)


def grouping_state(ledger: Ledger, assay_id: int) -> tuple[bool, str | None]:
    """Whether a grouping waits or runs and, if the last one failed, the cause."""
    # By state first, which is indexed: a large screen leaves many finished jobs behind.
    query = select(Job.state, Job.note).where(Job.state.in_((*queue.OPEN, JobState.FAILED)))
    query = query.filter_by(assay_id=assay_id, kind=JobKind.GROUP).order_by(Job.id.desc())
    for state, note in read_rows(ledger, query.limit(1)):
        return (False, str(note)) if state == JobState.FAILED else (True, None)
    return False, None


def request_grouping(session: Session, assay_id: int, run_id: int | None = None) -> None:
    """Queue a regrouping of the assay's review queue, in place of any that still waits.

    That of a run may only add to the queue, so it leaves one that would start afresh.
    """
    waiting = delete(Job).filter_by(state=JobState.QUEUED, kind=JobKind.GROUP, assay_id=assay_id)
    session.execute(waiting.where(Job.run_id.is_not(None)) if run_id else waiting)
    queue.enqueue(session, JobKind.GROUP, [{}], assay_id=assay_id, run_id=run_id)


def request_after_run(session: Session, run: Run) -> None:
    if run.purpose == Purpose.SCREENING:
        request_grouping(session, run.assay_id, run.id)
