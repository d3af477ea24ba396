"""Supervised worker processes on this machine: the embedded stand-in for Celery."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Self

import psutil

from oddwell.ledger import jobs, processes
from oddwell.ledger.database import OUTAGES, Ledger
from oddwell.workflows.work.worker import ONE_THREAD

log = logging.getLogger(__name__)


def default_workers() -> int:
    """One for each core that this process may really use, or one to feed a GPU."""
    from joblib import cpu_count

    from oddwell.features.device import wants_tensorflow

    return 1 if wants_tensorflow() else cpu_count()


class LocalWorkers:
    """Keeps `count` workers alive inside a `with` block, replacing any that die or freeze."""

    def __init__(
        self, ledger: Ledger, count: int, run_id: int | None = None, output: IO[bytes] | None = None
    ) -> None:
        self.ledger, self.count, self.run_id, self.output = ledger, count, run_id, output
        self.false_starts = 0  # deaths in a row that no job explains
        self._last_awake: dict[subprocess.Popen[bytes], float] = {}
        self._stopping = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)

    def __enter__(self) -> Self:
        self._supervisor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._supervisor.join()

    def _supervise(self) -> None:
        try:
            while not self._stopping.wait(0.1 * min(self.false_starts, 50)):
                while len(self._last_awake) < self.count:
                    self._last_awake[self._spawn()] = time.monotonic()
                self._stopping.wait(0.1)
                for child in [child for child in self._last_awake if self._is_gone(child)]:
                    _kill(child)
                    crashed = child.returncode != 0
                    had_job = self._release(child, crashed=crashed)
                    self.false_starts = self.false_starts + 1 if crashed and not had_job else 0
        finally:
            for child in self._last_awake:  # all of them first, as one may hold SQLite's lock
                _kill(child)
            for child in list(self._last_awake):
                self._release(child, crashed=False)

    def _spawn(self) -> subprocess.Popen[bytes]:
        scope = [] if self.run_id is None else [str(self.run_id)]
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "oddwell.workflows.work", *scope],
            env=self.ledger.settings.to_environment() | ONE_THREAD,
            stdin=subprocess.PIPE,
            stdout=self.output,
            stderr=self.output,
            start_new_session=True,  # Ctrl-C reaches the supervisor alone
        )

    def _is_gone(self, child: subprocess.Popen[bytes]) -> bool:
        if child.poll() is not None:
            return True
        if psutil.Process(child.pid).status() != psutil.STATUS_STOPPED:
            self._last_awake[child] = time.monotonic()
        return time.monotonic() - self._last_awake[child] > self.ledger.settings.lease_seconds

    def _release(self, child: subprocess.Popen[bytes], *, crashed: bool) -> bool:
        del self._last_awake[child]
        name = processes.process_name(child.pid)
        if crashed:
            log.warning("Worker %s died with status %s.", name, child.returncode)
        with suppress(*OUTAGES), self.ledger.write() as session:  # else its lease runs out
            processes.forget(session, name)
            return jobs.release(session, name, crashed=crashed)
        return True


def _kill(child: subprocess.Popen[bytes]) -> None:
    """All that a worker stores is stored in a transaction, so it needs no time to tidy up."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.communicate()
