"""The sweep that keeps work moving after a crash or an outage."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select

from oddwell.errors import OddwellError
from oddwell.job_kinds import KINDS, call
from oddwell.jobs import heartbeats, queue, stages
from oddwell.jobs.broker import wake_workers
from oddwell.ledger.database import OUTAGES, Ledger, describe
from oddwell.ledger.tables import Run
from oddwell.settings import Settings
from oddwell.terms import RunState, Service

log = logging.getLogger(__name__)


def upkeep_interval(settings: Settings) -> float:
    return min(settings.lease_seconds / 3, 3)


def keep_up(ledger: Ledger, *, scheduling: bool = False) -> None:
    """One sweep. It runs beside the queue, never on it, and any number may run at once."""
    lease = ledger.settings.lease_seconds
    with _survived():
        with ledger.write() as session:
            queue.requeue_overdue(session, lease)
            heartbeats.forget_dead(session)
            if scheduling:
                heartbeats.report_alive(session, Service.SCHEDULER, max(lease, 15))
            running = session.scalars(select(Run.id).where(Run.state == RunState.RUNNING)).all()
        for run_id in running:  # a worker may have died between its last job and the next stage
            with _survived():
                stages.advance(ledger, run_id)
        for kind in KINDS.values() if scheduling else ():
            with _survived():
                call(kind.when_due, ledger)
        wake_workers(ledger)


@contextmanager
def _survived() -> Iterator[None]:
    """Log any error and carry on, since recovery from crashes depends on the sweep."""
    try:
        yield
    except Exception as error:
        expected = isinstance(error, (*OUTAGES, OddwellError))
        log.warning("Upkeep will try again. %s", describe(error), exc_info=not expected)
