"""Watching over this machine's worker processes, whoever starts them."""

import logging
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

import psutil

from oddwell.ledger import jobs, processes
from oddwell.ledger.database import OUTAGES, Ledger

BUSY_PERCENT = 5  # of a core; a worker that only polls for jobs uses less

log = logging.getLogger(__name__)


class Supervisor:
    """Kills workers that freeze, and hands back the jobs of dead ones before their leases end.

    The ledger is written from a thread of its own, since a frozen worker may hold its lock.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.idle_deaths = 0  # crashes in a row that no job explains
        self._lease = ledger.settings.lease_seconds
        self._workers: dict[int, psutil.Process] = {}
        self._last_awake: dict[int, float] = {}
        self._dead: SimpleQueue[tuple[int, bool] | None] = SimpleQueue()
        self._recorder = threading.Thread(target=self._record, daemon=True)
        self._recorder.start()

    @property
    def pids(self) -> set[int]:
        return set(self._workers)

    def adopt(self, pid: int) -> None:
        with suppress(psutil.NoSuchProcess):
            self._workers[pid], self._last_awake[pid] = psutil.Process(pid), time.monotonic()

    def kill_frozen(self) -> None:
        now = time.monotonic()
        for pid, worker in self._workers.items():
            with suppress(psutil.NoSuchProcess):
                if worker.status() != psutil.STATUS_STOPPED:
                    self._last_awake[pid] = now
                elif now - self._last_awake[pid] > self._lease:
                    worker.kill()

    def bury(self, pid: int, *, crashed: bool) -> None:
        self._workers.pop(pid, None)
        self._last_awake.pop(pid, None)
        self._dead.put((pid, crashed))

    def stop(self) -> None:
        """All that a worker stores is stored in a transaction, so it needs no time to tidy up."""
        for worker in self._workers.values():
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        for pid in self.pids:
            self.bury(pid, crashed=False)
        self._dead.put(None)
        self._recorder.join(timeout=5)  # if the database is away, the leases run out instead

    def _record(self) -> None:
        while True:
            with suppress(*OUTAGES):
                try:
                    death = self._dead.get(timeout=self._lease / 4)
                except Empty:
                    self._vouch_for_the_busy()
                    continue
                if death is None:
                    return
                self._release(*death)

    def _vouch_for_the_busy(self) -> None:
        """Native code that holds the interpreter's lock silences a healthy worker's heartbeat."""
        for pid, worker in self._workers.copy().items():
            with suppress(psutil.NoSuchProcess):
                if worker.cpu_percent() > BUSY_PERCENT:
                    with self.ledger.write() as session:
                        held = jobs.held_by(processes.process_name(pid))
                        jobs.renew(session, held, self._lease)

    def _release(self, pid: int, crashed: bool) -> None:
        name = processes.process_name(pid)
        with self.ledger.write() as session:
            processes.forget(session, name)
            released = jobs.release(session, name, crashed=crashed)
        for job_id in released if crashed else ():
            log.warning("job=%d: worker %s died, so another will take over", job_id, name)
        self.idle_deaths = self.idle_deaths + 1 if crashed and not released else 0
