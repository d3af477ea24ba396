"""Commands that make model versions."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from oddwell.cli import options
from oddwell.cli.options import AssayName, author, open_ledger
from oddwell.cli.output import percent, say, show_table, warn
from oddwell.errors import InputError, OddwellError
from oddwell.rejection.methods import DEFAULT_METHOD, METHODS, make_rejector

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
    from oddwell.workflows import train as workflow

    ledger = open_ledger()
    settings = dict(map(_setting, option or ()))
    recipe = workflow.Recipe(method, settings, false_reject, correct_plates, control)
    imaging = options.imaging(channels, projection, grid, weights)
    run = workflow.train(
        ledger, labels, assay, author(), recipe, imaging, platemap=platemap, pattern=pattern
    )
    warn(follow(ledger, run).notes)
    show_training(ledger, run)


def refit(
    assay: AssayName,
    wait: Annotated[bool, Option("--wait/--no-wait", help="Wait for the outcome.")] = True,
) -> None:
    """Fit a new version from today's labels, and promote it if it is no worse."""
    from oddwell.cli.output import console
    from oddwell.workflows.refit import request_refit
    from oddwell.workflows.wait import wait_for_refit

    ledger = open_ledger()
    refit_id = request_refit(ledger, assay, author())
    if not wait:
        return say("The refit is queued. `oddwell models` will show its outcome.")
    with console(stderr=True).status("Refitting"):
        outcome = wait_for_refit(ledger, refit_id)
    if outcome.outcome == "failed":
        raise OddwellError(f"The refit failed. {outcome.reason}")
    return _show_outcome(ledger, outcome)


def show_training(ledger: "Ledger", run: str) -> None:
    from oddwell.cli.following import show_errors
    from oddwell.ledger.lookup import find_run
    from oddwell.workflows.status import run_status
    from oddwell.workflows.train import training_outcome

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
    recipe, figures = version.recipe, version.figures
    rate = make_rejector(recipe["method"], recipe["false_reject"]).get_params().get("false_reject")
    setting = f"false rejects set at {percent(rate)}" if rate else "which takes no --false-reject"
    say(f"Method {recipe['method']}, {setting}.\n")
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
