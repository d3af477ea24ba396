"""Supervised worker processes on this machine: the embedded stand-in for Celery."""

import logging
import subprocess
import sys
import threading
from typing import IO, Self

import psutil

from oddwell.ledger.database import Ledger, describe
from oddwell.workflows.supervisor import Supervisor
from oddwell.workflows.work.worker import RECYCLE_BYTES, WORKER_ENVIRONMENT

log = logging.getLogger(__name__)


def default_workers() -> int:
    """One for each core that this process may really use, memory allowing, or one to feed a GPU."""
    from joblib import cpu_count

    from oddwell.features.device import wants_tensorflow

    room = max(1, psutil.virtual_memory().total // RECYCLE_BYTES - 2)
    return 1 if wants_tensorflow() else min(cpu_count(), room)


class LocalWorkers:
    """Keeps `count` workers alive inside a `with` block, replacing any that die or freeze."""

    def __init__(
        self, ledger: Ledger, count: int, run_id: int | None = None, output: IO[bytes] | None = None
    ) -> None:
        self.ledger, self.count, self.run_id, self.output = ledger, count, run_id, output
        self._children: list[subprocess.Popen[bytes]] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._supervise, daemon=True)

    def __enter__(self) -> Self:
        self._supervisor = Supervisor(self.ledger)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        self._supervisor.stop()
        for child in self._children:
            child.communicate()

    @property
    def false_starts(self) -> int:
        return self._supervisor.idle_deaths

    def _supervise(self) -> None:
        while not self._stopping.is_set():
            try:
                while len(self._children) < self.count:
                    self._children.append(self._spawn())
                    self._supervisor.adopt(self._children[-1].pid)
            except OSError as error:
                log.warning("A worker could not be started. %s", describe(error))
                self._stopping.wait(5)
            if self._stopping.wait(0.1 * min(1 + self.false_starts, 50)):
                return
            self._supervisor.kill_frozen()
            for child in [child for child in self._children if child.poll() is not None]:
                child.communicate()
                self._children.remove(child)
                self._supervisor.bury(child.pid, crashed=child.returncode != 0)

    def _spawn(self) -> subprocess.Popen[bytes]:
        scope = [] if self.run_id is None else [str(self.run_id)]
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "oddwell.workflows.work", *scope],
            env=self.ledger.settings.to_environment() | WORKER_ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=self.output,
            stderr=self.output,
            start_new_session=True,  # Ctrl-C reaches the supervisor alone
        )
