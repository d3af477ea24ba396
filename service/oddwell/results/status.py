"""How a run is getting on, and why if it is not."""

import shutil
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from oddwell.errors import OddwellError
from oddwell.job_kinds import KINDS
from oddwell.jobs import heartbeats, queue
from oddwell.jobs.broker import broker_answers
from oddwell.ledger.columns import DatabaseClock
from oddwell.ledger.database import Ledger
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import Image, Job
from oddwell.results import calls
from oddwell.results.assays import view_of
from oddwell.results.runs import RunView, run_view
from oddwell.terms import JobKind, JobState, Outcome, RunState, Service
from oddwell.wording import counted

RATE_WINDOW_JOBS = 50
FULL_DISK_BYTES = 2**20  # free space too small for a job's features


@dataclass(frozen=True)
class RunStatus:
    name: str
    assay: str
    purpose: str
    state: str  # a RunState
    activity: str | None
    model_version: int | None
    images: int
    done: int
    outcomes: dict[str, int]  # images by outcome; "unscored" where there is no model
    phenotypes: dict[str, int]  # the known images by phenotype
    images_per_second: float | None
    seconds_left: float | None
    workers: int
    needs_broker: bool
    hold_up: str | None  # why nothing is moving
    notes: list[str]  # what was noticed at submission
    created_at: datetime
    finished_at: datetime | None

    @property
    def progress(self) -> str:
        return f"{self.done:,} of {counted(self.images, 'image')}"

    @property
    def calls(self) -> dict[str, int]:
        """Images by phenotype, and then by each outcome other than known."""
        return self.phenotypes | {o: n for o, n in self.outcomes.items() if o != Outcome.KNOWN}

    def require_finished(self) -> Self:
        if self.state != RunState.FINISHED:
            ended = "was cancelled" if self.state == RunState.CANCELLED else self.state
            raise OddwellError(f"Run {self.name!r} {ended}. {self.hold_up or ''}".strip())
        return self


def run_status(ledger: Ledger, name: str) -> RunStatus:
    return status_of(run_view(ledger, name))


def status_of(run: RunView) -> RunStatus:
    ledger = run.ledger
    tally = calls.overall(run) if run.version else _read_so_far(run)
    phenotypes = {call: tally[call] for call in sorted(tally) if call in run.assay.positions}
    outcomes = Counter[str]()
    for call, images in tally.items():
        outcomes[Outcome.KNOWN.value if call in phenotypes else call] += images
    running = run.state == RunState.RUNNING
    rate = _recent_rate(run) if run.stage == JobKind.SCREEN and running else None
    with ledger.read() as session:
        workers = heartbeats.count_alive(session, Service.WORKER, run.id)
        hold_up = _hold_up(ledger, session, run, workers) if running else run.failure
    return view_of(
        RunStatus,
        run,
        assay=run.assay.name,
        activity=KINDS[run.stage].activity if running and run.stage else None,
        model_version=run.version.number if run.version else None,
        done=tally.total(),
        outcomes=dict(outcomes),
        phenotypes=phenotypes,
        images_per_second=rate,
        seconds_left=(run.images - tally.total()) / rate if rate else None,
        workers=workers,
        needs_broker=bool(ledger.settings.broker_url),
        hold_up=hold_up,
    )


def _read_so_far(run: RunView) -> Counter[str]:
    """A run without a model has no decisions to count."""
    query = select(func.count(Image.features_id), func.count(Image.problem))
    [(read, unreadable)] = read_rows(run.ledger, query.where(Image.run_id == run.id))
    return +Counter({Outcome.UNSCORED.value: read, Outcome.ERROR.value: unreadable})


def _recent_rate(run: RunView) -> float | None:
    recent = (
        select(Job.images, Job.started)
        .where(Job.run_id == run.id, Job.state == JobState.DONE, Job.kind == JobKind.SCREEN)
        .order_by(Job.turn.desc())
        .limit(RATE_WINDOW_JOBS)
        .subquery()
    )
    elapsed = DatabaseClock() - func.min(recent.c.started)
    [(images, seconds)] = read_rows(run.ledger, select(func.sum(recent.c.images), elapsed))
    return float(images) / seconds if images and seconds > 0 else None


def _hold_up(ledger: Ledger, session: Session, run: RunView, workers: int) -> str | None:
    if ledger.engine.name == "sqlite":  # on a full disk, workers can record nothing themselves
        folder = Path(str(ledger.engine.url.database)).parent
        if shutil.disk_usage(folder).free < FULL_DISK_BYTES:
            return f"The disk that holds {folder} is full. The run goes on when there is room."
    unfinished = select(Job.state, Job.worker, Job.note, Job.crashes).where(Job.run_id == run.id)
    # A job keeps its note while it is tried again, and that can take long on a dead share.
    troubled = Job.note.is_not(None) | (Job.crashes > 0) | (Job.state == JobState.SILENT)
    begun = unfinished.where(Job.state.in_((JobState.DELAYED, *queue.HELD)))
    job = session.execute(begun.where(troubled).limit(1)).first()
    if not workers and not _has_live_lease(session, run):
        if ledger.settings.broker_url:
            return "No worker is alive. Start one with `oddwell worker`."
        return "No worker is alive. Start `oddwell up`, or finish the run with `oddwell resume`."
    is_waiting = queue.count_queued(session, 1, run.id)
    if is_waiting and not broker_answers(ledger):
        return "The broker does not answer. The run goes on when Redis is back."
    if is_waiting and queue.is_stalled(session, workers, ledger.settings.lease_seconds):
        return "Jobs are waiting, and idle workers are not taking them."
    if job and job.state == JobState.SILENT:
        return f"Worker {job.worker} has gone silent. Its job will be given to another."
    if job and job.note:
        return f"Delayed, and trying again. {job.note}"
    if job:
        return "A job crashed or hung its worker, and is being tried again."
    others = select(Job.kind).where(
        Job.state == JobState.RUNNING,
        Job.run_id.is_distinct_from(run.id),
        Job.started < DatabaseClock() - ledger.settings.lease_seconds,
    )
    if not _has_live_lease(session, run) and len(kinds := session.scalars(others).all()) >= workers:
        return f"Every worker is busy with a long job ({', '.join(sorted(set(kinds)))})."
    return None


def _has_live_lease(session: Session, run: RunView) -> bool:
    """Whether a worker holds one of the run's jobs on a lease that has not run out."""
    held = select(Job.id).where(
        Job.run_id == run.id, Job.state == JobState.RUNNING, Job.until >= DatabaseClock()
    )
    return session.scalar(held.limit(1)) is not None
