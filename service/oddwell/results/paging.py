"""A run's decisions a page at a time, for a program that fetches them over a network.

A run's images and wells are fixed at submission, so pages neither skip nor repeat a row while it
goes on. A cursor also holds the model version, so a rescore does not mix two in one listing.
"""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import pandas as pd

from oddwell.errors import InputError
from oddwell.ledger.database import Ledger
from oddwell.results.answers import await_answers
from oddwell.results.campaign import Campaign
from oddwell.results.decisions import Results
from oddwell.results.exclusions import notes_on
from oddwell.results.runs import run_view

Level = Literal["image", "well", "compound"]
Place = tuple[int, int]  # the id of an image or plate, if any, and how many of its rows to skip
Placed = list[tuple[Place, Any]]


@dataclass(frozen=True)
class Page:
    model_version: int | None
    rows: list[Any]
    next_cursor: str | None  # None after the last row


@dataclass(frozen=True)
class CampaignPage:
    runs: dict[str, int | None]  # the model version of each
    notes: list[str]
    rows: list[Any]
    next_cursor: str | None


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


def campaign_page(campaign: Campaign, limit: int, cursor: str | None = None) -> CampaignPage:
    if not (parts := re.fullmatch(r"campaign-([0-9]{1,9})-([0-9]{1,9})", cursor or "campaign-0-0")):
        raise InputError("The cursor did not come from a page of a campaign.")
    placed = _series(campaign, (int(parts[1]), int(parts[2])), limit + 1)
    following = "campaign-{}-{}".format(*placed[limit][0]) if len(placed) > limit else None
    versions = {run.name: run.version.number if run.version else None for run in campaign.runs}
    rows = [row for _, row in placed[:limit]]
    return CampaignPage(versions, notes_on(campaign), rows, following)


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
    return _series(Campaign([results.run]), start, count)


def _series(campaign: Campaign, start: Place, count: int) -> Placed:
    """A place is the number of a compound, and how many of its series to skip."""
    await_answers(*campaign.runs)
    names = campaign.names(limit=count + 1, offset=start[0])
    own = groupby(campaign.series(names), lambda one: one.key[0])
    placed = [
        ((number, at), one)
        for number, (_, series) in enumerate(own, start[0])
        for at, one in enumerate(series)
    ]
    return placed[start[1] :][:count]


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")
