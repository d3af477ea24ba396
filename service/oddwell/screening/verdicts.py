"""Judging each plate of a run by its controls, at each well's last time point."""

from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import select

from oddwell.analysis.controls import WellCall, judge_plate
from oddwell.analysis.screen import Screen
from oddwell.ledger.labels import find_phenotype
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import PlateWell
from oddwell.results.runs import RunView, on_plates_of
from oddwell.terms import Outcome, Role


def judge_plates(
    run: RunView, called: pd.DataFrame, screens: dict[int, Screen], trained_on: set[int]
) -> dict[int, dict[str, Any]]:
    """By plate id. `called` has a row for each well and time point. `trained_on` are well ids."""
    if not run.has_wells or run.version is None:
        return {}
    called = called[called.outcome != Outcome.PENDING]
    latest = called.sort_values("timepoint").drop_duplicates("well_id", keep="last")
    latest = latest.set_index("well_id")[["timepoint", "outcome", "phenotype", "novelty"]]
    places = select(PlateWell.id, PlateWell.plate_id, PlateWell.row, PlateWell.column)
    places = places.add_columns(PlateWell.role, PlateWell.expected).where(on_plates_of(run.id))
    listed = pd.DataFrame(read_rows(run.ledger, places), columns=places.selected_columns.keys())
    wells = listed.join(latest, "id", "inner")
    expected = _expected(run, set(wells.expected.dropna()))
    rows = {
        (well_id, time): row
        for time, screen in screens.items()
        for row, well_id in enumerate(screen.wells.well_id)
    }

    def call(well: Any) -> WellCall:
        row, screen = rows.get((well.id, well.timepoint)), screens.get(well.timepoint)
        profile = None
        if screen and row is not None and well.role != Role.SAMPLE and well.id not in trained_on:
            profile = screen.profiles[row]
            if screen.known:  # so that Z′ sees the wells as their calls do
                profile = screen.known.whiten(np.nan_to_num(profile - screen.centre(row)))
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
        )

    solvent, verdicts = run.assay.names.get(run.version.solvent_phenotype_id or 0), {}
    for plate_id, own in wells.groupby("plate_id"):
        screen = screens.get(own.timepoint.max())
        calls, shift = [*map(call, own.itertuples())], screen.shift(plate_id) if screen else None
        verdicts[int(plate_id)] = judge_plate(calls, solvent, shift).to_json()
    return verdicts


def _expected(run: RunView, names: set[str]) -> dict[str, str]:
    """Today's name of each phenotype that the plate map expects."""
    with run.ledger.read() as session:
        found = {name: find_phenotype(session, run.assay.id, name) for name in names}
    return {name: phenotype.name if phenotype else name for name, phenotype in found.items()}
