"""Local worker processes, the embedded stand-in for Celery. Run as a module, this is one."""

import logging
import os
import sys
import threading
import time

import psutil

from oddwell.features.device import wants_tensorflow
from oddwell.jobs import heartbeats, queue
from oddwell.jobs.supervisor import Child, die_with_supervisor
from oddwell.jobs.worker import RECYCLE_BYTES, WORKER_ENVIRONMENT, Worker, start_logging
from oddwell.ledger.database import OUTAGES, Ledger, describe


def default_workers() -> int:
    """One for each core that this process may really use, memory allowing, or one to feed a GPU."""
    from joblib import cpu_count

    room = max(1, psutil.virtual_memory().total // RECYCLE_BYTES - 2)
    return 1 if wants_tensorflow() else min(cpu_count(), room)


def local_workers(count: int, run_id: int | None = None) -> list[Child]:
    """Children for a `Supervisor`. With `run_id`, they take only that run's jobs."""
    scope = [] if run_id is None else [str(run_id)]
    return [Child(__name__, scope, WORKER_ENVIRONMENT) for _ in range(count)]


def _work(run_id: int | None) -> None:
    orphaned, ledger = threading.Event(), None

    def hand_back() -> None:
        """Release the job in hand, so that `resume` need not wait for its lease."""
        orphaned.set()
        if ledger:
            with ledger.write() as session:
                heartbeats.forget(session, heartbeats.process_name())
                queue.release(session, heartbeats.process_name(), crashed=False)

    start_logging()
    die_with_supervisor(hand_back)
    while ledger is None:
        try:
            ledger = Ledger()
        except OUTAGES as error:
            logging.warning("%s", describe(error))
            time.sleep(1)
    worker = Worker(ledger, run_id)
    worker.start_heartbeat()
    while True:
        if orphaned.is_set() or not worker.take_job():
            time.sleep(0.25 if run_id is None else 0.05)
        elif psutil.Process().memory_info().rss > RECYCLE_BYTES and not wants_tensorflow():
            os._exit(0)


if __name__ == "__main__":
    _work(int(sys.argv[1]) if sys.argv[1:] else None)
