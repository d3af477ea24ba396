"""Commands that submit and change runs."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from oddwell.cli import options
from oddwell.cli.options import AssayName, Pattern, PlateMapFile, RunName, author, open_ledger
from oddwell.cli.output import say, warn
from oddwell.errors import InputError
from oddwell.terms import RunState
from oddwell.wording import counted

if TYPE_CHECKING:
    from oddwell.results.campaign import Campaign

Wait = Annotated[bool, Option("--wait/--no-wait", help="Wait for the run to finish.")]


def submit(
    path: Annotated[Path, Argument(help="An instrument's folder, a folder of images, or a table.")],
    assay: AssayName,
    name: Annotated[str | None, Option(metavar="RUN", help="Default: the folder's name.")] = None,
    platemap: PlateMapFile = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the run to finish.")] = False,
    pattern: Pattern = None,
    conditions: options.Conditions = None,
    confirm: options.Confirm = False,
    pixel_size: options.PixelSize = None,
    remap: Annotated[
        options.Remap | None,
        Option(help=f"Correct the map of images that were submitted before. {options.REMAP}"),
    ] = None,
    new_assay: Annotated[
        bool,
        Option(
            "--new-assay",
            help="Create the assay without a model: find its actives, and name its images later.",
            rich_help_panel=options.NEW_ASSAY,
        ),
    ] = False,
    channels: options.Channels = None,
    projection: options.Projection = None,
    grid: options.Grid = None,
    weights: options.Weights = None,
) -> None:
    """Screen images with an assay's active model."""
    from oddwell.cli.following import see_through
    from oddwell.intake import submit as intake
    from oddwell.results.assays import assay_names

    if not new_assay and (channels or projection or grid or weights):
        raise InputError("--channels, --projection, --grid and --weights go with --new-assay.")
    imaging = options.imaging(channels, projection, grid, weights) if new_assay else None
    request = intake.Request(
        path,
        assay,
        author(),
        name,
        platemap,
        pattern,
        new_assay=imaging,
        conditions=conditions,
        confirm=confirm,
        pixel_size=pixel_size,
        remap=remap,
    )
    ledger = open_ledger()
    if new_assay and assay.strip() in assay_names(ledger):
        warn([f"Assay {assay.strip()!r} is there already, so no new one is made."])
    submission = intake.submit(ledger, request)
    if submission.is_new:
        say(f"Submitted {counted(submission.images, 'image')} as run {submission.run}.")
    else:
        say(
            f"These images were already submitted, as run {submission.run}. Use `oddwell rescore` "
            "for a newer model, or a new --name for a second run."
        )
    warn(submission.notes)
    see_through(ledger, submission.run, wait)


def platemap(
    run: RunName,
    file: Annotated[Path, Argument(help="The plate map.")],
    conditions: options.Conditions = None,
    confirm: options.Confirm = False,
    remap: Annotated[options.Remap, Option(help=options.REMAP)] = "merge",
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would change.")] = False,
) -> None:
    """Attach a plate map to a run, or correct its map."""
    from oddwell.cli.following import follow
    from oddwell.cli.summaries import show_map_change, show_run
    from oddwell.intake.platemaps import attach_platemap, platemap_doubts, preview_platemap
    from oddwell.plates.maps.platemap import read_platemap
    from oddwell.results.status import run_status

    ledger, given = open_ledger(), read_platemap(file)
    if dry_run:
        show_map_change(preview_platemap(ledger, run, given, remap))
        return warn([*platemap_doubts(ledger, run, given, conditions), *given.notes])
    had_finished = run_status(ledger, run).state == RunState.FINISHED
    warn(attach_platemap(ledger, run, given, conditions, remap=remap, confirm=confirm))
    if had_finished:
        follow(ledger, run)
    return show_run(ledger, run)


def watch(
    folder: Annotated[Path, Argument(exists=True, file_okay=False, help="Where plates arrive.")],
    assay: AssayName,
    platemap: PlateMapFile = None,
    pattern: Pattern = None,
    conditions: options.Conditions = None,
    confirm: options.Confirm = False,
    pixel_size: options.PixelSize = None,
    settle: Annotated[
        float, Option(min=0.1, help="Seconds without a change before a plate counts as finished.")
    ] = 300,
) -> None:
    """Submit each plate that appears in a folder, once it is fully written."""
    from oddwell.intake.submit import Request
    from oddwell.intake.watch import watch as watch_folder

    request = Request(
        folder,
        assay,
        "watcher",
        platemap=platemap,
        pattern=pattern,
        conditions=conditions,
        confirm=confirm,
        pixel_size=pixel_size,
    )
    submissions = watch_folder(open_ledger(), request, settle)
    say(f"Watching {folder}. Stop with Ctrl-C.")
    for submission in submissions:
        say(f"Submitted {counted(submission.images, 'image')} as run {submission.run}.")
        warn(submission.notes)


def cancel(run: RunName) -> None:
    """Stop a run. What is decided is kept."""
    from oddwell.screening import runs

    runs.cancel(open_ledger(), run)
    say(f"Cancelled. Go on with: oddwell resume {shlex.quote(run)}")


def resume(run: RunName, wait: Wait = True) -> None:
    """Carry on with a run that was interrupted, cancelled or failed."""
    from oddwell.cli.following import see_through
    from oddwell.screening import runs

    ledger = open_ledger()
    runs.resume(ledger, run)
    see_through(ledger, run, wait)


def retry(run: RunName, wait: Wait = True) -> None:
    """Read a run's unreadable images again."""
    from oddwell.cli.following import see_through
    from oddwell.results.runs import run_view
    from oddwell.screening import runs

    ledger = open_ledger()
    if not (count := runs.retry_errors(ledger, run)):
        say("Nothing can be retried. A field that lacked files needs a new submission.")
    elif run_view(ledger, run).state == RunState.CANCELLED:
        images, command = counted(count, "image"), f"oddwell resume {shlex.quote(run)}"
        say(f"The run is cancelled. {images} will be read again when it goes on: {command}")
    else:
        say(f"Trying {counted(count, 'image')} again.")
        see_through(ledger, run, wait)


def rescore(
    run: options.AnyRun = None,
    assay: options.CampaignAssay = None,
    version: Annotated[int | None, Option(help="Default: the active version.")] = None,
    wait: Wait = True,
) -> None:
    """Decide a run, or all of an assay's, with another model version. Old decisions are kept."""
    from oddwell.cli.campaign import chosen_campaign
    from oddwell.cli.following import see_through
    from oddwell.cli.summaries import show_rescored
    from oddwell.results.runs import run_view
    from oddwell.screening import runs

    campaign = chosen_campaign(run, assay, None)
    if run is None:
        return _bring_level(campaign, version, wait)
    ledger, before = campaign.ledger, campaign.runs[0].version
    runs.rescore(ledger, run, version)
    see_through(ledger, run, wait)
    return show_rescored(run_view(ledger, run), before, wait)


def _bring_level(campaign: "Campaign", version: int | None, wait: bool) -> None:
    from oddwell.cli.following import follow
    from oddwell.screening.runs import rescore_outdated

    if version is not None:
        raise InputError("An assay's runs are brought to its active version. Promote that first.")
    if not (names := rescore_outdated(campaign)):
        return say("No finished run lacks the active version, so there is nothing to rescore.")
    for name in names if wait else ():
        follow(campaign.ledger, name)
    return say(f"{'Rescored' if wait else 'Rescoring'} {counted(len(names), 'run')}.")
