"""A run's compounds as they are stored: active, like what, new, and how potent."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import func, select
from sqlalchemy.orm import aliased

from oddwell.analysis.answers import STOPPED_BELOW, SeriesAnswer
from oddwell.analysis.compounds import rank_hits
from oddwell.analysis.curves import BELOW, NO_TREND, Curve
from oddwell.analysis.treatments import CONTROLS
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import Image, Run
from oddwell.plates.maps.conditions import stated_mode, structure_of
from oddwell.plates.maps.doses import to_base_unit
from oddwell.results.decisions import Results
from oddwell.results.runs import RunView
from oddwell.results.series import setting_of
from oddwell.screening.screens import Knowledge
from oddwell.terms import CALLED, END_POINT, Outcome, Purpose, Role
from oddwell.wording import compound_gist, counted, percent

LEAST_LIKENESS = 0.25  # a faint effect may be no surprise, and yet be like no phenotype
SOUND = 1e6  # added to a hit's score, so that single wells and flat curves rank last
UNNAMED = dict.fromkeys(("mode_id", "nearest", "unexplained", "hit_score", "hit_evidence"))
UNNAMED |= {"is_novel": False}
UNJUDGED = UNNAMED | dict.fromkeys(("active", "q_value", "activity", "growth_effect", "curve"))
UNJUDGED |= dict.fromkeys(("effective_dose", "effect", "effect_error"))

Rows = dict[int, dict[str, Any]]  # by the number of their series


def compound_rows(
    run: RunView,
    treatments: pd.DataFrame,
    wells: pd.DataFrame,
    series: Sequence[SeriesAnswer],
    known: Knowledge,
) -> list[dict[str, Any]]:
    """A row for each series of `treatments`. `wells` are theirs, with their final calls."""
    rows = _described(run, treatments, wells)
    for answer in series:
        rows[answer.number] |= _judged(answer, known)
    _mark_hits_by_blends(series, wells, rows)
    # Without solvent wells or a solvent phenotype, only the calls of the wells tell what is new.
    by_calls = [
        number
        for number, row in rows.items()
        if row["active"] is not False and row["unexplained"] is None
    ]
    if run.version_id and by_calls:
        _mark_hits_by_calls(run, wells[wells.series.isin(by_calls)], rows)
    for number in wells.series[wells.is_unfamiliar & wells.excluded.isna()].unique():
        rows[number] |= UNNAMED
    return [*rows.values()]


def _described(run: RunView, treatments: pd.DataFrame, wells: pd.DataFrame) -> Rows:
    """What the plate map says of each series, and which of its wells count."""
    counts = wells.excluded.isna() & wells.outcome.isin([*CALLED, Outcome.UNSCORED])
    stated = wells.expected.where(wells.expected.notna(), wells.extra.map(stated_mode))
    stated = stated.where(stated.notna() | (wells.role != Role.POSITIVE), "")
    facts = wells.assign(
        wells=counts,
        excluded_wells=wells.excluded.notna(),
        top_dose=wells.dose.where(counts),
        is_control=wells.role.isin(CONTROLS),
        reference=stated,
        structure=wells.extra.map(structure_of),
    ).groupby("series")
    ways = {"wells": "sum", "excluded_wells": "sum", "top_dose": "max", "is_control": "all"}
    facts = facts.agg(ways | {"reference": "first", "structure": "first"}).to_dict("index")
    repeats, rows = _repeats(run, wells[counts]), {}
    for one in treatments.drop_duplicates("series").itertuples():
        unit, own = None if np.isnan(one.dose) else one.dose_unit, facts[one.series]
        time = int(one.timepoint) if run.is_timed else END_POINT
        rows[one.series] = UNJUDGED | own
        rows[one.series] |= {
            "identity": compound_gist(one.compound),
            "setting": setting_of(one.conditions, time, unit),
            "compound": one.compound,
            "conditions": one.conditions,
            "timepoint": time,
            "dose_unit": unit,
            "top_dose": None if np.isnan(top := own["top_dose"]) else to_base_unit(top, unit)[0],
            "repeats": sorted(repeats[one.series]) or None,
        }
    return rows


def _repeats(run: RunView, wells: pd.DataFrame) -> dict[int, set[int]]:
    """For each series, the assay's other runs that hold any of the same images."""
    other = aliased(Image)
    runs = select(Run.id).filter_by(assay_id=run.assay.id, purpose=Purpose.SCREENING)
    siblings = {id_ for (id_,) in read_rows(run.ledger, runs)} - {run.id}
    unit = func.coalesce(Image.well_id, -Image.id) if run.has_wells else Image.id
    query = select(unit, other.run_id).join_from(Image, other, other.digest == Image.digest)
    query = query.where(Image.run_id == run.id, other.run_id != run.id)
    runs_of_well, found = defaultdict[int, set[int]](set), defaultdict[int, set[int]](set)
    for well_id, run_id in read_rows(run.ledger, query.distinct()) if siblings else ():
        runs_of_well[well_id] |= {run_id} & siblings
    repeated = wells[wells.well_id.isin(runs_of_well)]
    for well_id, number in zip(repeated.well_id, repeated.series, strict=True):
        found[number] |= runs_of_well[well_id]
    return found


