"""How a run is getting on, and why if it is not."""

import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from oddwell.job_kinds import KINDS
from oddwell.jobs import heartbeats, queue
from oddwell.jobs.broker import broker_answers
from oddwell.ledger.columns import DatabaseClock
from oddwell.ledger.database import Ledger
from oddwell.ledger.labels import phenotype_names
from oddwell.ledger.lookup import find_run, version_or_none
from oddwell.ledger.tables import Assay, Decision, Image, Job, Run
from oddwell.results.runs import plates_of
from oddwell.terms import JobKind, JobState, Outcome, Purpose, RunState, Service

RUNS_LISTED = 20
RATE_WINDOW_JOBS = 50
FULL_DISK_BYTES = 2**20  # free space too small for a job's features


@dataclass(frozen=True)
class RunStatus:
    name: str
    assay: str
    purpose: str
    state: str  # running, finished, cancelled or failed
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


def run_status(ledger: Ledger, name: str) -> RunStatus:
    with ledger.read() as session:
        run = find_run(session, name)
        version = version_or_none(session, run.version_id)
        outcomes, phenotypes = _counts(session, run)
        done = sum(outcomes.values())
        running = run.state == RunState.RUNNING
        rate = _recent_rate(session, run) if run.stage == JobKind.SCREEN and running else None
        workers = heartbeats.count_alive(session, Service.WORKER, run.id)
        return RunStatus(
            name=run.name,
            assay=session.get_one(Assay, run.assay_id).name,
            purpose=run.purpose,
            state=run.state,
            activity=KINDS[run.stage].activity if running and run.stage else None,
            model_version=version.number if version else None,
            images=run.images,
            done=done,
            outcomes=outcomes,
            phenotypes=phenotypes,
            images_per_second=rate,
            seconds_left=(run.images - done) / rate if rate else None,
            workers=workers,
            needs_broker=bool(ledger.settings.broker_url),
            hold_up=_hold_up(ledger, session, run, workers) if running else run.failure,
            notes=run.notes,
            created_at=run.created_at,
            finished_at=run.finished_at,
        )


def list_runs(session: Session) -> list[Run]:
    """The latest, newest first."""
    query = select(Run).where(Run.purpose != Purpose.EVALUATION).order_by(Run.id.desc())
    return list(session.scalars(query.limit(RUNS_LISTED)))


def list_errors(session: Session, run_id: int, limit: int) -> list[tuple[str, str]]:
    """The file and the cause, for a run's first unreadable images."""
    query = select(Image.file, Image.problem).where(
        Image.run_id == run_id, Image.problem.is_not(None)
    )
    rows = session.execute(query.order_by(Image.id).limit(limit))
    return [(file, str(problem)) for file, problem in rows]


def plate_verdicts(session: Session, run: Run) -> dict[str, dict[str, Any]]:
    """By plate name, for the plates that have been judged."""
    return {name: plate.verdict for name, plate in plates_of(session, run).items() if plate.verdict}


def _counts(session: Session, run: Run) -> tuple[dict[str, int], dict[str, int]]:
    if run.version_id is None:
        read, broken = session.execute(
            select(func.count(Image.features_id), func.count(Image.problem)).where(
                Image.run_id == run.id
            )
        ).one()
        return {name: n for name, n in (("unscored", read), ("error", broken)) if n}, {}
    names = phenotype_names(session, run.assay_id)
    outcomes: dict[str, int] = {}
    phenotypes: dict[str, int] = {}
    # Grouping by plate as well follows the index, which spares a sort.
    rows = session.execute(
        select(Decision.outcome, Decision.nearest_id, func.count())
        .where(Decision.run_id == run.id, Decision.version_id == run.version_id)
        .group_by(Decision.plate_id, Decision.outcome, Decision.nearest_id)
    )
    for outcome, nearest_id, count in rows:
        outcomes[outcome] = outcomes.get(outcome, 0) + count
        if outcome == Outcome.KNOWN and nearest_id:
            phenotypes[names[nearest_id]] = phenotypes.get(names[nearest_id], 0) + count
    return outcomes, dict(sorted(phenotypes.items()))


def _recent_rate(session: Session, run: Run) -> float | None:
    recent = (
        select(Job.images, Job.started)
        .where(Job.run_id == run.id, Job.state == JobState.DONE, Job.kind == JobKind.SCREEN)
        .order_by(Job.turn.desc())
        .limit(RATE_WINDOW_JOBS)
        .subquery()
    )
    elapsed = DatabaseClock() - func.min(recent.c.started)
    images, seconds = session.execute(select(func.sum(recent.c.images), elapsed)).one()
    return float(images) / seconds if images and seconds > 0 else None


def _hold_up(ledger: Ledger, session: Session, run: Run, workers: int) -> str | None:
    if ledger.engine.name == "sqlite":  # on a full disk, workers can record nothing themselves
        folder = Path(str(ledger.engine.url.database)).parent
        if shutil.disk_usage(folder).free < FULL_DISK_BYTES:
            return f"The disk that holds {folder} is full. The run goes on when there is room."
    unfinished = select(Job.state, Job.worker, Job.note, Job.crashes).where(Job.run_id == run.id)
    # A job keeps its note while it is tried again, and that can take long on a dead share.
    troubled = Job.note.is_not(None) | (Job.crashes > 0) | (Job.state == JobState.SILENT)
    begun = unfinished.where(Job.state.in_((JobState.DELAYED, *queue.HELD)))
    job = session.execute(begun.where(troubled).limit(1)).first()
    if not workers and not _is_renewed(session, run):
        if ledger.settings.broker_url:
            return "No worker is alive. Start one with `oddwell worker`."
        return "No worker is alive. Start `oddwell up`, or finish the run with `oddwell resume`."
    if queue.count_queued(session, 1, run.id) and not broker_answers(ledger):
        return "The broker does not answer. The run goes on when Redis is back."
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
    if not _is_renewed(session, run) and len(kinds := session.scalars(others).all()) >= workers:
        return f"Every worker is busy with a long job ({', '.join(sorted(set(kinds)))})."
    return None


def _is_renewed(session: Session, run: Run) -> bool:
    """Whether a worker holds one of the run's jobs, and is answered for."""
    held = select(Job.id).where(
        Job.run_id == run.id, Job.state == JobState.RUNNING, Job.until >= DatabaseClock()
    )
    return session.scalar(held.limit(1)) is not None
