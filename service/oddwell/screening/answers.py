"""The last job of a run: its wells against solvent, its compounds, and its plates' verdicts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.orm import Session

from oddwell import npz
from oddwell.analysis.answers import STOPPED_BELOW, SeriesAnswer, answer_series, answer_wells
from oddwell.analysis.controls import FAIL
from oddwell.analysis.treatments import gather
from oddwell.jobs import notices, queue
from oddwell.ledger import answer_tables as stored
from oddwell.ledger.database import Ledger, batches, insert_rows
from oddwell.ledger.exclusions import (
    Exclusion,
    accepted_plates,
    artefacts,
    excluded_contents,
)
from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.tables import Image, Run, WellDecision
from oddwell.results.decisions import FAILED_PLATE, Results
from oddwell.results.runs import RunView, run_view
from oddwell.screening.compounds import compound_rows
from oddwell.screening.screens import Knowledge, Screens, load_screens
from oddwell.screening.treatments import sort_if_unsorted
from oddwell.screening.unfamiliar import as_unfamiliar, unfamiliar_plates
from oddwell.screening.verdicts import judge_plates
from oddwell.screening.well_answers import Answers, Row, answer_rows, called_again
from oddwell.screening.wells import store_well_decisions, well_decisions
from oddwell.terms import Outcome

CLEARED = "Cleared: its fields are lit as usual, but nothing is in them."
STOPPED = "Growth has stopped: it covers under a fifth of what the solvent wells do."
BY_REPLICATES = "It shows the new effect of its compound's other wells."
MOST_DIFFERENCES = 400


class Pass(NamedTuple):
    """The answers for some of a run's plates."""

    screens: Screens
    series: list[SeriesAnswer]
    wells: Answers
    calls: Answers  # those that replace a well's decision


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
            _store_calls(session, version_id, calls)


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


def _answer(run: RunView) -> tuple[dict[Any, Iterable[Row]], Iterable[Row]]:
    """The rows for each table of answers, and the changes to well decisions."""
    known = Knowledge.of(run)
    replicates = Results(run, by_verdicts=False).replicates().reset_index(names="well_id")
    treatments, treated = gather(replicates)
    treated["series"] = treatments.series.to_numpy()[treated.treatment]
    done = _pass(known, replicates, load_screens(run, known, treated))
    verdicts = judge_plates(
        run, called_again(run, known, replicates, done.wells, done.calls), done.screens
    )
    failed = {id_ for id_, verdict in verdicts.items() if verdict["status"] == FAIL}
    accepted = {id_ for (id_,) in read_rows(run.ledger, accepted_plates(run.id))}
    if failed := failed - accepted:
        # Such a plate's wells keep their calls. It sets no noise or centre for the others.
        sound = _pass(known, replicates, load_screens(run, known, treated, failed))
        done = sound._replace(wells=done.wells | sound.wells, calls=done.calls | sound.calls)
        treated.loc[treated.plate_id.isin(failed) & treated.excluded.isna(), "excluded"] = (
            FAILED_PLATE
        )
    treated = called_again(run, known, treated, done.wells, done.calls)
    unfamiliar = unfamiliar_plates(done.screens, treated)
    unvouched = (unfamiliar.keys() & verdicts.keys()) - accepted
    verdicts |= {id_: as_unfamiliar(verdicts[id_], unfamiliar[id_]) for id_ in unvouched}
    treated["is_unfamiliar"] = treated.plate_id.isin(unvouched)
    tables: dict[Any, Iterable[Row]] = {
        stored.RunAnswer: [{"differences": _differences(done.series)}],
        stored.PlateAnswer: [
            {"plate_id": id_, "verdict": verdict, "is_left_out": id_ in failed}
            for id_, verdict in verdicts.items()
        ],
        stored.WellAnswer: answer_rows(run, known, done.wells),
        stored.CompoundAnswer: compound_rows(run, treatments, treated, done.series, known),
    }
    return tables, _call_rows(known, done.calls)


def _pass(known: Knowledge, replicates: pd.DataFrame, screens: Screens) -> Pass:
    done = Pass(screens, answer_series([*screens.values()]), {}, {})
    pending = replicates[replicates.outcome == Outcome.PENDING]
    undecided = set(zip(pending.well_id, pending.timepoint, strict=True))
    for (timepoint, _), screen in screens.items():
        answers = answer_wells(screen, done.series, known.false_reject)
        screen.wells["activity"] = np.array([answer.activity for answer in answers], float)
        for well_id, answer in zip(screen.wells.well_id, answers, strict=True):
            done.wells[key := (well_id, timepoint)] = answer
            if known.calls_wells and answer.nearest is not None and key not in undecided:
                done.calls[key] = answer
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


def _call_rows(known: Knowledge, calls: Answers) -> Iterator[Row]:
    """The changes to well decisions, for `_store_calls`."""
    for (well_id, timepoint), answer in calls.items():
        nearest_id, shares = known.nearest_id(answer), answer.fractions
        others = (
            own for own in zip(shares, known.phenotype_ids, strict=True) if own[1] != nearest_id
        )
        is_stopped = answer.is_new and answer.growth is not None and answer.growth < STOPPED_BELOW
        reason = STOPPED if is_stopped else BY_REPLICATES if answer.by_replicates else None
        yield {
            "well": well_id,
            "time": timepoint,
            "outcome": answer.outcome,
            "nearest_id": nearest_id,
            "runner_up_id": max(others, key=lambda own: own[0], default=(0, None))[1],
            "p_value": answer.p_value,
            "reason": CLEARED if answer.is_cleared else reason,
        }


def _store_calls(session: Session, version_id: int | None, rows: Iterable[Row]) -> None:
    place: Row = {
        "well_id": bindparam("well"),
        "timepoint": bindparam("time"),
        "version_id": version_id,
    }
    for batch in batches(rows, 5000):
        session.connection().execute(update(WellDecision).filter_by(**place), batch)
