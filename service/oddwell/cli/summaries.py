"""Summing up a run, a campaign or a change to them."""

import shlex
from typing import TYPE_CHECKING

from oddwell.analysis.controls import FAIL, NO_CONTROLS, PASS, WARN
from oddwell.cli.output import say, show_table, warn
from oddwell.ledger.database import Ledger
from oddwell.results.answers import owed
from oddwell.results.assays import VersionView
from oddwell.results.calls import changes
from oddwell.results.campaign import Campaign
from oddwell.results.exclusions import notes_on
from oddwell.results.runs import RunView, run_view
from oddwell.results.series import Series
from oddwell.results.status import RunStatus, status_of
from oddwell.terms import END_POINT, Outcome, Purpose, RunState
from oddwell.wording import counted, percent

if TYPE_CHECKING:
    from oddwell.intake.map_changes import MapChange

ERRORS_SHOWN = PLATES_SHOWN = COMPOUNDS_SHOWN = 10
WORST_FIRST = (FAIL, WARN, NO_CONTROLS, PASS)


def show_rescored(run: RunView, before: VersionView | None, is_finished: bool) -> None:
    if before == run.version:
        say("\nThe run already had that version. The Runs page shows what a rescore changed.")
    elif is_finished and before and run.version:
        moved = changes(run, before.id)
        say(f"\nCalls changed since version {before.number}: {sum(n for *_, n in moved):,}", "bold")
        if moved:
            headers = (f"Version {before.number}", f"Version {run.version.number}", "Images")
            show_table(headers, moved)


def show_map_change(change: "MapChange") -> None:
    say(f"With this map the run would have {change.summary}")
    if change.lost:
        show_table(("Plate", "Well", "Has", "Would have"), change.lost)
    if unlisted := change.changed + change.cleared - len(change.lost):
        say(f"… and {counted(unlisted, 'more well')}.")


def show_run(ledger: Ledger, name: str) -> None:
    run = run_view(ledger, name)
    status = status_of(run)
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
    _show_plates(run)
    campaign = Campaign([run])
    show_compounds(campaign, shlex.quote(name))
    if status.state == RunState.FINISHED and model == "no model":
        say("\nName its groups on the dashboard's Review page, or train and then rescore it.")
        if campaign.overview.judged or campaign.positive_controls():
            say(f"Or make its references the first phenotypes: oddwell learn {shlex.quote(name)}")
    show_errors(ledger, status)


def show_compounds(campaign: Campaign, chosen_by: str) -> None:
    """`chosen_by` is how a command names the campaign."""
    for compound, active in campaign.positive_controls().items():
        doubt = "does not differ from the solvent, so actives may be missed. Add solvent wells"
        say(f"Control {compound} {'is active' if active else doubt}.", "" if active else "yellow")
    warn(notes_on(campaign))
    if any(plate.is_left_out for run in campaign.runs for plate in run.plates()):
        warn(["To let it count: oddwell exclude RUN --plate NAME --accept --reason WHY"])
    if owed(*campaign.runs):
        say("Its answers are being made again. The next worker or export does that.", "yellow")
    if not (counts := campaign.overview).compounds:
        return
    found = f"{counts.active:,} active" + f", {counts.hits:,} of them new" * campaign.has_model
    if not counts.judged:
        found = "activity cannot be judged without solvent wells on a sound plate"
        found += f"; {counts.hits:,} new" * campaign.has_model
    say(f"\n{counted(counts.compounds, 'compound')}, controls apart: {found}", "bold")
    series = campaign.series(campaign.best_first[:COMPOUNDS_SHOWN])
    telling = sorted(series, key=lambda one: (bool(one.hit_rank), bool(one.active), one.timepoint))
    times = {one.key[0]: one.timepoint for one in telling}
    shown = [one for one in series if one.timepoint == times[one.key[0]]]
    columns: dict[str, list[object]] = {
        "Hit": [one.hit_rank for one in shown],
        "Compound": [one.compound for one in shown],
        "Under": [one.under for one in shown],
        "Time point": [one.timepoint % END_POINT or None for one in shown],
        "Mode": [one.mode or one.growth_effect for one in shown],
        "Family": [one.family for one in shown],
        "Retest": [one.retest if len(campaign.runs) > 1 else None for one in shown],
        "Potency": [one.curve.text if one.curve else _verdict(one) for one in shown],
    }
    if filled := {header: cells for header, cells in columns.items() if any(cells)}:
        show_table(list(filled), list(zip(*filled.values(), strict=True)))
    if len(campaign.best_first) > COMPOUNDS_SHOWN:
        say(f"For them all: oddwell export {chosen_by} --level compound --output FILE")
    say(f"For a report: oddwell report {chosen_by} --output report.html")


def _verdict(series: Series) -> str | None:
    return "not active" if series.active is False else None


def show_errors(ledger: Ledger, status: RunStatus) -> None:
    if count := status.outcomes.get(Outcome.ERROR):
        say(f"\nImages that could not be read: {count:,}", "yellow")
        run = run_view(ledger, status.name)
        for file, cause in run.errors(ERRORS_SHOWN):
            say(f"  {file}: {cause}")
        if run.can_retry():
            say(f"Once they are mended: oddwell retry {shlex.quote(status.name)}")
        else:
            say("Put their sets of files right, and submit the folder again.")


def _show_plates(run: RunView) -> None:
    verdicts = {p.name: p.verdict for p in run.plates() if p.verdict}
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
