"""Taking a job and seeing it to an end, in the same way under Celery and on its own."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import select
from sqlalchemy.exc import NoResultFound
from sqlalchemy.orm import Session

from oddwell.errors import OddwellError
from oddwell.job_kinds import KINDS, call
from oddwell.jobs import heartbeats, queue, stages
from oddwell.jobs.queue import Claim, LeaseLostError
from oddwell.ledger.database import OUTAGES, Ledger, describe
from oddwell.ledger.lookup import lock_run
from oddwell.ledger.tables import Run
from oddwell.settings import Settings
from oddwell.terminal import protect_terminal
from oddwell.terms import RunState, Service

MOST_CRASHES = 6  # past this, the fault is not in any one image
MOST_RETRIES = 3  # after the machine refused memory or a file
RECYCLE_BYTES = 600 * 2**20  # a worker that a fit has left this large is replaced
MOST_THREADS = 500  # and so is one with this many, left waiting on a dead share
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",  # or glibc keeps a frame's worth of freed memory for each thread
    # Or it hands each frame's memory back to the system, which clears it again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
}
LOG_FORMAT = "%(asctime)s %(levelname)s [%(process)d] %(message)s"

log = logging.getLogger(__name__)


def start_logging() -> None:
    protect_terminal()
    logging.basicConfig(format=LOG_FORMAT)
    logging.getLogger("oddwell").setLevel(logging.INFO)


def await_ledger(settings: Settings) -> Ledger:
    """Open the ledger as soon as its database answers. A service may start before it does."""
    told = None
    while True:
        try:
            return Ledger(settings)
        except OUTAGES as error:
            if (cause := describe(error)) != told:
                log.warning("Waiting for the database. %s", told := cause)
            time.sleep(1)


class Worker:
    """One to a process. With `run_id`, it takes only that run's jobs."""

    def __init__(self, ledger: Ledger, run_id: int | None = None) -> None:
        self.ledger = ledger
        self.run_id = run_id
        self._lease = ledger.settings.lease_seconds

    def start_heartbeat(self) -> None:
        """From now until the process ends, count as a live worker."""
        # A restarted container reuses its names, so release any job still held under this one.
        with suppress(*OUTAGES), self.ledger.write() as session:
            queue.release(session, heartbeats.process_name(), crashed=True)
        threading.Thread(target=self._show_life, daemon=True).start()

    def take_job(self) -> bool:
        """Do the job whose turn it is. False if there is none, or the database is away."""
        try:
            with self.ledger.read() as session:  # idle workers must not queue for SQLite's lock
                if not queue.count_queued(session, 1, self.run_id):
                    return False
            with self.ledger.write() as session:
                job = queue.claim(session, heartbeats.process_name(), self._lease, self.run_id)
                if job is None:
                    return False
                run_name = session.scalar(select(Run.name).where(Run.id == job.run_id))
            with self._leased(job):
                self._see_through(job, run_name)
            if job.run_id is not None:
                stages.advance(self.ledger, job.run_id)
        except OUTAGES as error:
            log.warning("%s", describe(error))
            return False
        if threading.active_count() > MOST_THREADS:
            os._exit(0)
        return True

    def _see_through(self, job: Claim, run_name: str | None) -> None:
        name = f"run={run_name or '-'} job={job.id} attempt={job.attempt} {job.kind}"
        log.info("%s: began", name)
        began = time.monotonic()
        try:
            if job.crashes >= MOST_CRASHES:
                raise OddwellError(
                    f"Workers died {job.crashes} times in a row. Check their memory."
                )
            call(KINDS[job.kind].work, self.ledger, job)
            log.info("%s: ended in %.2f s", name, time.monotonic() - began)
        except Exception as error:
            if isinstance(error, LeaseLostError) or self._has_lost(job):
                log.info("%s: cancelled or taken over, so its results are dropped", name)
                return
            note, retries = describe(error), job.payload.get("retries", 0)
            may_pass = isinstance(error, (OSError, MemoryError))
            if isinstance(error, OUTAGES) or (may_pass and retries < MOST_RETRIES):
                log.warning("%s: delayed. %s", name, note)
                self._record(queue.delay, job, note, job.payload | {"retries": retries + may_pass})
            else:
                expected = may_pass or isinstance(error, OddwellError)
                log.error("%s: failed. %s", name, note, exc_info=not expected)
                cause = "" if expected else f"Unexpected {type(error).__name__}: "
                self._record(_fail, job, cause + note)

    @contextmanager
    def _leased(self, job: Claim) -> Iterator[None]:
        """Renew the job's lease for as long as the block lasts."""
        ended = threading.Event()

        def renew() -> None:
            while not ended.wait(self._lease / 4):
                with suppress(*OUTAGES), self.ledger.write() as session:
                    queue.renew(session, job.is_held, self._lease)

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def _has_lost(self, job: Claim) -> bool:
        """A job may meet any error once its run is deleted."""
        with suppress(*OUTAGES), self.ledger.read() as session:
            return not queue.exists(session, job.is_held)
        return False

    def _record(self, change: Callable[..., None], *arguments: object) -> None:
        """Retry through any outage, since a lease left to expire would count as a crash."""
        with suppress(LeaseLostError, NoResultFound):  # the second, if its run was deleted
            while True:
                with suppress(*OUTAGES):
                    with self.ledger.write() as session:
                        change(session, *arguments)
                    return
                time.sleep(0.5)

    def _show_life(self) -> None:
        while True:
            try:
                with self.ledger.write() as session:
                    heartbeats.report_alive(session, Service.WORKER, self._lease, self.run_id)
            except OUTAGES as error:
                log.warning("No heartbeat. %s", describe(error))
            time.sleep(self._lease / 4)


def _fail(session: Session, job: Claim, note: str) -> None:
    run = lock_run(session, job.run_id) if job.run_id else None
    queue.fail(session, job, note)
    if run and run.state == RunState.RUNNING:
        stages.stop(session, run, RunState.FAILED, note)
    call(KINDS[job.kind].on_failure, session, job, note)
