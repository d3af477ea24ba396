"""The last job of a run: its wells against solvent, its compounds, and its plates' verdicts."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import delete, func, select, update

from oddwell import npz
from oddwell.analysis.answers import (
    SOLVENT,
    STOPPED_BELOW,
    SeriesAnswer,
    WellAnswer,
    answer_series,
    answer_wells,
)
from oddwell.analysis.controls import FAIL
from oddwell.analysis.treatments import gather
from oddwell.jobs import notices, queue
from oddwell.ledger import answer_tables as stored
from oddwell.ledger.database import Ledger, insert_rows
from oddwell.ledger.exclusions import (
    Exclusion,
    accepted_plates,
    artefacts,
    excluded_contents,
    why_excluded,
)
from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.tables import Decision, Image, Run, WellDecision
from oddwell.results.calls import image_decided
from oddwell.results.decisions import FAILED_PLATE, Results
from oddwell.results.runs import RunView, run_view
from oddwell.screening.compounds import compound_rows
from oddwell.screening.screens import Knowledge, Screens, load_screens
from oddwell.screening.treatments import sort_if_unsorted
from oddwell.screening.unfamiliar import as_unfamiliar, unfamiliar_plates
from oddwell.screening.verdicts import judge_plates
from oddwell.screening.wells import Rows, store_well_decisions, well_decisions
from oddwell.terms import CALLED, Outcome

CLEARED = "Cleared: its fields are lit as usual, but nothing is in them."
STOPPED = "Growth has stopped: it covers under a fifth of what the solvent wells do."
BY_REPLICATES = "It shows the new effect of its compound's other wells."
MOST_DIFFERENCES = 400

Key = tuple[int, int]  # a well's id and a time point


class Pass(NamedTuple):
    """The answers for some of a run's plates."""

    screens: Screens
    series: list[SeriesAnswer]
    wells: dict[Key, dict[str, Any]]
    calls: dict[Key, dict[str, Any]]  # changes to well decisions


def answer_run(ledger: Ledger, job: queue.Claim) -> None:
    """For the run's version, and for any other that scored it and has lost its answers."""
    run = run_view(ledger, read_value(ledger, select(Run.name).filter_by(id=job.run_id)))
    sort_if_unsorted(ledger, run.id)
    others = (replace(run, version_id=v.id, network_id=v.network_id) for v in run.other_versions())
    made = {}
    for view in [run, *(view for view in others if not _has_answers(view))]:
        _decide_wells_again(view, job)
        made[view.version_id] = _answer(view)
    with ledger.write() as session:
        queue.finish(session, job)
        notices.plates_judged(session, run.id, made[run.version_id][0][stored.PlateAnswer])
        for version_id, (tables, calls) in made.items():
            key = {"run_id": run.id, "version_id": version_id}
            for table, rows in tables.items():
                session.execute(delete(table).filter_by(**key))
                insert_rows(session, table, (row | key for row in rows))
            if calls:
                session.execute(update(WellDecision), calls)


def _has_answers(run: RunView) -> bool:
    query = select(stored.RunAnswer.id).filter_by(run_id=run.id, version_id=run.version_id)
    return read_value(run.ledger, query) is not None


def _decide_wells_again(run: RunView, job: queue.Claim) -> None:
    """On the plates where anything is excluded, or once was."""
    labelled = Image.digest.in_(artefacts(run.assay.id, ever=True))
    excluded = Image.digest.in_(excluded_contents(run.assay.id, ~Exclusion.is_acceptance))
    plates = select(Image.plate_id).where(Image.run_id == run.id, labelled | excluded).distinct()
    for (plate_id,) in read_rows(run.ledger, plates):
        if plate_id and run.version_id:
            rows = well_decisions(run.ledger, run.assay.id, run.version_id, plate_id)
            with run.ledger.write() as session:
                queue.confirm(session, job)
                store_well_decisions(session, rows)


