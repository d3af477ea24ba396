"""Commands that make model versions."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from oddwell.cli import options
from oddwell.cli.options import AssayName, author, open_ledger
from oddwell.cli.output import say, show_table, warn
from oddwell.errors import InputError
from oddwell.rejection.methods import DEFAULT_METHOD, METHODS
from oddwell.terms import RefitOutcome
from oddwell.wording import counted, percent

if TYPE_CHECKING:
    from oddwell.ledger.database import Ledger
    from oddwell.results.fits import Fit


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
        Option(help="Take each plate's effect, seen in its solvent wells, off it. Default: on."),
    ] = None,
    platemap: options.PlateMapFile = None,
    pattern: options.Pattern = None,
    confirm: options.Confirm = False,
    pixel_size: options.PixelSize = None,
    channels: options.Channels = None,
    projection: options.Projection = None,
    grid: options.Grid = None,
    weights: options.Weights = None,
) -> None:
    """Train a model from labelled images, creating the assay if it is new.

    Training again keeps the active version's method and settings, unless you name others.
    """
    from oddwell.cli.following import follow
    from oddwell.training import train as training

    ledger = open_ledger()
    settings = training.FitSettings(
        method, dict(map(_setting, option or ())), false_reject, correct_plates, control
    )
    imaging = options.imaging(channels, projection, grid, weights)
    run = training.train(
        ledger,
        labels,
        assay,
        author(),
        settings,
        imaging,
        platemap=platemap,
        pattern=pattern,
        pixel_size=pixel_size,
        confirm=confirm,
    )
    warn(follow(ledger, run).notes)
    show_training(ledger, run)


def learn(
    run: options.RunName,
    compound: Annotated[
        list[str] | None,
        Option(metavar="NAME[=PHENOTYPE]", help="A reference that the map has as a sample."),
    ] = None,
) -> None:
    """Make a run's solvent wells and reference compounds phenotypes, and rescore it.

    The references are the map's positive controls, and wells with an expected phenotype.
    """
    from oddwell.cli.following import follow
    from oddwell.cli.output import console
    from oddwell.cli.summaries import show_run
    from oddwell.results.runs import run_view
    from oddwell.training import references

    ledger, pairs = open_ledger(), (text.partition("=") for text in compound or ())
    with console(stderr=True).status("Learning"):
        fit = references.learn(ledger, run, author(), {n: label or n for n, _, label in pairs})
    _show_fit(ledger, run_view(ledger, run).assay.name, fit)
    follow(ledger, run)
    say()
    show_run(ledger, run)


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
        fit = wait_for_refit(ledger, refit_id)
    return _show_fit(ledger, assay, fit)


def show_training(ledger: "Ledger", run: str) -> None:
    from oddwell.cli.summaries import show_errors
    from oddwell.results.fits import training_fit
    from oddwell.results.status import run_status

    status = run_status(ledger, run)
    _show_fit(ledger, status.assay, training_fit(ledger, run))
    show_errors(ledger, status)


def _show_fit(ledger: "Ledger", assay_name: str, fit: "Fit") -> None:
    from oddwell.results.assays import assay_view

    assay = assay_view(ledger, assay_name)
    if fit.version is None:
        return say(f"No new version of {assay.name}. {fit.reason}")
    version, figures = assay.versions[fit.version], fit.figures
    state = "is now active" if fit.outcome == RefitOutcome.PROMOTED else "waits, and is not active"
    say(f"Version {fit.version} of {assay.name} {state}. {fit.reason}", "bold")
    rate = version.false_reject
    setting = f"false rejects set at {percent(rate)}" if rate else "which takes no --false-reject"
    say(f"Method {version.method}, {setting}.\n")
    show_table(("Phenotype", "Images"), [(p["name"], p["images"]) for p in version.phenotypes])
    say()
    rows = (
        ("Known images called right", percent(figures["known"])),
        ("Known images sent to review", percent(figures["false_reject"])),
        ("Images of a left-out phenotype rejected", percent(figures["left_out_rejection"])),
    )
    show_table(("On held-out images", ""), rows)
    say(figures["method"], "dim")
    return warn(fit.cautions)


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--option takes KEY=VALUE, not {text!r}.")
    try:
        return key, json.loads(value, parse_constant=str)
    except ValueError:
        return key, value
