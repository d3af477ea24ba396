"""Commands that show model versions, choose among them, and schedule refits."""

from typing import Annotated

from typer import Argument, Option

from oddwell.cli.options import AssayName, author, open_ledger
from oddwell.cli.output import percent, say, show_table

FIGURES = ("known", "false_reject", "left_out_rejection")


def models(
    assay: Annotated[str | None, Option(metavar="NAME", help="Default: every assay.")] = None,
) -> None:
    """List model versions with their held-out figures, refits and promotions."""
    from oddwell.ledger.lookup import find_assay, list_assays, list_versions
    from oddwell.training.refit import list_refits
    from oddwell.training.versions import history

    with open_ledger().read() as session:
        assays = [find_assay(session, assay)] if assay else list_assays(session)
        if not assays:
            say("There is no assay yet. Start with `oddwell train --help`.")
        for found in assays:
            say(f"Assay {found.name}", "bold")
            versions = list_versions(session, found.id)
            active = "pinned" if found.pinned else "active"
            rows = [
                (
                    *(v.number, active if v.id == found.active_version_id else ""),
                    *(
                        v.fit_settings["method"],
                        len(v.phenotypes),
                        sum(p["images"] for p in v.phenotypes),
                    ),
                    *(percent(v.figures[name]) for name in FIGURES),
                )
                for v in versions
            ]
            headers = ("Version", "", "Method", "Phenotypes", "Images")
            show_table((*headers, "Known", "False rejects", "Left-out rejection"), rows)
            numbers = {version.id: version.number for version in versions}
            events = [
                (
                    event.created_at,
                    event.author,
                    f"{event.action}: version {numbers[event.version_id]}",
                )
                for event in history(session, found.id)
            ] + [
                (refit.created_at, refit.author, f"fit {refit.outcome}: {refit.reason}")
                for refit in list_refits(session, found.id)
            ]
            newest = sorted(events, reverse=True)[:20]
            say()
            dated = [(f"{when.astimezone():%Y-%m-%d %H:%M}", *rest) for when, *rest in newest]
            show_table(("When", "Who", "What"), dated)
            say()


def promote(
    version: Annotated[int, Argument(help="The version's number.")], assay: AssayName
) -> None:
    """Use a version for new runs."""
    from oddwell.training import versions

    versions.promote(open_ledger(), assay, version, author())
    say(f"Version {version} of {assay} is now active.")


def rollback(assay: AssayName) -> None:
    """Go back to the version that was active before."""
    from oddwell.training import versions

    say(f"Version {versions.roll_back(open_ledger(), assay, author())} of {assay} is active again.")


def pin(assay: AssayName) -> None:
    """Keep the active version: new ones wait until you promote them."""
    from oddwell.training import versions

    versions.set_pinned(open_ledger(), assay, True, author())
    say(f"{assay} is pinned to its active version.")


def unpin(assay: AssayName) -> None:
    """Let refits promote new versions again."""
    from oddwell.training import versions

    versions.set_pinned(open_ledger(), assay, False, author())
    say(f"{assay} is no longer pinned.")


def schedule(
    assay: AssayName,
    when: Annotated[
        str | None, Argument(help="A time of day (02:00), a cron expression, or off.")
    ] = None,
    timezone: Annotated[str | None, Option(help="Such as Europe/Paris.")] = None,
) -> None:
    """Show or set when an assay refits."""
    from zoneinfo import ZoneInfo

    from oddwell.jobs.cron import next_due, schedule_text
    from oddwell.ledger.columns import utc_now
    from oddwell.ledger.lookup import find_assay
    from oddwell.training.schedule import set_schedule

    ledger = open_ledger()
    if when or timezone:
        set_schedule(ledger, assay, when, timezone)
    with ledger.read() as session:
        found = find_assay(session, assay)
    say(f"Refits of {found.name}: {schedule_text(found)} ({found.timezone}).")
    if due := next_due(found, utc_now()):
        local = due.astimezone(ZoneInfo(found.timezone))
        say(f"The next is at {local:%Y-%m-%d %H:%M}, if `oddwell up` or a scheduler is running.")
