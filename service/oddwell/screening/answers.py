"""The last job of a run: its wells against solvent, its compounds, and its plates' verdicts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import delete, func, select, update

from oddwell.analysis.answers import SOLVENT, WellAnswer, answer_series, answer_wells
from oddwell.analysis.blends import Blends
from oddwell.analysis.screen import Screen
from oddwell.analysis.treatments import gather
from oddwell.imaging.quality import QualityLimits
from oddwell.jobs import queue
from oddwell.ledger import answer_tables as stored
from oddwell.ledger.database import Ledger, insert_rows, upsert
from oddwell.ledger.lookup import read_rows, read_value, version_or_none
from oddwell.ledger.tables import (
    Decision,
    Image,
    PlateResult,
    PlateWell,
    Run,
    TrainingImage,
    WellDecision,
)
from oddwell.rejection.methods import DEFAULT_METHOD
from oddwell.results.calls import image_decided
from oddwell.results.decisions import Results
from oddwell.results.runs import RunView, on_plates_of, run_view
from oddwell.screening.compounds import compound_rows
from oddwell.screening.profiles import load_wells
from oddwell.screening.verdicts import judge_plates
from oddwell.terms import CALLED, Outcome, Role

CLEARED = "Cleared: its fields are lit as usual, but nothing is in them."
BY_REPLICATES = "It shows the new effect of its compound's other wells."

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Knowledge:
    """What a run's version brings to its answers. An unscored run has none of it."""

    limits: QualityLimits | None = None
    blends: Blends | None = None
    phenotype_ids: tuple[int, ...] = ()  # of each direction, then of the solvent
    calls_wells: bool = False  # by blends, in place of their images' votes
    false_reject: float = 0.05


@dataclass(frozen=True)
class Answers:
    wells: Rows
    compounds: Rows
    calls: Rows  # changes to well decisions
    verdicts: dict[int, dict[str, Any]]  # by plate id


def answer_run(ledger: Ledger, job: queue.Claim) -> None:
    """For the run's version, and for any other that scored it and has lost its answers."""
    run = run_view(ledger, read_value(ledger, select(Run.name).filter_by(id=job.run_id)))
    others = (replace(run, version_id=v.id, network_id=v.network_id) for v in run.other_versions())
    views = [run, *(view for view in others if not _has_answers(view))]
    made = {view.version_id: _answer(view) for view in views}
    with ledger.write() as session:
        queue.finish(session, job)
        for version_id, answers in made.items():
            key = {"run_id": run.id, "version_id": version_id}
            tables = {stored.WellAnswer: answers.wells, stored.CompoundAnswer: answers.compounds}
            for table, rows in tables.items():
                session.execute(delete(table).filter_by(**key))
                insert_rows(session, table, (row | key for row in rows))
            if answers.calls:
                session.execute(update(WellDecision), answers.calls)
            for plate_id, verdict in answers.verdicts.items():
                place, content = (
                    {"plate_id": plate_id, "version_id": version_id},
                    {"verdict": verdict},
                )
                insert = upsert(session, PlateResult).values(place | content)
                session.execute(insert.on_conflict_do_update(index_elements=place, set_=content))


def _has_answers(run: RunView) -> bool:
    query = select(stored.CompoundAnswer.id).filter_by(run_id=run.id, version_id=run.version_id)
    return read_value(run.ledger, query.limit(1)) is not None


def _answer(run: RunView) -> Answers:
    known, replicates = _knowledge(run), Results(run).replicates()
    treatments, treated = gather(replicates.reset_index(names="well_id"))
    treated["series"] = treatments.series.to_numpy()[treated.treatment]
    trained_on = _trained_controls(run)
    screens = dict(_screens(run, known, treated, trained_on))
    series = answer_series([*screens.values()])
    wells, calls, by_images = [], [], _image_shares(run)
    decided = set(zip(replicates.index, replicates.timepoint, replicates.outcome, strict=True))
    for timepoint, screen in screens.items():
        answers = answer_wells(screen, series, known.false_reject)
        screen.wells["activity"] = [answer.activity for answer in answers]
        for well, answer in zip(screen.wells.itertuples(), answers, strict=True):
            key = {"well_id": well.well_id, "timepoint": timepoint}
            fractions = _fractions(known, answer) or by_images.get((well.well_id, timepoint))
            wells.append(key | {"activity": answer.activity, "fractions": fractions})
            is_pending = (*key.values(), Outcome.PENDING) in decided
            if known.calls_wells and answer.nearest is not None and not is_pending:
                call = _call(known, answer, well.is_cleared)
                calls.append(key | {"version_id": run.version_id} | call)
    treated, replicates = (
        _called_again(table, calls, run.assay.names)
        for table in (treated, replicates.reset_index(names="well_id"))
    )
    compounds = compound_rows(run, treatments, treated, series, known.phenotype_ids)
    verdicts = judge_plates(run, replicates, screens, trained_on) if run.version_id else {}
    return Answers(wells, compounds, calls, verdicts)