def _judged(answer: SeriesAnswer, known: Knowledge) -> dict[str, Any]:
    row: dict[str, Any] = {"active": answer.active, "q_value": answer.q_value}
    row |= {"curve": answer.curve and vars(answer.curve), "growth_effect": answer.growth}
    if answer.evidence is None:
        return row
    screen, best = answer.screen, answer.rows[answer.evidence.rows]
    activities = screen.wells["activity"].to_numpy()[best]
    if len(activities := activities[~np.isnan(activities)]):
        row["activity"] = float(activities.mean())
    if answer.effect is not None:
        row |= {
            "effect": answer.effect.astype("<f2").tobytes(),
            "effect_error": answer.effect_error,
        }
    if answer.active and answer.curve:
        lowest = answer.curve.ec50 or screen.doses[best].min()
        row["effective_dose"] = to_base_unit(float(lowest), answer.curve.unit)[0]
    if likeness := answer.likeness:
        ids, nearest = known.phenotype_ids, None if likeness.is_new else likeness.nearest
        row |= {"is_novel": answer.is_new, "unexplained": likeness.unexplained}
        is_like_any = any(cosine >= LEAST_LIKENESS for *_, cosine in likeness.closest)
        row["mode_id"] = ids[nearest] if nearest is not None and is_like_any else None
        row["nearest"] = [(ids[at], name, round(cos, 3)) for at, name, cos in likeness.closest]
    return row


def _mark_hits_by_blends(series: Sequence[SeriesAnswer], wells: pd.DataFrame, rows: Rows) -> None:
    """An effect that has become a known one by its last time point was only on its way there."""
    in_time = sorted((row for row in rows.values() if row["active"]), key=lambda r: r["timepoint"])
    ends_known = {(row["compound"], row["conditions"]): row["mode_id"] for row in in_time}
    novel = (wells.excluded.isna() & (wells.outcome == Outcome.NOVEL)).groupby(wells.series).sum()
    novel = novel.to_dict()
    for answer in series:
        row, likeness = rows[answer.number], answer.likeness
        is_hit = row["is_novel"] and not ends_known[row["compound"], row["conditions"]]
        if likeness and answer.evidence and is_hit and not row["is_control"]:
            is_replicated = len(answer.evidence.rows) > 1
            text = f"Novel in {novel[answer.number]} of {counted(len(answer.rows), 'well')}"
            text += ". " if is_replicated else ", not replicated. "
            share = percent(round(likeness.unexplained, 2))
            text += f"Known phenotypes leave {share} of its effect unexplained."
            doubt = _doubt(row["compound"], answer.curve)
            row["hit_evidence"] = f"{text} {doubt}".strip()
            row["hit_score"] = max(likeness.surprise, 0) + SOUND * (is_replicated and not doubt)


def _doubt(compound: str, curve: Curve | None) -> str:
    status = curve.status if curve else None
    if " + " in compound and status in (NO_TREND, BELOW):
        return "It does not change with the first compound's dose, so it may be the partner's."
    return "It does not rise steadily with dose." * (status == NO_TREND)


def _mark_hits_by_calls(run: RunView, wells: pd.DataFrame, rows: Rows) -> None:
    """Also gives each active series among `wells` its mode: the commonest changed call."""
    ranked = rank_hits(wells[~(wells.growth < STOPPED_BELOW)])  # lack of growth is no new shape
    hits = {(hit.compound, hit.conditions, hit.timepoint): hit for hit in ranked.itertuples()}
    ids = {name: id_ for id_, name in run.assay.names.items()}
    changed = wells[wells.excluded.isna() & wells.phenotype.notna()]
    changed = changed[changed.phenotype != Results(run).solvent]
    modes = changed.groupby("series").phenotype.agg(lambda calls: calls.mode().iloc[0])
    for number in wells.series.unique():
        row = rows[number]
        if hit := hits.get((row["compound"], row["conditions"], row["timepoint"] % END_POINT)):
            row |= {"hit_score": -hit.rank, "hit_evidence": hit.evidence}
        if row["active"]:
            row |= {"is_novel": bool(hit), "mode_id": None if hit else ids.get(modes.get(number))}
