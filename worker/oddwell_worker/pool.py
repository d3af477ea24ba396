"""The main process of a Celery worker."""

import logging
import os
import signal
import threading

import billiard
from celery import bootsteps
from celery.worker import WorkController, state

from oddwell.features.device import wants_tensorflow
from oddwell.ledger.database import Ledger
from oddwell.workflows.broker import celery_app
from oddwell.workflows.supervisor import Supervisor
from oddwell.workflows.work.worker import RECYCLE_BYTES, WORKER_ENVIRONMENT


def run_pool(ledger: Ledger, broker_url: str, processes: int) -> None:
    os.environ.update(
        ledger.settings.to_environment() | WORKER_ENVIRONMENT
    )  # for the pool to inherit
    app = celery_app(broker_url)
    app.conf.update(
        imports=["oddwell_worker.tasks"],
        worker_pool_start_method="spawn",  # TensorFlow and threads do not survive a fork
        worker_prefetch_multiplier=1,
        worker_proc_alive_timeout=300,  # the default kills every replacement on a loaded machine
        worker_max_memory_per_child=None if wants_tensorflow() else RECYCLE_BYTES // 1024,
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    logging.getLogger("celery.worker.request").addFilter(_is_news)
    app.steps["worker"].add(Supervision)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, _stop_now)
    worker = app.WorkController(
        concurrency=processes,
        ledger=ledger,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    if worker.exitcode:
        raise SystemExit(worker.exitcode)


def _is_news(record: logging.LogRecord) -> bool:
    """The supervisor reports a death with its job. Celery would add a number of its own."""
    return "WorkerLostError" not in record.getMessage()


def _stop_now(*_: object) -> None:
    """Celery would wait for the jobs in hand, and a fit outlasts any container's grace period."""
    state.should_terminate = os.EX_OK
    billiard.get_logger().disabled = True  # it would report the pool's end as a crash


class Supervision(bootsteps.StartStopStep):
    """Gives the pool the care that local workers get. Celery replaces the processes that die."""

    requires = ("celery.worker.components:Pool",)

    def __init__(self, worker: WorkController, ledger: Ledger, **_: object) -> None:
        self._supervisor = Supervisor(ledger)
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, args=[worker], daemon=True)

    def start(self, worker: WorkController) -> None:
        self._watcher.start()

    def stop(self, worker: WorkController) -> None:
        self._stopping.set()
        if self._watcher.is_alive():
            self._watcher.join()

    terminate = stop

    def _watch(self, worker: WorkController) -> None:
        while not self._stopping.is_set():
            self._stopping.wait(0.1)
            pool = set(worker.pool.info["processes"])
            for pid in pool - self._supervisor.pids:
                self._supervisor.adopt(pid)
            for pid in self._supervisor.pids - pool:
                self._supervisor.bury(pid, crashed=state.should_terminate is None)
            self._supervisor.kill_frozen()
        self._supervisor.stop()