def _knowledge(run: RunView) -> Knowledge:
    with run.ledger.read() as session:
        if (version := version_or_none(session, run.version_id)) is None:
            return Knowledge()
        limits, settings = QualityLimits.from_json(version.quality_limits), version.fit_settings
        if version.blends is None:
            return Knowledge(limits)
        ids = [one["id"] for one in version.phenotypes if one["id"] != version.solvent_phenotype_id]
        return Knowledge(
            limits,
            Blends.from_bytes(version.blends),
            (*ids, version.solvent_phenotype_id or 0),
            settings["anchor_plates"] and settings["method"] == DEFAULT_METHOD,
            settings["false_reject"],
        )


def _screens(
    run: RunView, known: Knowledge, treated: pd.DataFrame, trained_on: set[int]
) -> Iterator[tuple[int, Screen]]:
    with run.ledger.read() as session:
        by_time = load_wells(session, run.network_id or 0, known.limits, Image.run_id == run.id)
    for timepoint, wells in by_time.items():
        given = treated[treated.timepoint == timepoint].set_index("well_id")
        table = wells.table.join(given[["series", "treatment", "dose", "dose_unit"]], "well_id")
        table[["series", "treatment"]] = table[["series", "treatment"]].fillna(-1).astype(int)
        table["trained_on"] = table.well_id.isin(trained_on)
        yield timepoint, Screen(table, wells.profiles, wells.fields, wells.signals, known.blends)


def _trained_controls(run: RunView) -> set[int]:
    query = select(Image.well_id).join(PlateWell).where(on_plates_of(run.id))
    query = query.join(TrainingImage, TrainingImage.digest == Image.digest)
    query = query.where(TrainingImage.version_id == run.version_id, PlateWell.role != Role.SAMPLE)
    return {row.well_id for row in read_rows(run.ledger, query)}


def _image_shares(run: RunView) -> dict[tuple[int, int], dict[str, float]]:
    """What stands in for a well's fractions without a solvent: the shares of its images' calls."""
    keys = (Image.well_id, Image.timepoint, Decision.outcome, Decision.nearest_id)
    query = select(*keys, func.count()).join(Decision, image_decided(run)).group_by(*keys)
    query = query.where(Image.run_id == run.id, Decision.outcome.in_(CALLED))
    counts: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for well_id, timepoint, outcome, nearest_id, images in read_rows(run.ledger, query):
        counts[well_id, timepoint][str(nearest_id) if outcome == Outcome.KNOWN else ""] += images
    return {
        key: {id_: round(images / own.total(), 3) for id_, images in own.items() if id_}
        for key, own in counts.items()
    }


def _fractions(known: Knowledge, answer: WellAnswer) -> dict[str, float] | None:
    """None for a new effect too: the known phenotypes that come closest to it are not in it."""
    if answer.shares is None or answer.is_new:
        return None
    return dict(zip(map(str, known.phenotype_ids), _shares(answer).round(3).tolist(), strict=True))


def _shares(answer: WellAnswer) -> np.ndarray:
    assert answer.shares is not None
    return np.append(answer.shares, max(1 - answer.shares.sum(), 0))


def _call(known: Knowledge, answer: WellAnswer, is_cleared: bool) -> dict[str, Any]:
    nearest = SOLVENT if answer.nearest is None else answer.nearest
    others = [known.phenotype_ids[at] for at in np.argsort(-_shares(answer), kind="stable")]
    others.remove(known.phenotype_ids[nearest])
    return {
        "outcome": Outcome.NOVEL if answer.is_new else Outcome.KNOWN,
        "nearest_id": known.phenotype_ids[nearest],
        "runner_up_id": next(iter(others), None),
        "p_value": answer.p_value,
        "reason": CLEARED if is_cleared else BY_REPLICATES if answer.by_replicates else None,
    }


def _called_again(wells: pd.DataFrame, calls: Rows, names: dict[int, str]) -> pd.DataFrame:
    """The wells as they will be once the new calls are stored."""
    new = {(call["well_id"], call["timepoint"]): call for call in calls}
    own = [new.get(key) for key in zip(wells.well_id, wells.timepoint, strict=True)]
    changed = np.array([call is not None for call in own], bool)
    wells.loc[changed, "outcome"] = [str(call["outcome"]) for call in own if call]
    wells.loc[changed, "phenotype"] = [names[call["nearest_id"]] for call in own if call]
    return wells.assign(phenotype=wells.phenotype.where(wells.outcome == Outcome.KNOWN, None))
