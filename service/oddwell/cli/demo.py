"""The demo: simulated plates, trained on and screened like any others."""

import shlex
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from oddwell.cli.options import author, open_ledger
from oddwell.cli.output import progress_bar, say, show_table
from oddwell.terms import REJECTIONS, Outcome
from oddwell.wording import percent

if TYPE_CHECKING:
    from oddwell.ledger.database import Ledger
    from oddwell.simulation.demo import Demo


def demo(
    small: Annotated[bool, Option("--small", help="One plate of small fields.")] = False,
) -> None:
    """Train and screen on simulated plates of a fungus, then open the dashboard."""
    from oddwell.cli.following import follow, show_compounds
    from oddwell.cli.train import show_training
    from oddwell.intake.submit import Request, preview, submit_found
    from oddwell.screening import runs
    from oddwell.simulation.demo import write_demo
    from oddwell.training.train import train

    ledger = open_ledger()
    name = "simulated-fungus-small" if small else "simulated-fungus"
    folder = ledger.settings.demo_folder / name
    say("The plates are simulated. They show how Oddwell works, not how accurate it is.\n")
    with progress_bar() as update:
        drawn = write_demo(
            folder, small=small, progress=lambda *counts: update("Drawing plates", *counts)
        )
    training = train(ledger, drawn.labels, name, author())
    follow(ledger, training)
    show_training(ledger, training)
    say()
    request = Request(drawn.plates, name, author(), platemap=drawn.platemap)
    run = submit_found(ledger, request, preview(ledger, request), "simulated-screen").run
    runs.resume(ledger, run)
    follow(ledger, run)
    _compare(ledger, run, drawn)
    show_compounds(ledger, run)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from oddwell.cli.services import up

        up()
    else:
        say(f"\nSee it in the dashboard: {shlex.quote(sys.argv[0])} up")


def _compare(ledger: "Ledger", run: str, drawn: "Demo") -> None:
    import pandas as pd

    from oddwell.results.decisions import Results
    from oddwell.results.runs import run_view

    images = pd.concat(Results(run_view(ledger, run)).image_pages())
    rows = []
    for truth in (*drawn.known, *drawn.unseen, Outcome.UNUSABLE):
        own = images[images.file.map(drawn.truth) == truth]
        rejected = own.outcome.isin(REJECTIONS)
        if truth in drawn.unseen:
            rows.append(
                (f"{truth} (never trained)", len(own), "rejected", percent(rejected.mean()))
            )
        else:
            right = (own.phenotype == truth) | (own.outcome == truth)
            rows.append((truth, len(own), "called so", percent(right.mean())))
    say(f"\nRun {run} against the simulated truth", "bold")
    show_table(("Drawn as", "Images", "Should be", "Was"), rows)
