"""The command that shows how runs are getting on."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from oddwell.cli.options import open_ledger
from oddwell.cli.output import say, show_table, warn
from oddwell.terms import Outcome

if TYPE_CHECKING:
    from oddwell.results.status import RunStatus

RUNS_LISTED = 20


def status(
    run: Annotated[str | None, Argument(help="A run's name. Default: list the latest.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show how runs are getting on, and why if they are not."""
    from oddwell.results.runs import list_runs
    from oddwell.results.status import run_status, status_of

    ledger = open_ledger()
    if run is None:
        runs = [status_of(listed) for listed in list_runs(ledger, limit=RUNS_LISTED)]
        return _print_json([asdict(found) for found in runs]) if as_json else _show_runs(runs)
    found = run_status(ledger, run)
    if as_json:
        return _print_json(asdict(found))
    from oddwell.cli.summaries import show_run

    show_run(ledger, run)
    return warn(found.notes)


def _print_json(value: object) -> None:
    print(json.dumps(value, default=str))


def _show_runs(runs: "list[RunStatus]") -> None:
    if not runs:
        return say("There are no runs yet. Try `oddwell demo`, or `oddwell train --help`.")
    rows = [
        (
            *(found.name, found.assay, found.state, found.done, found.images),
            *(found.outcomes.get(outcome, 0) for outcome in (Outcome.NOVEL, Outcome.ERROR)),
            f"{found.created_at.astimezone():%Y-%m-%d %H:%M}",
        )
        for found in runs
    ]
    show_table(("Run", "Assay", "State", "Done", "Images", "Novel", "Errors", "Submitted"), rows)
    for found in runs:
        if found.hold_up:
            say(f"{found.name}: {found.hold_up}", "yellow")
    return None
