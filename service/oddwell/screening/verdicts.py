"""Judging each plate of a run by its controls, at each well's last time point."""

from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import select

from oddwell.analysis.controls import NO_CONTROLS, WellCall, judge_plate
from oddwell.ledger.labels import find_phenotype
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import PlateWell
from oddwell.results.runs import RunView, on_plates_of
from oddwell.screening.screens import Screens, trained_controls
from oddwell.terms import Outcome, Role


def judge_plates(run: RunView, called: pd.DataFrame, screens: Screens) -> dict[int, dict[str, Any]]:
    """By plate id. `called` has a row for each well and time point.

    With no model, a plate is judged by its Z′ alone, if it has one.
    """
    if not run.has_wells:
        return {}
    called = called[called.outcome != Outcome.PENDING].sort_values("timepoint")
    latest = called.drop_duplicates("well_id", keep="last").set_index("well_id")
    places = select(PlateWell.id, PlateWell.row, PlateWell.column, PlateWell.baseline)
    places = places.where(on_plates_of(run.id))
    listed = pd.DataFrame(read_rows(run.ledger, places), columns=places.selected_columns.keys())
    wells = listed.join(latest[latest.excluded.isna()], "id", "inner")
    expected, trained_on = _expected(run, set(wells.expected.dropna())), trained_controls(run)
    rows = {
        (well_id, time): row
        for (time, _), screen in screens.items()
        for row, well_id in enumerate(screen.wells.well_id)
    }

    def call(well: Any) -> WellCall:
        row, profile, known = rows.get((well.id, well.timepoint)), None, None
        if row is not None and well.role != Role.SAMPLE and well.id not in trained_on:
            screen = screens[well.timepoint, well.baseline]
            profile = screen.profiles[row]
            if space := screen.known or screen.own:  # so that Z′ sees the wells as answers do
                profile = space.whiten(np.nan_to_num(profile - screen.centre(row)))
            if screen.known and screen.blends and len(screen.blends.directions):
                known = screen.blends.directions @ profile
        return WellCall(
            row=well.row,
            column=well.column,
            role=well.role,
            expected=expected.get(well.expected),
            outcome=well.outcome,
            phenotype=well.phenotype,
            novelty=None if pd.isna(well.novelty) else well.novelty,
            vector=profile,
            trained_on=well.id in trained_on,
            compound=well.compound,
            dose=0 if pd.isna(well.dose) else well.dose,
            baseline=well.baseline,
            known=known,
        )

    solvent_id = run.version and run.version.solvent_phenotype_id
    verdicts = {}
    for plate_id, own in wells.groupby("plate_id"):
        latest_screens = (s for (time, _), s in screens.items() if time == own.timepoint.max())
        shift = min(
            filter(None, (screen.shift(plate_id) for screen in latest_screens)), default=None
        )
        calls = [*map(call, own.itertuples())]
        verdict = judge_plate(calls, run.assay.names.get(solvent_id or 0), shift)
        coverage = own.coverage[own.role == Role.NEGATIVE].dropna().median()
        if run.version or (verdict.summary and verdict.status != NO_CONTROLS):
            verdicts[int(plate_id)] = verdict.to_json() | {
                "solvent_coverage": None if pd.isna(coverage) else float(coverage)
            }
    return verdicts


def _expected(run: RunView, names: set[str]) -> dict[str, str]:
    """Today's name of each phenotype that the plate map expects."""
    with run.ledger.read() as session:
        found = {name: find_phenotype(session, run.assay.id, name) for name in names}
    return {name: phenotype.name if phenotype else name for name, phenotype in found.items()}
