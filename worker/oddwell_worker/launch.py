"""Running a worker or a scheduler until it is told to stop."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from oddwell.jobs.local import default_workers, local_workers
from oddwell.jobs.supervisor import Supervisor, until_stopped
from oddwell.jobs.sweep import keep_up, upkeep_interval
from oddwell.jobs.worker import start_logging
from oddwell.ledger.database import Ledger
from oddwell.settings import Settings

log = logging.getLogger("oddwell.worker")


def run_worker(settings: Settings, concurrency: int | None = None) -> None:
    """Do jobs in `concurrency` processes. It sweeps too, so recovery needs no scheduler."""
    with _service(settings) as ledger:
        count = concurrency or default_workers()
        log.info("Starting workers: %d", count)
        if settings.broker_url:
            from oddwell_worker.pool import run_pool

            threading.Thread(target=_sweep, args=[ledger], daemon=True).start()
            run_pool(ledger, settings.broker_url, count)
        else:
            with Supervisor(ledger, local_workers(count)):
                _sweep(ledger)


def run_scheduler(settings: Settings) -> None:
    """Queue refits as they fall due, and sweep."""
    with _service(settings) as ledger:
        log.info("Starting the scheduler")
        if settings.broker_url:
            from oddwell_worker.beat import run_beat

            run_beat(ledger, settings.broker_url)
        else:
            _sweep(ledger, scheduling=True)


@contextmanager
def _service(settings: Settings) -> Iterator[Ledger]:
    start_logging()
    with until_stopped():
        yield Ledger(settings)
    log.info("Stopped")


def _sweep(ledger: Ledger, *, scheduling: bool = False) -> None:
    while True:
        keep_up(ledger, scheduling=scheduling)
        time.sleep(upkeep_interval(ledger.settings))
