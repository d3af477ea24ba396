"""Local worker processes, the embedded stand-in for Celery. Run as a module, this is one."""

import os
import sys
import threading
import time

import psutil

from oddwell.features.device import wants_tensorflow
from oddwell.garbage import collect_seldom
from oddwell.job_kinds import import_stages
from oddwell.jobs import heartbeats, queue
from oddwell.jobs.machine import worker_environment
from oddwell.jobs.supervisor import Child, die_with_supervisor
from oddwell.jobs.worker import RECYCLE_BYTES, Worker, await_ledger, start_logging
from oddwell.settings import Settings

POLL_SECONDS = 0.03  # a look at the queue takes a hundredth of that


def local_workers(count: int, run_id: int | None = None) -> list[Child]:
    """Children for a `Supervisor`. With `run_id`, they take only that run's jobs."""
    scope = [] if run_id is None else [str(run_id)]
    return [Child(__name__, scope, worker_environment()) for _ in range(count)]


def _work(run_id: int | None) -> None:
    orphaned, ledger = threading.Event(), None

    def hand_back() -> None:
        """Release the job in hand, so that `resume` need not wait for its lease."""
        orphaned.set()
        if ledger:
            with ledger.write() as session:
                heartbeats.forget(session, heartbeats.process_name())
                queue.release(session, heartbeats.process_name(), crashed=False)

    collect_seldom()
    start_logging()
    die_with_supervisor(hand_back)
    ledger = await_ledger(Settings.from_environment())
    worker = Worker(ledger, run_id)
    worker.start_heartbeat()
    while True:
        if orphaned.is_set() or not worker.take_job():
            if run_id is None:
                import_stages()
            time.sleep(POLL_SECONDS)
        elif psutil.Process().memory_info().rss > RECYCLE_BYTES and not wants_tensorflow():
            os._exit(0)


if __name__ == "__main__":
    _work(int(sys.argv[1]) if sys.argv[1:] else None)
