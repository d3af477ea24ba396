"""The job queue. Every change of state is one UPDATE, guarded by the state that it expects."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, case, func, select, true, update
from sqlalchemy.orm import Session

from oddwell.ledger.columns import DatabaseClock
from oddwell.ledger.database import insert_rows
from oddwell.ledger.tables import Job

OPEN = ("queued", "running", "delayed")
NO_RUN = 0  # stands for the jobs that belong to no run, such as refits
LONGEST_DELAY_SECONDS = 30


class LeaseLostError(Exception):
    """The job was cancelled, or given to another worker. Its results must be thrown away."""


@dataclass(frozen=True)
class Claim:
    """One attempt at a job."""

    id: int
    attempt: int
    strikes: int
    kind: str
    assay_id: int
    run_id: int | None
    payload: dict[str, Any]

    @property
    def is_held(self) -> ColumnElement[bool]:
        return (Job.id == self.id) & (Job.attempt == self.attempt) & (Job.state == "running")


def of_run(run_id: int | None) -> ColumnElement[bool]:
    """The jobs of a run, of NO_RUN, or with None all jobs."""
    if run_id is None:
        return true()
    return Job.run_id.is_(None) if run_id == NO_RUN else Job.run_id == run_id


def enqueue(
    session: Session,
    kind: str,
    payloads: Iterable[dict[str, Any]],
    *,
    assay_id: int,
    run_id: int | None = None,
) -> None:
    """Add jobs that take turns with those already waiting, so no run queues behind another."""
    first = session.scalar(select(func.min(Job.turn)).where(Job.state == "queued")) or 0
    shared = {"kind": kind, "assay_id": assay_id, "run_id": run_id, "state": "queued"}
    rows = (
        shared | {"turn": turn, "payload": payload, "images": len(payload.get("images", ()))}
        for turn, payload in enumerate(payloads, first)
    )
    insert_rows(session, Job, rows)


def claim(
    session: Session, worker: str, lease_seconds: float, run_id: int | None = None
) -> Claim | None:
    """Take the job whose turn it is, if there is one."""
    next_job = session.scalar(
        select(Job.id)
        .where(Job.state == "queued", of_run(run_id))
        .order_by(Job.turn, Job.id)
        .limit(1)
        .with_for_update(skip_locked=True)
    )
    if next_job is None:
        return None
    row = session.execute(
        update(Job)
        .where(Job.id == next_job)
        .values(
            state="running",
            worker=worker,
            attempt=Job.attempt + 1,
            started=DatabaseClock(),
            until=DatabaseClock() + lease_seconds,
        )
        .returning(
            Job.id, Job.attempt, Job.strikes, Job.kind, Job.assay_id, Job.run_id, Job.payload
        )
    ).one()
    return Claim(*row)


def renew(session: Session, job: Claim, lease_seconds: float) -> None:
    session.execute(update(Job).where(job.is_held).values(until=DatabaseClock() + lease_seconds))


def finish(session: Session, job: Claim) -> None:
    """Call this in the transaction that writes the job's results: both commit, or neither."""
    _settle(session, job, state="done", note=None, until=DatabaseClock())


def delay(session: Session, job: Claim, note: str, rest: dict[str, Any] | None = None) -> None:
    """Try again later, and less often the longer it goes on. `rest` is what remains to do."""
    pause = min(2 ** min(job.attempt - 1, 10), LONGEST_DELAY_SECONDS)
    until = DatabaseClock() + pause
    _settle(session, job, state="delayed", note=note, until=until, payload=rest or job.payload)


def fail(session: Session, job: Claim, note: str) -> None:
    _settle(session, job, state="failed", note=note, until=DatabaseClock())


def cancel_run(session: Session, run_id: int) -> None:
    session.execute(
        update(Job).where(Job.run_id == run_id, Job.state.in_(OPEN)).values(state="cancelled")
    )


def release(session: Session, worker: str, *, crashed: bool) -> bool:
    """Requeue the job of a worker that is gone, without waiting for its lease. Had it one?"""
    released = session.scalars(
        update(Job)
        .where(Job.state == "running", Job.worker == worker)
        .values(state="queued", strikes=Job.strikes + int(crashed))
        .returning(Job.id)
    )
    return bool(released.all())


def requeue_overdue(session: Session) -> None:
    """Requeue jobs whose delay is over, and those whose worker has stopped renewing its lease."""
    overdue = (
        select(Job.id)
        .where(Job.state.in_(("running", "delayed")), Job.until < DatabaseClock())
        .with_for_update(skip_locked=True)  # a frozen worker's lock must not stop the sweep
    )
    strikes = Job.strikes + case((Job.state == "running", 1), else_=0)
    session.execute(update(Job).where(Job.id.in_(overdue)).values(state="queued", strikes=strikes))


def any_open(session: Session, run_id: int | None) -> bool:
    query = select(Job.id).where(of_run(run_id), Job.state.in_(OPEN))
    return session.scalar(query.limit(1)) is not None


def count_queued(session: Session, at_most: int, run_id: int | None = None) -> int:
    queued = select(Job.id).where(Job.state == "queued", of_run(run_id))
    return session.scalar(select(func.count()).select_from(queued.limit(at_most).subquery())) or 0


def _settle(session: Session, job: Claim, **values: Any) -> None:
    if session.scalar(update(Job).where(job.is_held).values(values).returning(Job.id)) is None:
        raise LeaseLostError
