"""Waiting for queued work, and doing it here when nobody else will."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from sqlalchemy.orm import Session

from oddwell.errors import OddwellError
from oddwell.ledger import jobs, processes
from oddwell.ledger.database import OUTAGES, Ledger
from oddwell.ledger.lookup import find_run
from oddwell.ledger.tables import Refit, Run
from oddwell.workflows.local import LocalWorkers, default_workers
from oddwell.workflows.stages import IMAGES_TO_READ
from oddwell.workflows.status import RunStatus, run_status
from oddwell.workflows.upkeep import keep_up, upkeep_interval

LARGEST_LOG_BYTES = 10 * 2**20


def wait_for_run(
    ledger: Ledger, name: str, on_progress: Callable[[RunStatus], None] | None = None
) -> RunStatus:
    """Return once the run has finished, failed or been cancelled."""
    with ledger.read() as session:
        run = find_run(session, name)

    def is_over(session: Session) -> bool:
        running = session.get_one(Run, run.id).state == "running"
        return not running and not jobs.any_open(session, run.id)

    def report() -> None:
        if on_progress:
            on_progress(run_status(ledger, name))

    _work_until(ledger, is_over, run.id, math.ceil(run.images / IMAGES_TO_READ), report)
    return run_status(ledger, name)


def wait_for_refit(ledger: Ledger, refit_id: int) -> Refit:
    def is_over(session: Session) -> bool:
        return session.get_one(Refit, refit_id).outcome != "queued"

    _work_until(ledger, is_over, jobs.NO_RUN, 1, lambda: None)
    with ledger.read() as session:
        return session.get_one(Refit, refit_id)


def _work_until(
    ledger: Ledger,
    is_over: Callable[[Session], bool],
    run_id: int,
    most_workers: int,
    report: Callable[[], None],
) -> None:
    settings, workers = ledger.settings, None
    log_file = settings.home / "workers.log"
    next_upkeep = next_report = 0.0
    with ExitStack() as stack:
        while True:
            with suppress(*OUTAGES):  # the run outlasts a restart of the database; so do we
                with ledger.read() as session:
                    if is_over(session):
                        return
                    served = settings.broker_url or processes.count_alive(session, "worker")
                if not served and workers is None:
                    settings.home.mkdir(parents=True, exist_ok=True)
                    overgrown = log_file.exists() and log_file.stat().st_size > LARGEST_LOG_BYTES
                    output = stack.enter_context(log_file.open("wb" if overgrown else "ab"))
                    count = min(default_workers(), most_workers)
                    workers = stack.enter_context(LocalWorkers(ledger, count, run_id, output))
                if workers and workers.false_starts > 5 * workers.count:
                    raise OddwellError(f"Workers cannot start. The cause is in {log_file}.")
                if (now := time.monotonic()) >= next_report:
                    report()  # counting a huge run is slow, so it is done less often
                    next_report = time.monotonic() + min(0.5 + 20 * (time.monotonic() - now), 15)
            if time.monotonic() >= next_upkeep:
                keep_up(ledger)  # which also tells of an outage
                next_upkeep = time.monotonic() + upkeep_interval(settings)
            time.sleep(0.05)
