"""`oddwell inspect`: the dry run."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddwell.cli.output import say, show_table
from oddwell.wording import counted

if TYPE_CHECKING:
    from oddwell.plates.survey import Survey

MAX_ROWS = 50


def inspect(
    path: Annotated[Path, typer.Argument(help="A folder, a table or an image.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every image as JSON.")] = False,
    pattern: Annotated[
        str | None, typer.Option(help="Your own file names, such as '{well}_{site}_{channel}'.")
    ] = None,
    platemap: Annotated[
        Path | None, typer.Option(help="A plate map to hold against the images.")
    ] = None,
    labelled: Annotated[
        bool, typer.Option("--labelled", help="Read it as `train` would, with its labels.")
    ] = False,
) -> None:
    """Show what would be submitted, what is ignored and what is missing. Nothing is stored."""
    from oddwell.plates.checks import check_headers, check_platemap
    from oddwell.plates.platemap import read_platemap
    from oddwell.plates.survey import survey

    given = read_platemap(platemap) if platemap else None
    found = survey(path, pattern=pattern, labelled=labelled, mapped=given.plates if given else ())
    found.platemap = given or found.platemap
    if given:
        found.problems += check_platemap(found, given)
    forms, problems = check_headers(found)
    found.problems += problems
    if as_json:
        typer.echo(json.dumps(found.to_json() | {"forms": forms}))
    else:
        _report(found, forms)
    if not found.images:
        raise typer.Exit(1)


def _report(found: "Survey", forms: list[str]) -> None:
    say(f"{counted(len(found.images), 'image')} ({found.layout or 'no layout'})", "bold")
    for form in forms:
        say(form)
    say()
    _table(
        ("Plate", "Wells", "Sites", "Time points", "Channels", "Found", "Expected"),
        [
            (
                p.name,
                p.wells,
                _span(p.sites),
                len(p.timepoints),
                ", ".join(p.channels),
                p.found,
                p.expected,
            )
            for p in found.plates
        ],
    )
    labels = Counter(image.label for image in found.images if image.label)
    _table(("Label", "Images"), sorted(labels.items()))
    if found.platemap:
        wells = {(image.plate, image.well) for image in found.images if image.well}
        given = [t for plate, well in wells if (t := found.platemap.lookup(plate, well))]
        roles = Counter(treatment.role for treatment in given)
        compounds = {t.compound for t in given if t.compound and t.role == "sample"}
        say(
            f"Plate map: {counted(len(compounds), 'compound')} in "
            f"{counted(roles['sample'], 'well')}, {roles['negative']} negative and "
            f"{roles['positive']} positive control wells\n"
        )
    ignored = defaultdict(list)
    for file, reason in found.ignored:
        ignored[reason].append(file)
    _table(
        ("Ignored", "Files", "For example"),
        [
            (reason, len(files), ", ".join(Path(file).name for file in files[:3]))
            for reason, files in ignored.items()
        ],
    )
    for problem in found.problems[:MAX_ROWS]:
        say(problem, "yellow")
    _say_more(len(found.problems), "more problem")
    if not found.problems:
        say("No problems found in the names and headers.", "green")


def _span(numbers: list[int]) -> str:
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"{numbers[0]}–{numbers[-1]}"
    return ", ".join(map(str, numbers))


def _table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        show_table(headers, rows[:MAX_ROWS])
        _say_more(len(rows), "more row")
        say()


def _say_more(total: int, noun: str) -> None:
    if total > MAX_ROWS:
        say(f"And {counted(total - MAX_ROWS, noun)}, which --json lists.", "yellow")
