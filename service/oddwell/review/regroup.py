"""Asking a worker to group the review queue."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from oddwell.jobs import queue
from oddwell.jobs.broker import wake_workers
from oddwell.ledger.database import Ledger
from oddwell.ledger.lookup import find_assay, read_rows
from oddwell.ledger.tables import Job, Run
from oddwell.terms import JobKind, JobState, Purpose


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
    """Queue a regrouping of the assay's review queue, in place of any that still waits."""
    waiting = delete(Job).filter_by(state=JobState.QUEUED, kind=JobKind.GROUP, assay_id=assay_id)
    session.execute(waiting)
    queue.enqueue(session, JobKind.GROUP, [{}], assay_id=assay_id, run_id=run_id)


def request_after_run(session: Session, run: Run) -> None:
    if run.purpose == Purpose.SCREENING:
        request_grouping(session, run.assay_id, run.id)
