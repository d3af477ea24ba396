"""The sweep that keeps work moving after a crash or an outage."""

import logging

from sqlalchemy import select

from oddwell.ledger import jobs, processes
from oddwell.ledger.database import OUTAGES, Ledger, describe
from oddwell.ledger.tables import Run
from oddwell.settings import Settings
from oddwell.workflows import stages
from oddwell.workflows.broker import wake_workers
from oddwell.workflows.refit import request_due_refits

log = logging.getLogger(__name__)


def upkeep_interval(settings: Settings) -> float:
    return min(settings.lease_seconds / 3, 3)


def keep_up(ledger: Ledger, *, scheduling: bool = False) -> None:
    """One sweep. It runs beside the queue, never on it, and any number may run at once."""
    try:
        with ledger.write() as session:
            jobs.requeue_overdue(session)
            processes.forget_dead(session)
            if scheduling:
                processes.report_alive(session, "scheduler", max(ledger.settings.lease_seconds, 15))
            running = session.scalars(select(Run.id).where(Run.state == "running")).all()
        for run_id in running:  # a worker may have died between its last job and the next stage
            stages.advance(ledger, run_id)
        if scheduling:
            request_due_refits(ledger)
        wake_workers(ledger)
    except OUTAGES as error:
        log.warning("%s Upkeep will try again.", describe(error))
