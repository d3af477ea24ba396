"""Commands that make model versions."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from oddwell.cli import options
from oddwell.cli.options import AssayName, author, open_ledger
from oddwell.cli.output import percent, say, show_table, warn
from oddwell.errors import InputError
from oddwell.rejection.methods import DEFAULT_METHOD, METHODS, make_rejector
from oddwell.wording import counted

if TYPE_CHECKING:
    from oddwell.ledger.database import Ledger
    from oddwell.ledger.tables import Refit


def train(
    labels: options.Labels,
    assay: AssayName,
    method: Annotated[
        str | None, Option(help=f"One of {', '.join(METHODS)}. Default: {DEFAULT_METHOD}.")
    ] = None,
    false_reject: Annotated[
        float | None,
        Option(help="The share of known-phenotype images that may go to review. Default: 0.05."),
    ] = None,
    option: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="A setting of the method.")
    ] = None,
    control: Annotated[
        str | None,
        Option(help="The phenotype of untreated wells. Default: that of the solvent wells."),
    ] = None,
    correct_plates: Annotated[
        bool | None,
        Option(help="Take each plate's effect, seen in its solvent wells, off its features."),
    ] = None,
    platemap: options.PlateMapFile = None,
    pattern: options.Pattern = None,
    channels: options.Channels = None,
    projection: options.Projection = None,
    grid: options.Grid = None,
    weights: options.Weights = None,
) -> None:
    """Train a model from labelled images, creating the assay if it is new.

    Training again keeps the active version's method and settings, unless you name others.
    """
    from oddwell.cli.following import follow
    from oddwell.training import train as workflow

    ledger = open_ledger()
    settings = workflow.FitSettings(
        method, dict(map(_setting, option or ())), false_reject, correct_plates, control
    )
    imaging = options.imaging(channels, projection, grid, weights)
    run = workflow.train(
        ledger, labels, assay, author(), settings, imaging, platemap=platemap, pattern=pattern
    )
    warn(follow(ledger, run).notes)
    show_training(ledger, run)


def refit(
    assay: AssayName,
    wait: Annotated[bool, Option("--wait/--no-wait", help="Wait for the outcome.")] = True,
    cancel: Annotated[
        bool, Option("--cancel", help="Drop the refits that have not ended.")
    ] = False,
) -> None:
    """Fit a new version from today's labels, and promote it if it is no worse."""
    from oddwell.cli.output import console
    from oddwell.training.refit import cancel_refits, request_refit, wait_for_refit

    ledger = open_ledger()
    if cancel:
        return say(f"Cancelled {counted(cancel_refits(ledger, assay, author()), 'refit')}.")
    refit_id = request_refit(ledger, assay, author())
    if not wait:
        return say("The refit is queued. `oddwell models` will show its outcome.")
    with console(stderr=True).status("Refitting"):
        outcome = wait_for_refit(ledger, refit_id)
    return _show_outcome(ledger, outcome)


def show_training(ledger: "Ledger", run: str) -> None:
    from oddwell.cli.following import show_errors
    from oddwell.ledger.lookup import find_run
    from oddwell.results.status import run_status
    from oddwell.training.train import training_outcome

    with ledger.read() as session:
        outcome = training_outcome(session, find_run(session, run).id)
    if outcome:
        _show_outcome(ledger, outcome)
    show_errors(ledger, run_status(ledger, run))


def _show_outcome(ledger: "Ledger", refit: "Refit") -> None:
    from oddwell.ledger.lookup import version_or_none
    from oddwell.ledger.tables import Assay

    with ledger.read() as session:
        assay = session.get_one(Assay, refit.assay_id).name
        version = version_or_none(session, refit.version_id)
    if version is None:
        return say(f"No new version of {assay}. {refit.reason}")
    state = "is now active" if refit.outcome == "promoted" else "waits, and is not active"
    say(f"Version {version.number} of {assay} {state}. {refit.reason}", "bold")
    settings, figures = version.fit_settings, version.figures
    rate = (
        make_rejector(settings["method"], settings["false_reject"]).get_params().get("false_reject")
    )
    setting = f"false rejects set at {percent(rate)}" if rate else "which takes no --false-reject"
    say(f"Method {settings['method']}, {setting}.\n")
    show_table(("Phenotype", "Images"), [(p["name"], p["images"]) for p in version.phenotypes])
    say()
    rows = (
        ("Known images called right", percent(figures["known"])),
        ("Known images sent to review", percent(figures["false_reject"])),
        ("Images of a left-out phenotype rejected", percent(figures["left_out_rejection"])),
    )
    show_table(("On held-out images", ""), rows)
    say(figures["method"], "dim")
    return warn(version.cautions)


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--option takes KEY=VALUE, not {text!r}.")
    try:
        return key, json.loads(value, parse_constant=str)
    except ValueError:
        return key, value
