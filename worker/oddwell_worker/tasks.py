"""What each process of a Celery worker's pool does."""

from contextlib import suppress
from functools import cache

from celery import shared_task, signals

from oddwell.jobs.broker import TAKE_JOB, wake_workers
from oddwell.jobs.worker import Worker, start_logging
from oddwell.ledger.database import OUTAGES, Ledger


@shared_task(name=TAKE_JOB)
def take_job() -> None:
    with suppress(*OUTAGES):  # upkeep sends another message when the database is back
        worker = _worker()
        if worker.take_job():
            wake_workers(worker.ledger)


@signals.worker_process_init.connect
def show_life(**_: object) -> None:
    with suppress(*OUTAGES):  # the first message tries again
        _worker()


@signals.setup_logging.connect
def log_as_local_workers_do(**_: object) -> None:
    start_logging()


@cache
def _worker() -> Worker:
    worker = Worker(Ledger())
    worker.start_heartbeat()
    return worker
