"""Dose-response curves, with an EC50 only where the doses bracket one."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from oddwell.analysis.treatments import dose_text, gather, total
from oddwell.terms import Outcome, Role

FITTED, ABOVE, BELOW = "fitted", "above the top dose", "below the lowest dose"
TOO_FEW, NO_TREND = "too few doses", "no steady rise with dose"
FEWEST_DOSES = 3
SLOPES = (0.5, 0.75, 1.0, 1.5, 2.25, 4.0)
HIGHEST_BOTTOM, LOWEST_TOP = 0.3, 0.5
PRIOR_WEIGHT = 0.02  # in doses: the pull towards a curve from 0 to 1, which a plateau outweighs
LEAST_RISE = 0.3  # of the curve, over the doses tested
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
            return f"EC50 {dose_text(self.midpoint, self.dose_unit, digits=2)}"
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
        wells = wells.assign(images=1, changed_images=wells["outcome"] == Outcome.NOVEL)
    else:
        name = f"Share of images not called {solvent_phenotype}"
    points = _points(wells[wells["role"] != Role.NEGATIVE])
    if points.empty:
        return []
    doses, responses, replicates = (points[c].to_numpy() for c in ("dose", "response", "wells"))
    _, starts, counts = np.unique(points["series"], return_index=True, return_counts=True)
    midpoint, slope, bottom, top, misfit = _fit_hill(np.log(doses), responses, starts, counts)
    midpoint = np.exp(midpoint)
    lowest, highest = (np.log(doses[end] / midpoint) for end in (starts, starts + counts - 1))
    rise = (top - bottom) * (_hill(highest, slope) - _hill(lowest, slope))
    status = np.select(
        [counts < FEWEST_DOSES, misfit > WORST_MISFIT, highest < 0, lowest > 0, rise < LEAST_RISE],
        [TOO_FEW, NO_TREND, ABOVE, BELOW, NO_TREND],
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
        total(wells, wells[column].astype(float).where(wells["called"], 0))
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
    sums = [np.add.reduceat(responses**power, starts) for power in (0, 1, 2)]
    best, least = np.zeros((5, len(starts))), np.full(len(starts), np.inf)
    centre, reach = (lowest + highest) / 2, (highest - lowest) / 2 + 3
    for _ in range(3):
        for step, slope in product(np.linspace(-1, 1, 13), SLOPES):
            midpoint = centre + step * reach
            rise = _hill(log_doses - np.repeat(midpoint, counts), slope)
            products = [np.add.reduceat(rise * other, starts) for other in (1, responses, rise)]
            bottom, top, error = _fit_ends(*sums, *products)
            loss = error + PRIOR_WEIGHT * (bottom**2 + (1 - top) ** 2)
            fit = np.broadcast_arrays(midpoint, slope, bottom, top, np.sqrt(error / counts))
            best, least = np.where(loss < least, fit, best), np.minimum(loss, least)
        centre, reach = best[0], reach / 5
    return best


def _fit_ends(
    n: np.ndarray, y: np.ndarray, yy: np.ndarray, r: np.ndarray, ry: np.ndarray, rr: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve y = bottom × (1 - r) + top × r from its sums, and give the squared error too."""
    low_low, low_high, low_y = n - 2 * r + rr, r - rr, y - ry
    a, c, v = low_low + PRIOR_WEIGHT, rr + PRIOR_WEIGHT, ry + PRIOR_WEIGHT
    bottom = np.clip((c * low_y - low_high * v) / (a * c - low_high**2), 0, HIGHEST_BOTTOM)
    top = np.clip((v - low_high * bottom) / c, LOWEST_TOP, 1)
    fitted = bottom**2 * low_low + 2 * bottom * top * low_high + top**2 * rr
    return bottom, top, np.maximum(yy - 2 * (bottom * low_y + top * ry) + fitted, 0)
