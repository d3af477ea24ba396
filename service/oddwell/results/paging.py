"""A run's decisions a page at a time, for a program that fetches them over a network.

A run's images and wells are fixed at submission, so pages neither skip nor repeat a row while it
goes on. A cursor also holds the model version, so a rescore does not mix two in one listing.
"""

import re
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from oddwell.errors import InputError
from oddwell.ledger.database import Ledger
from oddwell.results.answers import series_of
from oddwell.results.decisions import Results
from oddwell.results.runs import run_view

Level = Literal["image", "well", "compound"]
Place = tuple[int, int]  # the id of an image or plate, if any, and how many of its rows to skip
Placed = list[tuple[Place, Any]]


@dataclass(frozen=True)
class Page:
    model_version: int | None
    rows: list[Any]
    next_cursor: str | None  # None after the last row


def decisions_page(
    ledger: Ledger,
    run_name: str,
    level: Level,
    limit: int,
    cursor: str | None = None,
    version: int | None = None,
) -> Page:
    start = (0, 0)
    if cursor is not None:
        parts = re.fullmatch(level + r"-([0-9]{1,9})-([0-9]{1,18})-([0-9]{1,9})", cursor)
        if not parts or version not in (None, int(parts[1])):
            raise InputError("The cursor did not come from a page of this level and version.")
        version, start = int(parts[1]) or None, (int(parts[2]), int(parts[3]))
    run = run_view(ledger, run_name, version)
    fetch = {"image": _images, "well": _wells, "compound": _compounds}[level]
    placed = fetch(Results(run), start, limit + 1)
    version = run.version.number if run.version else None
    following = None
    if len(placed) > limit:
        id_, skipped = placed[limit][0]
        following = f"{level}-{version or 0}-{id_}-{skipped}"
    return Page(version, [row for _, row in placed[:limit]], following)


def _images(results: Results, start: Place, count: int) -> Placed:
    table = results.images(start[0] - 1, count)
    return [((id_, 0), row) for id_, row in zip(table.index, _records(table), strict=True)]


def _wells(results: Results, start: Place, count: int) -> Placed:
    placed: Placed = []
    for plate_id in (plate.id for plate in results.run.plates() if plate.id >= start[0]):
        skipped = start[1] if plate_id == start[0] else 0
        table = results.wells([plate_id]).iloc[skipped : skipped + count - len(placed)]
        for number, row in enumerate(_records(table), skipped):
            shares = {c.removeprefix("fraction_"): row[c] for c in results.fraction_columns}
            placed.append(((plate_id, number), row | {"fractions": shares}))
        if len(placed) == count:
            break
    return placed


def _compounds(results: Results, start: Place, count: int) -> Placed:
    found = series_of(results.run, limit=count, offset=start[1])
    return [((0, number), one) for number, one in enumerate(found, start[1])]


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")
