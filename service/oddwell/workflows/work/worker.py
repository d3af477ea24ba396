"""Taking a job and seeing it to an end, in the same way under Celery and on its own."""

import logging
import os
import threading
import time
from contextlib import suppress
from pkgutil import resolve_name

from sqlalchemy import select, update

from oddwell.errors import OddwellError
from oddwell.ledger import jobs, processes
from oddwell.ledger.database import OUTAGES, Ledger, describe
from oddwell.ledger.jobs import Claim, LeaseLostError
from oddwell.ledger.lookup import lock_run
from oddwell.ledger.tables import Refit, Run
from oddwell.workflows import stages

# Imported when first needed: a worker that only screens stays small.
HANDLERS = {
    "network": "network:prepare_network",
    "controls": "screen:screen_images",
    "screen": "screen:screen_images",
    "plates": "plates:decide_plate",
    "fit": "fit:fit_version",
    "group": "group:group_for_review",
}
MOST_STRIKES = 6  # past this, the fault is not in any one image
RECYCLE_BYTES = 600 * 2**20  # a worker that a fit has left this large is replaced
MOST_THREADS = 500  # and so is one with this many, left waiting on a dead share
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",  # or glibc keeps a frame's worth of freed memory for each thread
}
LOG_FORMAT = "%(asctime)s %(levelname)s [%(process)d] %(message)s"

log = logging.getLogger(__name__)


def start_logging() -> None:
    logging.basicConfig(format=LOG_FORMAT)
    logging.getLogger("oddwell").setLevel(logging.INFO)


class Worker:
    """One to a process. With `run_id`, it takes only that run's jobs."""

    def __init__(self, ledger: Ledger, run_id: int | None = None) -> None:
        self.ledger = ledger
        self.run_id = run_id
        self._lease = ledger.settings.lease_seconds
        self._job: Claim | None = None

    def start_heartbeat(self) -> None:
        """From now until the process ends, show that it lives and renew its leases."""
        # A restarted container reuses its names, and this process must not answer for old jobs.
        with suppress(*OUTAGES), self.ledger.write() as session:
            jobs.release(session, processes.process_name(), crashed=True)
        threading.Thread(target=self._show_life, daemon=True).start()

    def take_job(self) -> bool:
        """Do the job whose turn it is. False if there is none, or the database is away."""
        try:
            with self.ledger.read() as session:  # idle workers must not queue for SQLite's lock
                if not jobs.count_queued(session, 1, self.run_id):
                    return False
            with self.ledger.write() as session:
                job = jobs.claim(session, processes.process_name(), self._lease, self.run_id)
                if job is None:
                    return False
                run_name = session.scalar(select(Run.name).where(Run.id == job.run_id))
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
        began, self._job = time.monotonic(), job
        try:
            if job.strikes >= MOST_STRIKES:
                raise OddwellError(
                    f"Workers died {job.strikes} times in a row. Check their memory."
                )
            resolve_name(f"{__package__}.{HANDLERS[job.kind]}")(self.ledger, job)
            log.info("%s: ended in %.2f s", name, time.monotonic() - began)
        except LeaseLostError:
            log.info("%s: cancelled or taken over, so its results are dropped", name)
        except (*OUTAGES, OSError, MemoryError) as error:
            log.warning("%s: delayed. %s", name, describe(error))
            self._give_up(job, describe(error), for_now=True)
        except Exception as error:
            expected = isinstance(error, OddwellError)
            log.error("%s: failed. %s", name, describe(error), exc_info=not expected)
            cause = "" if expected else f"Unexpected {type(error).__name__}: "
            self._give_up(job, cause + describe(error), for_now=False)
        finally:
            self._job = None

    def _give_up(self, job: Claim, note: str, *, for_now: bool) -> None:
        """Outlast any outage to record this: a lease left to expire would count as a crash."""
        while True:
            try:
                with self.ledger.write() as session:
                    if for_now:
                        return jobs.delay(session, job, note)
                    run = lock_run(session, job.run_id) if job.run_id else None
                    jobs.fail(session, job, note)
                    if run and run.state == "running":
                        stages.stop(session, run, "failed", note)
                    if refit_id := job.payload.get("refit"):
                        failed = update(Refit).values(outcome="failed", reason=note)
                        session.execute(failed.where(Refit.id == refit_id))
                return None
            except LeaseLostError:
                return None
            except OUTAGES:
                time.sleep(0.5)

    def _show_life(self) -> None:
        while True:
            try:
                with self.ledger.write() as session:
                    processes.report_alive(session, "worker", self._lease, self.run_id)
                    if job := self._job:
                        jobs.renew(session, job.is_held, self._lease)
            except OUTAGES as error:
                log.warning("No heartbeat. %s", describe(error))
            time.sleep(self._lease / 4)
