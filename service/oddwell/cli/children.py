"""The services that `oddwell up` keeps running. Run as a module, this is one of them."""

import time
from collections.abc import Callable
from typing import NoReturn

from oddwell.cli.output import warn
from oddwell.errors import OddwellError
from oddwell.jobs.supervisor import Child, Supervisor, die_with_supervisor
from oddwell.ledger.database import Ledger


class Services(Supervisor):
    def __init__(self, ledger: Ledger, commands: list[list[str]]) -> None:
        self.log = ledger.settings.home / "services.log"
        self._earlier = self.log.stat().st_size if self.log.exists() else 0
        super().__init__(ledger, [Child(__name__, command) for command in commands], self.log)

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        """A service that dies this early would die again, so its error ends the command."""
        while not is_ready():
            time.sleep(0.2)
            for name in (child.arguments[0] for child in self.children if child.exits):
                said = self.log.read_bytes()[self._earlier :].decode(errors="replace")
                cause = next((f" {s}" for s in said.splitlines()[::-1] if "Error" in s), "")
                raise OddwellError(f"The {name} could not start; see {self.log}.{cause}")

    def report_restarts(self) -> NoReturn:
        while True:
            time.sleep(0.2)
            for child in self.children:
                if child.exits:
                    child.exits, name = 0, child.arguments[0]
                    warn([f"The {name} stopped, and is started again. See {self.log}."])


if __name__ == "__main__":
    from oddwell.cli import main

    die_with_supervisor()
    main()
