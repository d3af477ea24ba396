"""Following a run to its end."""

import shlex
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

import typer

from oddwell.cli.output import progress_bar, say, warn
from oddwell.cli.summaries import show_run
from oddwell.cli.train import show_training
from oddwell.ledger.database import Ledger
from oddwell.results.status import RunStatus, run_status
from oddwell.screening.runs import wait_for_run
from oddwell.terms import Purpose


@contextmanager
def run_progress() -> Iterator[Callable[[RunStatus], None]]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so local workers hand back jobs
    with progress_bar() as update:

        def show(status: RunStatus) -> None:
            # Workers of our own take a moment to appear, which is not worth a warning.
            hold_up = status.hold_up if status.workers or status.needs_broker else None
            if activity := hold_up or status.activity:
                update(activity[0].upper() + activity[1:], status.done, status.images)
            if status.purpose == Purpose.SCREENING and status.images > 1:
                import_module("scipy.cluster.hierarchy")  # for the summary, while there is time

        yield show


def follow(ledger: Ledger, name: str) -> RunStatus:
    """Wait with a progress bar. Raises unless the run finishes."""
    try:
        with run_progress() as show:
            return wait_for_run(ledger, name, show).require_finished()
    except KeyboardInterrupt:
        say(f"Stopped. Finished work is kept; go on with: oddwell resume {shlex.quote(name)}")
        raise typer.Exit(130) from None


def see_through(ledger: Ledger, name: str, wait: bool) -> None:
    """Follow a run that is on its way and sum it up, or else say how to."""
    if not wait:
        if hold_up := run_status(ledger, name).hold_up:
            warn([hold_up])
        say(f"Follow it with: oddwell status {shlex.quote(name)}")
    elif follow(ledger, name).purpose == Purpose.TRAINING:
        show_training(ledger, name)
    else:
        show_run(ledger, name)
