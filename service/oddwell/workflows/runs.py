"""Cancelling, resuming, retrying and rescoring a run."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from oddwell.errors import ConflictError
from oddwell.ledger.database import Ledger
from oddwell.ledger.lookup import find_run, find_version, lock_run
from oddwell.ledger.tables import Assay, Decision, Image, Run, WellDecision
from oddwell.workflows import stages
from oddwell.workflows.broker import wake_workers


def cancel(ledger: Ledger, name: str) -> None:
    """Stop a run. What is decided stays, and the run can be resumed."""
    with changing(ledger, name) as (session, run):
        if run.state == "finished":
            raise ConflictError(f"Run {name!r} has already finished.")
        stages.stop(session, run, "cancelled")


def resume(ledger: Ledger, name: str) -> None:
    """Carry on with a cancelled or failed run. Any other is left as it is."""
    with changing(ledger, name) as (session, run):
        if run.state in ("cancelled", "failed"):
            stages.start(session, run)


def retry_errors(ledger: Ledger, name: str) -> int:
    """Read a run's unreadable images again, and say how many there are."""
    with changing(ledger, name) as (session, run):
        _require_stopped(run)
        broken = (Image.run_id == run.id) & Image.problem.is_not(None) & ~Image.incomplete
        _forget_errors(session, run, broken)
        retried = update(Image).where(broken).values(problem=None).returning(Image.id)
        count = len(session.scalars(retried).all())
        if count:
            stages.start(session, run)
        return count


def rescore(ledger: Ledger, name: str, version: int | None = None) -> None:
    """Decide a run again from its stored features, by default with the assay's active version.

    Earlier decisions stay. Exports and the dashboard show the version that was asked for last.
    """
    with changing(ledger, name) as (session, run):
        _require_stopped(run)
        if run.purpose != "screening":
            raise ConflictError(f"Run {name!r} holds training images, which are not scored.")
        assay = session.get_one(Assay, run.assay_id)
        if version is not None:
            run.version_id = find_version(session, assay.id, version).id
        elif assay.active_version_id is not None:
            run.version_id = assay.active_version_id
        else:
            raise ConflictError(f"Assay {assay.name!r} has no model yet. Label images and refit.")
        # This version may have seen the run before some of its files were mended.
        _forget_errors(session, run, (Image.run_id == run.id) & Image.problem.is_(None))
        stages.start(session, run)


@contextmanager
def changing(ledger: Ledger, name: str) -> Iterator[tuple[Session, Run]]:
    """A transaction that holds a run, after which workers hear of any new jobs."""
    with ledger.write() as session:
        yield session, lock_run(session, find_run(session, name).id)
    wake_workers(ledger)


def _forget_errors(session: Session, run: Run, images: ColumnElement[bool]) -> None:
    """Have the run's version decide again on those of the images that failed, and their wells."""
    is_error = (Decision.run_id == run.id) & (Decision.version_id == run.version_id)
    is_error &= Decision.outcome == "error"
    erred = select(Decision.image_id).where(is_error).correlate(None)
    failed = select(Image.id).where(images, Image.id.in_(erred))
    wells = WellDecision.well_id.in_(failed.with_only_columns(Image.well_id))
    session.execute(delete(WellDecision).where(WellDecision.version_id == run.version_id, wells))
    session.execute(delete(Decision).where(is_error, Decision.image_id.in_(failed)))


def _require_stopped(run: Run) -> None:
    if run.state == "running":
        raise ConflictError(f"Run {run.name!r} is not finished. Wait for it, or cancel it first.")
