"""Judging each plate of a run by its controls, at each well's last time point."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import select

from oddwell.analysis.controls import NO_CONTROLS, WellCall, judge_plate
from oddwell.analysis.screen import Screen
from oddwell.ledger.labels import find_phenotype
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import PlateWell
from oddwell.results.runs import RunView, on_plates_of
from oddwell.screening.screens import Screens, trained_controls
from oddwell.terms import Outcome, Role

JUDGED_BY = ["well_id", "timepoint", "plate_id", "role", "compound", "dose", "expected"]
JUDGED_BY += ["outcome", "phenotype", "novelty", "coverage", "excluded"]


def judge_plates(run: RunView, called: pd.DataFrame, screens: Screens) -> dict[int, dict[str, Any]]:
    """By plate id. `called` has a row for each well and time point.

    With no model, a plate is judged by its Z′ alone, if it has one.
    """
    if not run.has_wells:
        return {}
    called = called.loc[called.outcome != Outcome.PENDING, JUDGED_BY].sort_values("timepoint")
    latest = called.drop_duplicates("well_id", keep="last").set_index("well_id")
    places = select(PlateWell.id, PlateWell.row, PlateWell.column, PlateWell.baseline)
    places = places.where(on_plates_of(run.id))
    listed = pd.DataFrame(read_rows(run.ledger, places), columns=places.selected_columns.keys())
    wells = listed.join(latest[latest.excluded.isna()], "id", "inner")
    expected, trained_on = _expected(run, set(wells.expected.dropna())), trained_controls(run)
    rows = {
        (well_id, time): row
        for (time, _), screen in screens.items()
        for row, well_id in screen.wells.well_id[screen.wells.role != Role.SAMPLE].items()
        if well_id not in trained_on
    }

    def profiles(plate: list[Any]) -> dict[int, tuple[np.ndarray, np.ndarray | None]]:
        """Of one plate's controls, by id."""
        by_screen: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
        for well in plate:
            if (row := rows.get((well.id, well.timepoint))) is not None:
                by_screen[well.timepoint, well.baseline][well.id] = row
        return {
            well_id: seen
            for key, own in by_screen.items()
            for well_id, seen in zip(
                own, _as_answers_see(screens[key], [*own.values()]), strict=True
            )
        }

    def call(well: Any, profile: np.ndarray | None, known: np.ndarray | None) -> WellCall:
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
        plate, last = [*own.itertuples()], own.timepoint.max()
        latest_screens = (screen for (time, _), screen in screens.items() if time == last)
        shift = min(
            filter(None, (screen.shift(plate_id) for screen in latest_screens)), default=None
        )
        controls = profiles(plate)
        calls = [call(well, *controls.get(well.id, (None, None))) for well in plate]
        verdict = judge_plate(calls, run.assay.names.get(solvent_id or 0), shift)
        coverage = own.coverage[own.role == Role.NEGATIVE].dropna().median()
        if run.version or (verdict.summary and verdict.status != NO_CONTROLS):
            verdicts[int(plate_id)] = verdict.to_json() | {
                "solvent_coverage": None if pd.isna(coverage) else float(coverage)
            }
    return verdicts


def _as_answers_see(screen: Screen, rows: list[int]) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Wells of one plate, each with its part along the model's phenotypes."""
    profiles = screen.profiles[np.array(rows)]
    if space := screen.known or screen.own:
        profiles = space.whiten(np.nan_to_num(profiles - screen.centre(rows[0])))
    if screen.known and screen.blends and len(screen.blends.directions):
        return [*zip(profiles, profiles @ screen.blends.directions.T, strict=True)]
    return [(profile, None) for profile in profiles]


def _expected(run: RunView, names: set[str]) -> dict[str, str]:
    """Today's name of each phenotype that the plate map expects."""
    with run.ledger.read() as session:
        found = {name: find_phenotype(session, run.assay.id, name) for name in names}
    return {name: phenotype.name if phenotype else name for name, phenotype in found.items()}
