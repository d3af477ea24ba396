"""Following a run to its end, and summing it up."""

import shlex
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from oddwell.analysis.controls import FAIL, NO_CONTROLS, PASS, WARN
from oddwell.cli.output import progress_bar, say, show_table
from oddwell.ledger.database import Ledger
from oddwell.results.answers import best_first, overview, positive_controls, series_of
from oddwell.results.runs import run_view
from oddwell.results.status import RunStatus, run_status
from oddwell.screening.runs import wait_for_run
from oddwell.terms import Outcome, Purpose, RunState
from oddwell.wording import counted, percent

ERRORS_SHOWN = PLATES_SHOWN = COMPOUNDS_SHOWN = 10
WORST_FIRST = (FAIL, WARN, NO_CONTROLS, PASS)


@contextmanager
def run_progress() -> Iterator[Callable[[RunStatus], None]]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so local workers hand back jobs
    with progress_bar() as update:

        def show(status: RunStatus) -> None:
            # Workers of our own take a moment to appear, which is not worth a warning.
            hold_up = status.hold_up if status.workers or status.needs_broker else None
            if activity := hold_up or status.activity:
                update(activity[0].upper() + activity[1:], status.done, status.images)

        yield show


def follow(ledger: Ledger, name: str) -> RunStatus:
    """Wait with a progress bar. Raises unless the run finishes."""
    try:
        with run_progress() as show:
            return wait_for_run(ledger, name, show).require_finished()
    except KeyboardInterrupt:
        say(f"Stopped. Finished work is kept; go on with: oddwell resume {shlex.quote(name)}")
        raise typer.Exit(130) from None


def show_run(ledger: Ledger, name: str) -> None:
    status = run_status(ledger, name)
    model = f"model version {status.model_version}" if status.model_version else "no model"
    if status.purpose == Purpose.TRAINING:
        model = "training"
    say(f"Run {status.name}: {status.state} (assay {status.assay}, {model})", "bold")
    progress = status.progress
    if status.activity:
        progress += f", {status.activity}"
    if status.images_per_second and status.seconds_left is not None:
        progress += f", {status.images_per_second:.1f} a second, {status.seconds_left:,.0f} s left"
    say(progress)
    if status.hold_up:
        say(status.hold_up, "yellow")
    if status.calls and status.purpose == Purpose.SCREENING:
        say()
        rows = [(call, n, percent(n / status.images)) for call, n in status.calls.items()]
        show_table(("Call", "Images", "Share"), rows)
    _show_plates(ledger, name)
    show_compounds(ledger, name)
    if status.state == RunState.FINISHED and model == "no model":
        say("\nName its groups on the dashboard's Review page, or train and then rescore it.")
        if overview(run := run_view(ledger, name)).judged or positive_controls(run):
            say(f"Or make its references the first phenotypes: oddwell learn {shlex.quote(name)}")
    show_errors(ledger, status)


def show_compounds(ledger: Ledger, name: str) -> None:
    run = run_view(ledger, name)
    for compound, active in positive_controls(run).items():
        doubt = "does not differ from the solvent, so actives may be missed. Add solvent wells"
        say(f"Control {compound} {'is active' if active else doubt}.", "" if active else "yellow")
    if not (counts := overview(run)).compounds:
        return
    actives = f"{counts.active:,} active" if counts.judged else "activity cannot be judged"
    hits = f", {counts.hits:,} of them new" if run.version else ""
    if not counts.judged:
        hits = f" without solvent wells{f'; {counts.hits:,} new' if run.version else ''}"
    say(f"\n{counted(counts.compounds, 'compound')}, controls apart: {actives}{hits}", "bold")
    names = best_first(run, COMPOUNDS_SHOWN)
    shown = {
        one.compound: one for one in sorted(series_of(run, names), key=lambda s: bool(s.active))
    }
    rows = [
        (one.hit_rank, one.compound, one.mode, one.family, one.curve and one.curve.text)
        for one in map(shown.__getitem__, names)
    ]
    if rows:
        show_table(("Hit", "Compound", "Mode", "Family", "Potency"), rows)
    if max(counts.active, counts.hits) > len(rows):
        say(f"For them all: oddwell export {shlex.quote(name)} --level compound --output FILE")


def show_errors(ledger: Ledger, status: RunStatus) -> None:
    if count := status.outcomes.get(Outcome.ERROR):
        say(f"\nImages that could not be read: {count:,}", "yellow")
        for file, cause in run_view(ledger, status.name).errors(ERRORS_SHOWN):
            say(f"  {file}: {cause}")
        say(f"Once they are mended: oddwell retry {shlex.quote(status.name)}")


def _show_plates(ledger: Ledger, name: str) -> None:
    verdicts = {p.name: p.verdict for p in run_view(ledger, name).plates() if p.verdict}
    if all(verdict["status"] == NO_CONTROLS for verdict in verdicts.values()):
        if verdicts:
            say("\nNo plate has control wells, so none could be checked.")
        return
    say()
    worst_first = sorted(verdicts.items(), key=lambda item: WORST_FIRST.index(item[1]["status"]))
    rows = [(plate, verdict["status"], verdict["summary"]) for plate, verdict in worst_first]
    show_table(("Plate", "Verdict", "Why"), rows[:PLATES_SHOWN])
    if len(rows) > PLATES_SHOWN:
        say(f"… and {counted(len(rows) - PLATES_SHOWN, 'more plate')}.")