def _answer(run: RunView) -> tuple[dict[Any, Rows], Rows]:
    """The rows for each table of answers, and the changes to well decisions."""
    known = Knowledge.of(run)
    replicates = Results(run, by_verdicts=False).replicates().reset_index(names="well_id")
    treatments, treated = gather(replicates)
    treated["series"] = treatments.series.to_numpy()[treated.treatment]
    done = _pass(run, known, replicates, load_screens(run, known, treated))
    verdicts = judge_plates(run, _called_again(replicates, done, run), done.screens)
    failed = {id_ for id_, verdict in verdicts.items() if verdict["status"] == FAIL}
    accepted = {id_ for (id_,) in read_rows(run.ledger, accepted_plates(run.id))}
    if failed := failed - accepted:
        # Such a plate's wells keep their calls. It sets no noise or centre for the others.
        sound = _pass(run, known, replicates, load_screens(run, known, treated, failed))
        done = sound._replace(wells=done.wells | sound.wells, calls=done.calls | sound.calls)
        treated.loc[treated.plate_id.isin(failed) & treated.excluded.isna(), "excluded"] = (
            FAILED_PLATE
        )
    treated = _called_again(treated, done, run)
    unfamiliar = unfamiliar_plates(done.screens, treated)
    unvouched = (unfamiliar.keys() & verdicts.keys()) - accepted
    verdicts |= {id_: as_unfamiliar(verdicts[id_], unfamiliar[id_]) for id_ in unvouched}
    treated["is_unfamiliar"] = treated.plate_id.isin(unvouched)
    tables: dict[Any, Rows] = {
        stored.RunAnswer: [{"differences": _differences(done.series)}],
        stored.PlateAnswer: [
            {"plate_id": id_, "verdict": verdict, "is_left_out": id_ in failed}
            for id_, verdict in verdicts.items()
        ],
        stored.WellAnswer: [*done.wells.values()],
        stored.CompoundAnswer: compound_rows(run, treatments, treated, done.series, known),
    }
    return tables, [*done.calls.values()]


def _pass(run: RunView, known: Knowledge, replicates: pd.DataFrame, screens: Screens) -> Pass:
    done, by_images = Pass(screens, answer_series([*screens.values()]), {}, {}), _image_shares(run)
    pending = replicates[replicates.outcome == Outcome.PENDING]
    undecided = set(zip(pending.well_id, pending.timepoint, strict=True))
    for (timepoint, _), screen in screens.items():
        answers = answer_wells(screen, done.series, known.false_reject)
        screen.wells["activity"] = [answer.activity for answer in answers]
        for well, answer in zip(screen.wells.itertuples(), answers, strict=True):
            key = well.well_id, timepoint
            place = {"well_id": well.well_id, "timepoint": timepoint}
            done.wells[key] = place | {"activity": answer.activity, "growth": answer.growth}
            done.wells[key]["fractions"] = _fractions(known, answer) or by_images.get(key)
            if known.calls_wells and answer.nearest is not None and key not in undecided:
                call = _call(known, answer, well.is_cleared)
                done.calls[key] = place | {"version_id": run.version_id} | call
    return done


def _differences(series: list[SeriesAnswer]) -> bytes | None:
    """Some among replicates: the solvent wells are too few to show all the ways to differ."""
    screens = {id(one.screen): one.screen for one in series if one.active}
    found = []
    for screen in screens.values():
        rows = screen.differences(MOST_DIFFERENCES, ["treatment"])
        rows = rows if len(rows) > 1 else screen.differences(2, ["series"])
        found.append(rows[:: 1 + len(rows) * len(screens) // MOST_DIFFERENCES])
    return npz.pack(rows=np.vstack(found).astype("<f2"), signals=screen.signals) if found else None


def _image_shares(run: RunView) -> dict[tuple[int, int], dict[str, float]]:
    """What stands in for a well's fractions without a solvent: the shares of its images' calls."""
    keys = (Image.well_id, Image.timepoint, Decision.outcome, Decision.nearest_id)
    query = select(*keys, func.count()).join(Decision, image_decided(run)).group_by(*keys)
    query = query.where(Image.run_id == run.id, Decision.outcome.in_(CALLED))
    query = query.where(why_excluded(run.assay.id).is_(None))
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
    is_stopped = answer.is_new and answer.growth is not None and answer.growth < STOPPED_BELOW
    reasons = {CLEARED: is_cleared, STOPPED: is_stopped, BY_REPLICATES: answer.by_replicates}
    return {
        "outcome": Outcome.NOVEL if answer.is_new else Outcome.KNOWN,
        "nearest_id": known.phenotype_ids[nearest],
        "runner_up_id": next(iter(others), None),
        "p_value": answer.p_value,
        "reason": next((reason for reason, holds in reasons.items() if holds), None),
    }


def _called_again(wells: pd.DataFrame, done: Pass, run: RunView) -> pd.DataFrame:
    """The wells as they will be once the new calls are stored."""
    wells, names = wells.copy(), run.assay.names
    keys = list(zip(wells.well_id, wells.timepoint, strict=True))
    wells["growth"] = np.array([done.wells.get(key, {}).get("growth") for key in keys], float)
    own = [done.calls.get(key) for key in keys]
    changed = np.array([call is not None for call in own], bool)
    wells.loc[changed, "outcome"] = [str(call["outcome"]) for call in own if call]
    wells.loc[changed, "phenotype"] = [names[call["nearest_id"]] for call in own if call]
    return wells.assign(phenotype=wells.phenotype.where(wells.outcome == Outcome.KNOWN, None))
