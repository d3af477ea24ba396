"""Dose-response curves, with an EC50 only where the doses bracket one."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from oddwell.analysis.treatments import dose_text, gather, total

FITTED, ABOVE, BELOW = "fitted", "above the top dose", "below the lowest dose"
TOO_FEW, NO_TREND = "too few doses", "no steady rise with dose"
FEWEST_DOSES = 3
SLOPES = (0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0)
LOWEST_TOP, HIGHEST_BOTTOM = 0.5, 0.3
FULL_EFFECT_WEIGHT = 0.25  # in doses: the pull towards a top of 1, which a plateau outweighs
WORST_MISFIT = 0.27  # the root mean square distance of the points from their curve


@dataclass(frozen=True)
class Curve:
    """One compound at one time point. The arrays have an entry for each dose, in rising order."""

    compound: str
    timepoint: int | None
    dose_unit: str
    response_name: str
    doses: np.ndarray
    responses: np.ndarray  # from 0 to 1
    replicates: np.ndarray  # wells
    status: str
    midpoint: float  # with the next three, the fitted Hill curve
    slope: float
    bottom: float
    top: float

    @property
    def ec50(self) -> float | None:
        return self.midpoint if self.status == FITTED else None

    @property
    def text(self) -> str:
        if self.status == TOO_FEW:
            return f"No EC50: {TOO_FEW} ({len(self.doses)}; a curve needs {FEWEST_DOSES})"
        if self.status == NO_TREND:
            return f"No EC50: {NO_TREND}"
        if self.status == FITTED:
            return f"EC50 {dose_text(self.midpoint, self.dose_unit)}"
        bound = self.doses[-1 if self.status == ABOVE else 0]
        return f"EC50 {self.status} ({dose_text(bound, self.dose_unit)})"

    @property
    def line(self) -> tuple[np.ndarray, np.ndarray]:
        """The doses and responses of the fitted curve; both are empty if there is none."""
        if self.status in (TOO_FEW, NO_TREND):
            return np.empty(0), np.empty(0)
        doses = np.geomspace(self.doses[0], self.doses[-1], 60)
        rise = _hill(np.log(doses / self.midpoint), self.slope)
        return doses, self.bottom + (self.top - self.bottom) * rise


def fit_curves(wells: pd.DataFrame, solvent_phenotype: str | None) -> list[Curve]:
    """Fit every compound and time point that has a usable well at a dose above zero.

    The response is the share of a dose's `images` that are `changed_images`. With no solvent
    phenotype to have changed from, it is the share of wells called novel.
    """
    if solvent_phenotype is None:
        name = "Share of wells called novel"
        wells = wells.assign(images=1, changed_images=wells["outcome"] == "novel")
    else:
        name = f"Share of images not called {solvent_phenotype}"
    points = _points(wells[wells["role"] != "negative"])
    if points.empty:
        return []
    doses, responses, replicates = (points[c].to_numpy() for c in ("dose", "response", "wells"))
    _, starts, counts = np.unique(points["series"], return_index=True, return_counts=True)
    midpoint, slope, bottom, top, misfit = _fit_hill(np.log(doses), responses, starts, counts)
    midpoint = np.exp(midpoint)
    status = np.select(
        [
            counts < FEWEST_DOSES,
            misfit > WORST_MISFIT,
            midpoint > doses[starts + counts - 1] * 1.001,
            midpoint < doses[starts] / 1.001,
        ],
        [TOO_FEW, NO_TREND, ABOVE, BELOW],
        FITTED,
    )
    series = points.iloc[starts]
    timepoints = [None if pd.isna(time) else int(time) for time in series["timepoint"].tolist()]
    spans = [slice(start, start + count) for start, count in zip(starts, counts, strict=True)]
    fits = zip(*(part.tolist() for part in (status, midpoint, slope, bottom, top)), strict=True)
    return [
        Curve(compound, time, unit, name, doses[span], responses[span], replicates[span], *fit)
        for compound, time, unit, span, fit in zip(
            series["compound"], timepoints, series["dose_unit"], spans, fits, strict=True
        )
    ]


def _points(wells: pd.DataFrame) -> pd.DataFrame:
    points, wells = gather(wells)
    images, changed = (
        total(wells, wells[column].where(wells["called"], 0))
        for column in ("images", "changed_images")
    )
    points["wells"] = total(wells, wells["called"])
    points["response"] = changed / np.maximum(images, 1)
    return points[(images > 0) & (points["dose"] > 0)]


def _hill(log_ratio: np.ndarray, slope: np.ndarray | float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * slope * log_ratio)


def _fit_hill(
    log_doses: np.ndarray, responses: np.ndarray, starts: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Fit all series at once by least squares, on a grid that closes in: it cannot diverge.

    Returns the log midpoint, slope, bottom, top and misfit (5, series). A series is `counts`
    points from one of `starts`.
    """
    lowest, highest = log_doses[starts], log_doses[starts + counts - 1]
    bottom = np.zeros(len(starts))
    effects = responses - np.repeat(bottom, counts)
    squares = np.add.reduceat(effects**2, starts)
    best, least = np.zeros((5, len(starts))), np.full(len(starts), np.inf)
    centre, reach = (lowest + highest) / 2, (highest - lowest) / 2 + 3
    for _ in range(3):
        for step, slope in product(np.linspace(-1, 1, 15), SLOPES):
            midpoint = centre + step * reach
            rise = _hill(log_doses - np.repeat(midpoint, counts), slope)
            cross, own = (np.add.reduceat(rise * other, starts) for other in (effects, rise))
            height = (cross + FULL_EFFECT_WEIGHT * (1 - bottom)) / (own + FULL_EFFECT_WEIGHT)
            top = np.clip(bottom + height, LOWEST_TOP, 1)
            error = np.maximum(squares - 2 * (top - bottom) * cross + (top - bottom) ** 2 * own, 0)
            loss = error + FULL_EFFECT_WEIGHT * (1 - top) ** 2
            fit = np.broadcast_arrays(midpoint, slope, bottom, top, np.sqrt(error / counts))
            best, least = np.where(loss < least, fit, best), np.minimum(loss, least)
        centre, reach = best[0], reach / 6
    return best
