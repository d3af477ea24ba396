"""A run's decisions a page at a time, for a program that fetches them over a network.

A run's images and wells are fixed at submission, so pages neither skip nor repeat a row while it
goes on. A cursor also holds the model version, so a rescore does not mix two in one listing.
"""

import re
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.errors import InputError
from oddwell.ledger.database import Ledger
from oddwell.ledger.tables import Plate
from oddwell.results.decisions import Results

Level = Literal["image", "well"]
Place = tuple[int, int]  # the id of an image or plate, and how many of its rows to pass over


@dataclass(frozen=True)
class Page:
    model_version: int | None
    rows: list[dict[str, Any]]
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
    with ledger.read() as session:
        results = Results.of(session, run_name, version)
        fetch = _images if level == "image" else _wells
        placed = fetch(session, results, start, limit + 1)
    version = results.provenance["model_version"]
    following = None
    if len(placed) > limit:
        id_, passed = placed[limit][0]
        following = f"{level}-{version or 0}-{id_}-{passed}"
    return Page(version, [row for _, row in placed[:limit]], following)


def _images(
    session: Session, results: Results, start: Place, count: int
) -> list[tuple[Place, dict[str, Any]]]:
    table = results.images(session, start[0] - 1, count)
    return [((id_, 0), row) for id_, row in zip(table.index, _records(table), strict=True)]


def _wells(
    session: Session, results: Results, start: Place, count: int
) -> list[tuple[Place, dict[str, Any]]]:
    placed: list[tuple[Place, dict[str, Any]]] = []
    plates = select(Plate.id).where(Plate.run_id == results.run_id, Plate.id >= start[0])
    for plate_id in session.scalars(plates.order_by(Plate.id)).all():
        passed = start[1] if plate_id == start[0] else 0
        table = results.wells(session, [plate_id]).iloc[passed : passed + count - len(placed)]
        placed += [((plate_id, n), row) for n, row in enumerate(_records(table), passed)]
        if len(placed) == count:
            break
    return placed


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")
