"""A run's compounds as they are stored: active, like what, new, and how potent."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from oddwell.analysis.answers import SeriesAnswer
from oddwell.analysis.compounds import rank_hits
from oddwell.analysis.families import find_families
from oddwell.results.decisions import Results
from oddwell.results.runs import RunView
from oddwell.terms import Outcome, Role
from oddwell.wording import counted, percent

UNJUDGED = dict.fromkeys(
    ("active", "q_value", "activity", "mode_id", "unexplained", "family", "curve")
) | {"is_novel": False, "hit_rank": None, "hit_evidence": None}


def compound_rows(
    run: RunView,
    treatments: pd.DataFrame,
    wells: pd.DataFrame,
    series: Sequence[SeriesAnswer],
    phenotype_ids: Sequence[int],
) -> list[dict[str, Any]]:
    """A row for each series of `treatments`. `wells` are theirs, with their final calls."""
    has_samples = set(wells.series[~wells.role.isin([Role.NEGATIVE, Role.POSITIVE])])
    rows: dict[int, dict[str, Any]] = {
        one.series: UNJUDGED
        | {"compound": one.compound, "timepoint": int(one.timepoint)}
        | {"dose_unit": None if np.isnan(one.dose) else one.dose_unit}
        | {"is_control": one.series not in has_samples}
        for one in treatments.drop_duplicates("series").itertuples()
    }
    for answer in series:
        rows[answer.number] |= _judged(answer, phenotype_ids)
    for number, family in find_families(series).items():
        rows[number]["family"] = family
    hits = _hits_by_blends(series, wells, rows)
    # Without solvent wells or a solvent phenotype, only the calls of the wells tell what is new.
    by_calls = [
        number
        for number, row in rows.items()
        if row["active"] is not False and row["unexplained"] is None
    ]
    called = dict(_hits_by_calls(run, wells[wells.series.isin(by_calls)], rows))
    order = dict.fromkeys([*(rows[number]["compound"] for number in hits), *called])
    hits |= {n: called[rows[n]["compound"]] for n in by_calls if rows[n]["compound"] in called}
    ranks = {compound: rank for rank, compound in enumerate(order, 1)}
    for number, evidence in hits.items():
        rows[number] |= {"hit_rank": ranks[rows[number]["compound"]], "hit_evidence": evidence}
    return [*rows.values()]


def _judged(answer: SeriesAnswer, phenotype_ids: Sequence[int]) -> dict[str, Any]:
    row: dict[str, Any] = {"active": answer.active, "q_value": answer.q_value}
    row |= {"curve": answer.curve and asdict(answer.curve)}
    if answer.evidence:
        row["activity"] = float(answer.wells.activity.iloc[answer.evidence.rows].mean())
    if likeness := answer.likeness:
        nearest = None if likeness.is_new else likeness.blend.nearest
        row |= {"is_novel": nearest is None, "unexplained": likeness.unexplained}
        row |= {"mode_id": None if nearest is None else phenotype_ids[nearest]}
    return row


def _hits_by_blends(
    series: Sequence[SeriesAnswer], wells: pd.DataFrame, rows: dict[int, dict[str, Any]]
) -> dict[int, str]:
    """The evidence by series, best first: replicated ones, then by how surely they are new.

    An effect that has become a known one by its last time point was only on its way there.
    """
    in_time = sorted((row for row in rows.values() if row["active"]), key=lambda r: r["timepoint"])
    ends_new = {row["compound"]: row["is_novel"] for row in in_time}
    novel = (wells.outcome == Outcome.NOVEL).groupby(wells.series).sum()
    found = []
    for answer in series:
        row, likeness = rows[answer.number], answer.likeness
        is_hit = row["is_novel"] and ends_new[row["compound"]] and not row["is_control"]
        if likeness and answer.evidence and is_hit:
            count = len(answer.evidence.rows)
            text = f"Novel in {novel[answer.number]} of {counted(len(answer.rows), 'well')}"
            text += ", not replicated. " if count == 1 else ". "
            share = percent(round(likeness.unexplained, 2))
            text += f"Known phenotypes leave {share} of its effect unexplained."
            found.append((count > 1, likeness.surprise, answer.number, text))
    return {number: text for *_, number, text in sorted(found, reverse=True)}


def _hits_by_calls(
    run: RunView, wells: pd.DataFrame, rows: dict[int, dict[str, Any]]
) -> list[tuple[str, str]]:
    """Also gives each active series among `wells` its mode: the commonest changed call."""
    if run.version_id is None or wells.empty:
        return []
    hits = rank_hits(wells)
    ids = {name: id_ for id_, name in run.assay.names.items()}
    changed = wells[wells.phenotype.notna() & (wells.phenotype != Results(run).solvent)]
    modes = changed.groupby("series").phenotype.agg(lambda calls: calls.mode().iloc[0])
    new = set(zip(hits.compound, hits.timepoint, strict=True))
    for number in wells.series.unique():
        if (row := rows[number])["active"]:
            row["is_novel"] = (row["compound"], row["timepoint"]) in new
            row["mode_id"] = None if row["is_novel"] else ids.get(modes.get(number))
    return list(zip(hits.compound, hits.evidence, strict=True))
