"""Waiting for queued work, and doing it here when nobody else will."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from sqlalchemy.orm import Session

from oddwell.errors import OddwellError
from oddwell.jobs import heartbeats, webhook
from oddwell.jobs.local import POLL_SECONDS, local_workers
from oddwell.jobs.machine import default_workers
from oddwell.jobs.supervisor import Child, Supervisor
from oddwell.jobs.sweep import keep_up, upkeep_interval
from oddwell.ledger.database import OUTAGES, Ledger
from oddwell.terms import Service

MOST_FALSE_STARTS = 5


def work_until(
    ledger: Ledger,
    is_over: Callable[[Session], bool],
    run_id: int | None,
    most_workers: int,
    report: Callable[[], None] = lambda: None,
) -> None:
    settings = ledger.settings
    workers: list[Child] = []
    log_file = settings.home / "workers.log"
    next_upkeep = next_report = 0.0
    with ExitStack() as stack:
        while True:
            with suppress(*OUTAGES):  # keep waiting through a restart of the database
                with ledger.read() as session:
                    if is_over(session):
                        return webhook.send_waiting(ledger)
                    served = bool(workers or settings.broker_url)
                    served = served or heartbeats.count_alive(session, Service.WORKER) > 0
                if not served:
                    workers = local_workers(min(default_workers(), most_workers), run_id)
                    stack.enter_context(Supervisor(ledger, workers, log_file))
                if workers and min(child.false_starts for child in workers) > MOST_FALSE_STARTS:
                    raise OddwellError(f"Workers cannot start. The cause is in {log_file}.")
                if (now := time.monotonic()) >= next_report:
                    report()  # counting a huge run is slow, so it is done less often
                    next_report = time.monotonic() + min(0.5 + 20 * (time.monotonic() - now), 15)
            if time.monotonic() >= next_upkeep:
                keep_up(ledger)  # which also logs an outage
                next_upkeep = time.monotonic() + upkeep_interval(settings)
            time.sleep(POLL_SECONDS)
