"""Plates that look too unlike training for the model to name their effects, or call them new.

Another objective, say, changes how every phenotype looks. Anchoring still brings the solvent back,
and compounds still differ from it, but each known effect then passes for a new one.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from oddwell.analysis.controls import PASS, WARN
from oddwell.analysis.screen import Screen
from oddwell.screening.screens import Screens
from oddwell.terms import Outcome, Role

# In an image's usual distances, since a well's would shrink with its number of fields.
FARTHEST_SOLVENT = 2.0
FEWEST_COMPOUNDS, MOST_NOVEL = 8, 0.8  # in a run that has no solvent to tell by
FAR_SOLVENT = "Its solvent is beyond any ordinary drift, as with another objective or strain."
ALL_NOVEL = "Nearly all of the run is novel, and no solvent shows that the imaging is as usual."


def unfamiliar_plates(screens: Screens, treated: pd.DataFrame) -> dict[int, str]:
    """Why, by plate id. `treated` is from `gather`, with the wells' final calls.

    An early time point, or one strain of several, may have a look of its own.
    """
    if not any(screen.anchors for screen in screens.values()):
        return dict.fromkeys(_all_novel(treated), ALL_NOVEL)
    by_plate: dict[int, dict[int, list[float]]] = {}
    for (time, _), screen in screens.items():
        for plate, distance in _solvent_distances(screen):
            by_plate.setdefault(plate, {}).setdefault(time, []).append(distance)
    latest = {plate: min(times[max(times)]) for plate, times in by_plate.items()}
    return {plate: FAR_SOLVENT for plate, least in latest.items() if least > FARTHEST_SOLVENT}


def as_unfamiliar(verdict: dict[str, Any], why: str) -> dict[str, Any]:
    status = WARN if verdict["status"] == PASS else verdict["status"]
    summary = f"{verdict['summary']} {why} So it gives no modes or hits."
    return verdict | {"status": status, "summary": summary, "is_unfamiliar": True}


def _solvent_distances(screen: Screen) -> Iterable[tuple[int, float]]:
    """From training's solvent, for each plate. One that has none borrows the others'."""
    if (blends := screen.blends) and screen.anchors:
        for plate in screen.wells.plate.unique().tolist():
            shift = blends.shift(screen.anchors.centre(plate) - blends.centre)
            yield plate, float(np.sqrt(shift @ shift / blends.whiten.energy))


def _all_novel(treated: pd.DataFrame) -> list[int]:
    called = treated[treated.called & treated.excluded.isna()]
    called = called[called.timepoint == called.timepoint.max()]
    enough = called.compound[called.role != Role.NEGATIVE].nunique() >= FEWEST_COMPOUNDS
    if enough and (called.outcome == Outcome.NOVEL).mean() > MOST_NOVEL:
        return called.plate_id.dropna().astype(int).unique().tolist()
    return []
