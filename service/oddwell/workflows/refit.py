"""Asking for a refit, by hand or by the schedule. A worker does it."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.ledger import jobs
from oddwell.ledger.columns import utc_now
from oddwell.ledger.database import Ledger, upsert
from oddwell.ledger.lookup import find_assay, list_assays
from oddwell.ledger.tables import Refit
from oddwell.workflows.broker import wake_workers
from oddwell.workflows.schedule import last_due


def request_refit(ledger: Ledger, assay_name: str, author: str) -> int:
    """Queue a refit and give its id. With no model yet, this trains the first."""
    with ledger.write() as session:
        refit = Refit(assay_id=find_assay(session, assay_name).id, author=author)
        session.add(refit)
        session.flush()
        _enqueue(session, refit.assay_id, refit.id)
    wake_workers(ledger)
    return refit.id


def request_due_refits(ledger: Ledger, now: datetime | None = None) -> None:
    """Queue each refit that is owed. Any number of schedulers may call this, however often."""
    now = now or utc_now()
    with ledger.read() as session:
        # Nobody wants a first model made from half-finished labels while they sleep.
        trained = [assay for assay in list_assays(session) if assay.active_version_id]
        owed = [
            (assay.id, due)
            for assay in trained
            if (due := last_due(assay, now))
            and not session.scalar(select(Refit.id).filter_by(assay_id=assay.id, due_at=due))
        ]
    for assay_id, due in owed:
        with ledger.write() as session:
            insert = upsert(session, Refit).values(assay_id=assay_id, due_at=due, author="schedule")
            if refit_id := session.scalar(insert.on_conflict_do_nothing().returning(Refit.id)):
                _enqueue(session, assay_id, refit_id)


def list_refits(session: Session, assay_id: int, limit: int = 30) -> list[Refit]:
    """Newest first."""
    query = select(Refit).where(Refit.assay_id == assay_id).order_by(Refit.id.desc())
    return list(session.scalars(query.limit(limit)))


def _enqueue(session: Session, assay_id: int, refit_id: int) -> None:
    jobs.enqueue(session, "fit", [{"refit": refit_id}], assay_id=assay_id)
