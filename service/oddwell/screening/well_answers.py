"""Wells' answers as they are stored. A large run's rows are made only as they are written."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import func, select

from oddwell.analysis.single_wells import WellAnswer
from oddwell.ledger.database import batches
from oddwell.ledger.exclusions import why_excluded
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import Decision, Image
from oddwell.results.calls import image_decided
from oddwell.results.runs import RunView
from oddwell.screening.screens import Knowledge
from oddwell.terms import CALLED, Outcome

Key = tuple[int, int]  # a well's id and a time point
Answers = dict[Key, WellAnswer]
Row = dict[str, Any]


def answer_rows(run: RunView, known: Knowledge, wells: Answers) -> Iterator[Row]:
    """A new effect has no blend: the known phenotypes that come closest to it are not in it."""
    unblended = {key for key, one in wells.items() if one.shares is None or one.is_new}
    by_images, names = _image_shares(run, unblended), [*map(str, known.phenotype_ids)]

    def row(key: Key, answer: WellAnswer) -> Row:
        fractions = by_images.get(key)
        if key not in unblended:
            fractions = dict(zip(names, (round(one, 3) for one in answer.fractions), strict=True))
        measured = {"activity": answer.activity, "growth": answer.growth, "fractions": fractions}
        return {"well_id": key[0], "timepoint": key[1]} | measured

    return map(row, wells, wells.values())


def called_again(
    run: RunView, known: Knowledge, table: pd.DataFrame, wells: Answers, calls: Answers
) -> pd.DataFrame:
    """A table of wells, as it will be once the new calls are stored."""
    growth = np.full(len(table), np.nan)
    outcome, phenotype = (
        table[name].to_numpy(object, copy=True) for name in ("outcome", "phenotype")
    )
    for row, key in enumerate(zip(table.well_id, table.timepoint.tolist(), strict=True)):
        if (answer := wells.get(key)) and answer.growth is not None:
            growth[row] = answer.growth
        if answer := calls.get(key):
            outcome[row], phenotype[row] = (
                answer.outcome,
                run.assay.names[known.nearest_id(answer)],
            )
    phenotype[outcome != Outcome.KNOWN] = None
    texts = pd.DataFrame({"outcome": outcome, "phenotype": phenotype}, table.index, dtype=object)
    return table.assign(growth=growth, **texts)


def _image_shares(run: RunView, wells: Collection[Key]) -> dict[Key, dict[str, float]]:
    """The fractions of wells that have no blend: the shares of their images' calls."""
    keys = (Image.well_id, Image.timepoint, Decision.outcome, Decision.nearest_id)
    query = select(*keys, func.count()).join(Decision, image_decided(run)).group_by(*keys)
    query = query.where(Decision.outcome.in_(CALLED), why_excluded(run.assay.id).is_(None))
    counts: dict[Key, Counter[str]] = defaultdict(Counter)
    for batch in batches(sorted({well_id for well_id, _ in wells}), 5000):
        rows = read_rows(run.ledger, query.where(Image.well_id.in_(batch)))
        for well_id, time, outcome, nearest_id, images in rows:
            counts[well_id, time][str(nearest_id) if outcome == Outcome.KNOWN else ""] += images
    return {
        key: {id_: round(images / own.total(), 3) for id_, images in own.items() if id_}
        for key, own in counts.items()
    }
