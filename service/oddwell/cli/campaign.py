"""Commands that give a run's or a campaign's answers, and that choose what counts in them."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from oddwell.cli.options import AnyRun, CampaignAssay, ChosenRuns, RunName, author, open_ledger
from oddwell.cli.output import say, show_table, warn
from oddwell.errors import InputError
from oddwell.wording import counted

if TYPE_CHECKING:
    from oddwell.results.campaign import Campaign


def export(
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .xlsx, .parquet or .h5ad."),
    ],
    run: AnyRun = None,
    assay: CampaignAssay = None,
    runs: ChosenRuns = None,
    level: Annotated[
        Literal["image", "well", "compound"] | None,
        Option(help="What a row is. Default: image for a run, compound for an assay."),
    ] = None,
    features: Annotated[
        bool, Option("--features", help="Add the CNN features, in .parquet or .h5ad.")
    ] = False,
    version: Annotated[
        int | None, Option(help="A model version that scored the run. Default: the last to do so.")
    ] = None,
) -> None:
    """Write a run's decisions or features, or a campaign's compounds, to a file."""
    from oddwell.results import export as exports

    campaign = chosen_campaign(run, assay, runs)
    if run is not None:
        asked = (run, level or "image", output)
        rows = exports.export(campaign.ledger, *asked, version=version, with_features=features)
    elif level in ("image", "well") or features or version:
        raise InputError("An assay is exported by compound. For the rest, name one of its runs.")
    else:
        rows = exports.export_compounds(campaign, output)
    say(f"Wrote {counted(rows, 'row')} to {output}.")
    _show_notes(campaign)


def report(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="An .html file.")],
    run: AnyRun = None,
    assay: CampaignAssay = None,
    runs: ChosenRuns = None,
) -> None:
    """Write a report on a run or a campaign: one file that needs nothing else, and prints."""
    from oddwell.results.report.writing import write_report

    write_report(campaign := chosen_campaign(run, assay, runs), output)
    say(f"Wrote {output}.")
    _show_notes(campaign)


def exclude(
    run: RunName,
    plate: Annotated[
        str | None, Option(metavar="NAME", help="Alone, the whole plate. Else that of the wells.")
    ] = None,
    wells: Annotated[list[str] | None, Option("--well", help="Such as B03. Repeatable.")] = None,
    images: Annotated[
        list[str] | None, Option("--image", metavar="FILE", help="Its name or path. Repeatable.")
    ] = None,
    reason: Annotated[str, Option(help="Why. Results and reports show it.")] = "",
    accept: Annotated[
        bool, Option("--accept", help="Instead, let a plate count though its controls failed.")
    ] = False,
    undo: Annotated[bool, Option("--undo", help="Take back an exclusion or acceptance.")] = False,
) -> None:
    """Set aside images, wells or a plate. With no option, list what is set aside."""
    from oddwell.cli.summaries import show_compounds
    from oddwell.results.answers import await_answers
    from oddwell.results.exclusions import exclusions_of
    from oddwell.review import exclusions

    campaign = chosen_campaign(run, None, None)
    ledger, target = campaign.ledger, exclusions.Target(plate, wells or (), images or ())
    if accept and (wells or images or undo):
        raise InputError("--accept takes a whole plate. To take it back, use --undo alone.")
    if undo:
        exclusions.take_back(ledger, run, target, author())
    elif accept:
        exclusions.accept(ledger, run, plate, author(), reason)
    elif target != exclusions.Target() or reason:
        exclusions.exclude(ledger, run, target, author(), reason)
    await_answers(*campaign.runs)
    rows = [
        ("accepted" if one.is_acceptance else "excluded", one.what, one.author, one.reason)
        for one in exclusions_of(*campaign.runs)
    ]
    if rows:
        show_table(("State", "What", "By", "Why"), rows)
    else:
        say("Nothing is excluded or accepted.")
    show_compounds(campaign, shlex.quote(run))


def chosen_campaign(run: str | None, assay: str | None, runs: list[str] | None) -> "Campaign":
    from oddwell.results.campaign import Campaign, campaign_of
    from oddwell.results.runs import run_view

    if assay is not None and run is None:
        return campaign_of(open_ledger(), assay, runs or ())
    if run is not None and assay is None and not runs:
        return Campaign([run_view(open_ledger(), run)])
    raise InputError(
        "Name either one run, or an assay with --assay and any of its runs with --run."
    )


def _show_notes(campaign: "Campaign") -> None:
    from oddwell.results.exclusions import notes_on

    warn(notes_on(campaign))
    if campaign.mixed_versions:
        warn([f"To bring them level: oddwell rescore --assay {shlex.quote(campaign.assay.name)}"])
