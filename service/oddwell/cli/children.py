"""The child processes of `oddwell up`. Run as a module, this is one of them."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from oddwell.cli.output import warn
from oddwell.errors import OddwellError
from oddwell.settings import Settings
from oddwell.workflows.wait import LARGEST_LOG_BYTES

GRACE_SECONDS = 10
LONGEST_PAUSE_SECONDS = 60  # between restarts of a child that keeps dying


@dataclass
class Child:
    command: str
    options: list[str]
    process: subprocess.Popen[bytes] | None = None
    start_at: float = 0  # when it was started, or is next to be
    pause: float = 0


class Children:
    """Keeps `oddwell` commands running inside a `with` block, which a stop signal ends quietly."""

    def __init__(self, settings: Settings, commands: dict[str, list[str]]) -> None:
        settings.home.mkdir(parents=True, exist_ok=True)
        self.log_file = settings.home / "services.log"
        self.log_file.touch()
        self._environment = settings.to_environment()
        self._children = [Child(command, options) for command, options in commands.items()]
        self._stopping = False

    def __enter__(self) -> Self:
        stops = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as nohup leaves it
            stops.append(signal.SIGHUP)
        self._handlers = {number: signal.signal(number, self._stop) for number in stops}
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        running = [child.process for child in self._children if child.process]
        for process in running:
            process.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        for process in running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(deadline - time.monotonic())
            _kill_group(process)
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        return kind is KeyboardInterrupt

    def start_until(self, is_ready: Callable[[], bool]) -> None:
        """A child that dies this early would die again, so its error ends the command."""
        earlier = self.log_file.stat().st_size
        while True:
            for child in self._children:
                if self._has_died(child):
                    said = self.log_file.read_bytes()[earlier:].decode(errors="replace")
                    cause = next((f" {s}" for s in said.splitlines()[::-1] if "Error" in s), "")
                    raise OddwellError(
                        f"The {child.command} could not start; see {self.log_file}.{cause}"
                    )
            if is_ready():
                return
            self._rest()

    def keep_running(self) -> None:
        while True:
            for child in filter(self._has_died, self._children):
                warn([f"The {child.command} stopped, and is started again. See {self.log_file}."])
            with suppress(OSError):  # a full disk is no reason to stop
                self._trim_log()
            self._rest()

    def _has_died(self, child: Child) -> bool:
        """Start a child that is due, or clear away one that has ended."""
        now = time.monotonic()
        if child.process is None:
            if now >= child.start_at:
                child.process, child.start_at = self._spawn(child), now
            return False
        if child.process.poll() is None:
            return False
        _kill_group(child.process)
        was_steady = now - child.start_at > LONGEST_PAUSE_SECONDS
        child.pause = 0 if was_steady else min(2 * child.pause + 0.5, LONGEST_PAUSE_SECONDS)
        child.process, child.start_at = None, now + child.pause
        return True

    def _spawn(self, child: Child) -> subprocess.Popen[bytes]:
        with self.log_file.open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, child.command, *child.options],
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C reaches the supervisor alone
            )

    def _trim_log(self) -> None:
        if self.log_file.stat().st_size > LARGEST_LOG_BYTES:
            self.log_file.with_suffix(".old.log").write_bytes(self.log_file.read_bytes())
            os.truncate(self.log_file, 0)  # the children hold it open, and append

    def _stop(self, *_: object) -> None:
        self._stopping = True  # raising here could lose a child that is being started

    def _rest(self) -> None:
        time.sleep(0.2)
        if self._stopping:
            raise KeyboardInterrupt


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def _die_with_supervisor() -> None:
    os.read(0, 1)  # returns when the supervisor's end of the pipe closes, however it ended
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    from oddwell.cli import main

    threading.Thread(target=_die_with_supervisor, daemon=True).start()
    main()
