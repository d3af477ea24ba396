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
    from oddwell.results.campaign import Campaign
    from oddwell.simulation.demo import Demo


def demo(
    small: Annotated[bool, Option("--small", help="Fewer and smaller fields.")] = False,
) -> None:
    """Screen two simulated weeks of a fungus, write their report, and open the dashboard."""
    from oddwell.cli.following import follow
    from oddwell.cli.summaries import show_compounds
    from oddwell.cli.train import show_training
    from oddwell.intake.submit import Request, preview, submit_found
    from oddwell.results.campaign import campaign_of
    from oddwell.results.report.writing import write_report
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
    for week in drawn.weeks:
        request = Request(week.plates, name, author(), platemap=week.platemap)
        wish = f"simulated-{week.plates.name}"
        run = submit_found(ledger, request, preview(ledger, request), wish).run
        runs.resume(ledger, run)
        follow(ledger, run)
    campaign = campaign_of(ledger, name)
    _compare(campaign, drawn)
    show_compounds(campaign, f"--assay {name}")
    write_report(campaign, folder / "report.html")
    say(f"The demo's report is {folder / 'report.html'}")
    if sys.stdin.isatty() and sys.stdout.isatty():
        from oddwell.cli.services import up

        up()
    else:
        say(f"\nSee it in the dashboard: {shlex.quote(sys.argv[0])} up")


def _compare(campaign: "Campaign", drawn: "Demo") -> None:
    import pandas as pd

    from oddwell.results.decisions import Results

    images = pd.concat(page for run in campaign.runs for page in Results(run).image_pages())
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
    say("\nFields of one phenotype against the simulated truth", "bold")
    show_table(("Drawn as", "Images", "Should be", "Was"), rows)
