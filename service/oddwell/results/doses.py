"""A campaign's wells, and its compound tables: a row for each dose, or for each series."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from oddwell.analysis.compounds import summarise_doses
from oddwell.analysis.curves import Curve
from oddwell.errors import NotFoundError
from oddwell.ledger.database import batches
from oddwell.ledger.tables import Image
from oddwell.results.campaign import NAMES_AT_ONCE, Campaign
from oddwell.results.decisions import Results
from oddwell.results.runs import RunView, decided_alike, plates_of, with_any_image
from oddwell.results.series import Match, Series, conditions_gist, read_conditions, setting_of
from oddwell.terms import END_POINT, REJECTIONS, Outcome
from oddwell.wording import compound_gist, gist

PLATES_AT_ONCE, PLATES_SEARCHED = 50, 2000  # for all their wells, and for a few compounds
TEXTS = ["plate", "well", "compound", "conditions", "dose_unit", "role", "outcome", "phenotype"]
TEXTS += ["excluded", "run"]
NUMBERS = ["timepoint", "dose", "novelty", "activity", "growth", "digest"]
# Of a series, repeated on the row of each dose.
ANSWER_TYPES = {
    "hit_rank": "Int64",
    "hit_evidence": "string",
    "ec50": "Float64",
    "ec50_note": "string",
    "ec50_readout": "string",
    "active": "boolean",
    "q_value": "Float64",
    "mode": "string",
    "unexplained": "Float64",
    "family": "Int64",
    **dict.fromkeys(("ec50_low", "ec50_high", "top_effect", "slope"), "Float64"),
    **dict.fromkeys(("growth_effect", "retest"), "string"),
    **dict.fromkeys(("runs_judged", "runs_active"), "Int64"),
    "nearest_phenotype": "string",
    "phenotype_similarity": "Float64",
    "nearest_reference": "string",
    "reference_similarity": "Float64",
    "looks_like": "string",
}


def wells_of(campaign: Campaign, series: Sequence[Series] | None = None) -> pd.DataFrame:
    """The replicates of some series' compounds, or of all, as `summarise_doses` takes them.

    Each also has its `run`, its `id` and its compound's `identity`. One that several runs hold is
    given once, and compounds and conditions have one spelling.
    """
    runs, names = campaign.runs, None
    if series is not None:
        spellings = campaign.spellings([one.key[0] for one in series])
        runs = [run for run in runs if run.id in spellings] or runs[:1]
        names = sorted({name for own in spellings.values() for name in own})
    wells = _joined([*_replicates(runs, names)])
    order = wells.run.map({run.name: at for at, run in enumerate(runs)})
    wells = wells.iloc[order.argsort(kind="stable")].reset_index(drop=True)
    timed = [run.name for run in with_any_image(runs, Image.timepoint != 0)]
    wells["timepoint"] = wells.timepoint.astype(int).where(wells.run.isin(timed), END_POINT)
    return _pooled(wells)


def dose_pages(campaign: Campaign) -> Iterator[pd.DataFrame]:
    """A row for each treatment, with the answers for its series. Every page has every column."""
    wells = wells_of(campaign).sort_values("compound", kind="stable", ignore_index=True)
    if wells.empty:
        raise NotFoundError(
            f"{campaign.name!r} has no compounds. Attach a plate map with `oddwell platemap`."
        )
    calls = [*sorted(set(wells.phenotype[wells.outcome == Outcome.KNOWN])), *map(str, REJECTIONS)]
    shares = [f"share_{call}" for call in calls]
    headers = condition_headers(wells.conditions.unique(), shares)
    starts = wells.identity.drop_duplicates()
    ends = [*starts.index[NAMES_AT_ONCE::NAMES_AT_ONCE], len(wells)]
    pages = campaign.series_pages(starts.tolist())
    for start, end, series in zip(starts.index[::NAMES_AT_ONCE], ends, pages, strict=True):
        table = summarise_doses(wells[start:end])
        absent = pd.DataFrame(0.0, table.index, shares).add(table.share_novel * 0, axis=0)
        filled = table.filter(shares).combine_first(absent)[shares]
        table = pd.concat([table.drop(columns=shares, errors="ignore"), filled], axis=1)
        table = table.join(_answers(table, series)).assign(timepoint=table.timepoint % END_POINT)
        yield _with_conditions(table, headers)


def series_table(series: Sequence[Series], headers: dict[str, str]) -> pd.DataFrame:
    """A row for each, with what a chemist reads first on the left."""
    first = ["active", "hit_rank", "mode", "retest", "ec50", "dose_unit", "ec50_note"]
    rows = [
        {
            "compound": one.compound,
            "timepoint": one.timepoint % END_POINT,
            "dose_unit": one.dose_unit,
        }
        | {headers[gist(name)]: value for name, value in one.conditions.items()}
        | _answer_columns(one, one.curve)
        | {"replicates": sum(run.wells for run in one.runs if run.is_counted)}
        | {"excluded_wells": sum(run.excluded_wells for run in one.runs)}
        | {"is_control": one.is_control, "smiles": one.structure}
        for one in series
    ]
    last = ["replicates", "excluded_wells", "is_control", "smiles"]
    columns = dict.fromkeys(
        ["compound", *headers.values(), "timepoint", *first, *ANSWER_TYPES, *last]
    )
    return pd.DataFrame(rows, columns=[*columns]).astype(ANSWER_TYPES)


def condition_headers(stored: Sequence[str], taken: Sequence[str] = ()) -> dict[str, str]:
    """The column of each condition, by the gist of its name. One that we also use gains `map_`."""
    ours = {*TEXTS, *NUMBERS, *ANSWER_TYPES, *map(gist, taken), *OTHER_COLUMNS}
    headers: dict[str, str] = {}
    for name in (name for conditions in stored for name in read_conditions(conditions)):
        headers.setdefault(gist(name), f"map_{name}" if gist(name) in ours else name)
    return headers


OTHER_COLUMNS = (
    *("call", "replicates", "agreement", "failed_wells", "pending_wells", "excluded_wells"),
    *("is_control", "smiles", "run", "assay", "model_version", "method", "network", "software"),
)


def _replicates(runs: Sequence[RunView], compounds: list[str] | None) -> Iterator[pd.DataFrame]:
    """At least one page. Plates of many runs are read together, as a run may be a single plate."""
    for run in with_any_image(runs, Image.well_id.is_(None)) or runs[:1]:
        yield _slim(Results(run, compounds).lone_images().assign(run=run.name))
    plates = plates_of(runs)
    for alike in decided_alike(runs):
        names = {plate.id: run.name for run in alike for plate in plates[run.id]}
        for ids in batches(names, PLATES_AT_ONCE if compounds is None else PLATES_SEARCHED):
            wells = Results(alike[0], compounds).wells(ids)
            yield _slim(wells.assign(run=wells.plate_id.map(names)))


def _slim(table: pd.DataFrame) -> pd.DataFrame:
    table = table.loc[table.compound.fillna("") != "", TEXTS + NUMBERS].reset_index(names="id")
    for column in TEXTS:  # so that a million rows share a few strings
        codes, texts = pd.factorize(table[column])
        table[column] = np.array([*texts, None], object)[codes]
    return table


def _joined(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def _pooled(wells: pd.DataFrame) -> pd.DataFrame:
    latest = wells[::-1]
    wells["identity"] = wells.compound.map(
        {name: compound_gist(name) for name in wells.compound.unique()}
    )
    for column, meaning in (("compound", compound_gist), ("conditions", conditions_gist)):
        usual: dict[str, str] = {}
        texts = {text: usual.setdefault(meaning(text), text) for text in latest[column].unique()}
        wells[column] = wells[column].map(texts).astype(object)
    if len({*wells.run}) > 1:
        last = wells.groupby(["identity", "digest"]).run.transform("last")
        wells = wells[last.isna() | (last == wells.run)]
    return wells.drop(columns="digest")


def _answers(doses: pd.DataFrame, series: Sequence[Series]) -> pd.DataFrame:
    by_key, made, rows = {one.key: one for one in series}, {}, []
    units = doses.dose_unit.where(doses.dose.notna(), None)
    for place in zip(doses.compound, doses.conditions, doses.timepoint, units, strict=True):
        if place not in made:
            one = by_key.get((compound_gist(place[0]), setting_of(*place[1:])))
            curve = one.curve if one else None
            # Another series of the compound may have brought its doses to the base unit.
            curve = curve.in_base_unit() if curve and curve.unit != place[3] else curve
            made[place] = _answer_columns(one, curve) if one else {}
        rows.append(made[place])
    return pd.DataFrame(rows, doses.index, [*ANSWER_TYPES]).astype(ANSWER_TYPES)


def _answer_columns(series: Series, curve: Curve | None) -> dict[str, Any]:
    columns = {name: value for name, value in vars(series).items() if name in ANSWER_TYPES}
    columns["retest"] = series.retest and series.retest.value
    judged = [run.active for run in series.runs if run.is_counted and run.active is not None]
    columns |= {"runs_judged": len(judged), "runs_active": sum(judged)}
    columns["looks_like"] = "; ".join(map(_match_text, series.look_alikes[:3])) or None
    for kind, matches in (("phenotype", series.phenotypes), ("reference", series.references)):
        for match in matches[:1]:
            columns |= {f"nearest_{kind}": match.name, f"{kind}_similarity": match.similarity}
    if curve:
        columns |= {"ec50": curve.ec50, "ec50_note": curve.text}
    if curve and curve.ec50:
        columns |= {"ec50_low": curve.interval[0], "ec50_high": curve.interval[1]}
        columns |= {"ec50_readout": curve.readout}
        columns |= {"slope": curve.slope, "top_effect": curve.top if series.active else None}
    return columns


def _match_text(match: Match) -> str:
    return f"{match.name} ({match.similarity:.2f})"


def _with_conditions(table: pd.DataFrame, headers: dict[str, str]) -> pd.DataFrame:
    stored = table.pop("conditions")
    values = {text: dict(map(_by_gist, read_conditions(text).items())) for text in stored.unique()}
    for name, header in headers.items():
        table[header] = pd.array([values[text].get(name) for text in stored], "string")
    return table


def _by_gist(condition: tuple[str, str]) -> tuple[str, str]:
    return gist(condition[0]), condition[1]
