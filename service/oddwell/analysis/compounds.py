"""What each compound did at each dose, and which compounds are reproducibly novel.

Both take a row for each well and time point, with `timepoint`, `compound`, `conditions`, `dose`,
`dose_unit`, `role`, `outcome`, `phenotype`, `novelty`, `activity`, `growth` and `excluded`.
An image that stands as a replicate has no `well`.
"""

import numpy as np
import pandas as pd

from oddwell.analysis.answers import STOPPED_BELOW
from oddwell.analysis.treatments import CONTROLS, EXCLUDED, SERIES, gather, total
from oddwell.terms import FAILED, NO_GROWTH, REJECTIONS, Outcome
from oddwell.wording import dose_text

MIXED = "mixed"  # the call when no class has more replicates than every other
NAMING = ["compound", "conditions", "dose", "dose_unit", "timepoint"]


def summarise_doses(wells: pd.DataFrame) -> pd.DataFrame:
    """A row for each treatment, with the call of most of its replicates."""
    treatments, wells = gather(wells)
    calls = (
        wells["phenotype"].astype(object).where(wells["outcome"] == Outcome.KNOWN, wells["outcome"])
    )
    classes = [*sorted(set(calls[wells["outcome"] == Outcome.KNOWN])), *map(str, REJECTIONS)]
    votes = np.column_stack([total(wells, calls == name) for name in classes])
    pending, unusable, errors = (
        total(wells, wells["outcome"] == outcome) for outcome in (Outcome.PENDING, *FAILED)
    )
    unscored, excluded = (total(wells, wells["outcome"] == o) for o in (Outcome.UNSCORED, EXCLUDED))
    counted = wells[wells["outcome"] != EXCLUDED].groupby("treatment")
    growth = counted["growth"].median().reindex(treatments.index)
    replicates, most = votes.sum(1), votes.max(1)
    winner, called = np.array(classes, object)[votes.argmax(1)], replicates > 0
    tied = called & ((votes == most[:, None]).sum(1) > 1)
    outcome = np.select(
        [tied, called & np.isin(winner, REJECTIONS), called, pending > 0, unusable > 0, errors > 0],
        [Outcome.AMBIGUOUS, winner, Outcome.KNOWN, Outcome.PENDING, *FAILED],
        np.where(unscored > 0, Outcome.UNSCORED, Outcome.UNUSABLE),
    ).astype(str)
    is_stopped = (growth < STOPPED_BELOW).to_numpy()
    is_excluded = (excluded > 0) & (replicates + unscored + pending == 0)
    known = outcome == Outcome.KNOWN
    shares = votes / np.where(called, replicates, np.nan)[:, None]
    return treatments[NAMING].assign(
        role=wells.groupby("treatment")["role"].first(),
        outcome=outcome,
        phenotype=np.where(known, winner, np.array(None)),
        call=np.select(
            [known, is_stopped, tied, is_excluded], [winner, NO_GROWTH, MIXED, EXCLUDED], outcome
        ),
        replicates=replicates + unscored,
        failed_wells=unusable + errors,
        pending_wells=pending,
        excluded_wells=excluded,
        excluded=wells.groupby("treatment")["excluded"].first(),
        agreement=np.where(replicates > 1, shares.max(1), np.nan),
        novelty=wells[wells["called"]].groupby("treatment")["novelty"].median(),
        activity=counted["activity"].mean(),
        growth=growth,
        **{f"share_{name}": share for name, share in zip(classes, shares.T, strict=True)},
    )


def rank_hits(wells: pd.DataFrame) -> pd.DataFrame:
    """A row for each novel series, best first, describing its strongest run of novel doses.

    A run is reproducible if it holds two novel wells. A single novel well is listed, below those,
    only if nothing speaks against it: it has no replicate, and no higher dose was ordinary.
    """
    runs = _novel_runs(wells[~wells["role"].isin(CONTROLS)])
    runs["reproducible"] = runs["novel_wells"] > 1
    runs["support"] = 2 * runs["novel_wells"] - runs["wells"]  # the wells for, less those against
    hits = (
        runs[runs["reproducible"] | runs["reaches_top"]]
        .sort_values(["reproducible", "support", "novelty"], ascending=False, kind="stable")
        .drop_duplicates(SERIES[:3])
        .reset_index(drop=True)
    )
    hits["evidence"] = [_evidence(hit) for hit in hits.to_dict("records")]
    hits.insert(0, "rank", hits.index + 1)
    return hits.drop(columns=["support", "reaches_top"])


def _novel_runs(wells: pd.DataFrame) -> pd.DataFrame:
    """A row for each unbroken run of doses at which the replicates are mostly novel."""
    doses, wells = gather(wells)
    novel = wells["outcome"] == Outcome.NOVEL
    doses["wells"], doses["novel_wells"] = total(wells, wells["called"]), total(wells, novel)
    doses["novelty"] = wells[novel].groupby("treatment")["novelty"].median()
    doses["replicate"] = np.where(total(wells, wells["well"].notna()) > 0, "well", "image")
    doses = doses[doses["wells"] > 0].copy()  # a dose with no usable well breaks no run
    share = doses["novel_wells"] / doses["wells"]
    is_novel = (share > 0.5) | ((share == 0.5) & (doses["novel_wells"] > 1))
    doses["top"] = doses["series"] != doses["series"].shift(-1)
    run = (~is_novel | (doses["series"] != doses["series"].shift())).cumsum()
    return (
        doses[is_novel]
        .groupby(run[is_novel].to_numpy())
        .agg(
            compound=("compound", "first"),
            conditions=("conditions", "first"),
            timepoint=("timepoint", "first"),
            replicate=("replicate", "first"),
            novel_wells=("novel_wells", "sum"),
            wells=("wells", "sum"),
            novel_doses=("wells", "size"),
            lowest_dose=("dose", "min"),
            highest_dose=("dose", "max"),
            dose_unit=("dose_unit", "first"),
            novelty=("novelty", "median"),
            reaches_top=("top", "any"),
        )
    )


def _evidence(hit: dict) -> str:
    count = f"{hit['novel_wells']} of {hit['wells']} {hit['replicate']}s novel"
    text = count if hit["reproducible"] else f"One novel {hit['replicate']}, not replicated,"
    if np.isnan(hit["lowest_dose"]):
        return text.rstrip(",")
    highest = dose_text(hit["highest_dose"], hit["dose_unit"])
    if hit["novel_doses"] == 1:
        return f"{text} at {highest}"
    lowest = dose_text(hit["lowest_dose"], "")
    return f"{text}, over {hit['novel_doses']} consecutive doses from {lowest} to {highest}"
