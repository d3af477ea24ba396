"""Dose-response curves on a continuous readout, with an EC50 only where the doses bracket one."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from oddwell.plates.maps.doses import to_base_unit
from oddwell.wording import dose_text

FITTED, ABOVE, BELOW = "fitted", "no plateau by the top dose", "below the lowest dose"
TOO_FEW, NO_TREND, INACTIVE = "too few doses", "no steady change with dose", "not active"
LOOK, COVERAGE, BRIGHTNESS = "look", "coverage", "brightness"
FEWEST_DOSES = 3
SLOPES = np.geomspace(0.5, 4, 10)
USUAL_SLOPE, SLOPE_SPREAD = 1.3, 0.6  # a prior on its logarithm, which a few doses outweigh
SLOPE_PRIOR = (np.log(SLOPES / USUAL_SLOPE) / SLOPE_SPREAD) ** 2
MIDPOINTS, REACH = 81, 2.5  # the grid goes this far past the doses, in natural logarithms
SOLVENT_WEIGHT = 8  # in wells: how firmly the solvent holds one end of the curve at zero
LEAST_RISE = 3.0  # in deviations of a well, where no solvent has shown the compound to be active
WIDEST_INTERVAL = 500  # fold: an EC50 that is less sure says nothing
MOST_DOUBT = 0.3  # the chance that a midpoint said to lie below the doses does not


@dataclass(frozen=True)
class Curve:
    """A Hill curve. The lists have an entry for each dose, in rising order."""

    doses: list[float]
    responses: list[float]
    replicates: list[int]
    unit: str
    status: str
    midpoint: float = 0
    interval: tuple[float, float] = (0, 0)  # of the midpoint, at 95%
    slope: float = 0  # negative where the effect fades with dose
    bottom: float = 0
    top: float = 0
    readout: str = LOOK

    @property
    def ec50(self) -> float | None:
        return self.midpoint if self.status == FITTED else None

    @property
    def text(self) -> str:
        if self.status == FITTED:
            low, high = (dose_text(end, "", digits=2) for end in self.interval)
            way = "" if self.slope > 0 else ", falling with dose"
            way += "" if self.readout == LOOK else f", by {self.readout}"
            return f"EC50 {dose_text(self.midpoint, self.unit, digits=2)} ({low} to {high}){way}"
        if self.status in (ABOVE, BELOW):
            bound = dose_text(self.doses[-1 if self.status == ABOVE else 0], self.unit)
            return f"EC50 {'not reached: ' * (self.status == ABOVE)}{self.status} ({bound})"
        return f"No EC50: {self.status}"

    def in_base_unit(self) -> "Curve":
        """In µM or mg/L, if its unit is of either kind."""
        midpoint, low, high, *doses = (
            to_base_unit(dose, self.unit)[0]
            for dose in (self.midpoint, *self.interval, *self.doses)
        )
        unit = to_base_unit(1, self.unit)[1] or ""
        return replace(self, doses=doses, unit=unit, midpoint=midpoint, interval=(low, high))

    @property
    def line(self) -> tuple[np.ndarray, np.ndarray]:
        """The doses and responses of the fitted curve; both are empty if there is none."""
        doses = np.geomspace(self.doses[0], self.doses[-1], 60 if self.midpoint else 0)
        rise = _hill(np.log(doses / self.midpoint) * self.slope)
        return doses, self.bottom + (self.top - self.bottom) * rise


def fit_curve(doses: np.ndarray, responses: np.ndarray, unit: str, active: bool | None) -> Curve:
    """From wells (n,) with doses above zero.

    If activity was judged, responses are in deviations of the solvent wells, which lie at zero.
    Midpoints and slopes on a grid are weighed by their likelihood, so the fit cannot diverge.
    """
    levels, level_of, counts = np.unique(doses, return_inverse=True, return_counts=True)
    means = np.bincount(level_of, responses) / counts
    points = (levels.tolist(), means.tolist(), counts.tolist(), unit)
    if active is False or len(levels) < FEWEST_DOSES:
        return Curve(*points, INACTIVE if active is False else TOO_FEW)
    lowest, highest = np.log(levels[[0, -1]])
    grid = _grid((*doses.tolist(),), bool(active))
    midpoints, fits = grid.midpoints, grid.fit(responses)
    # A compound that works at every dose fits both ways, and is taken to have risen already.
    falls = bool(active and fits[0][1].min() < 0.6 * fits[0][0].min())
    misfit, bottoms, tops = (both[int(falls)] for both in fits)
    variance = max(misfit.min() / max(len(doses) - 3, 1), 1.0 if active else 1e-12)
    weights = np.exp(-((misfit - misfit.min()) / variance + SLOPE_PRIOR) / 2)
    # Noisy points also fit the foot of a huge curve, which is the less likely the huger it is.
    weights /= (
        np.maximum((tops - bottoms) / max(np.abs(means - means[0]).max(), means.max(), 1e-9), 1)
        ** 2
    )
    chances = weights.sum(axis=1) / weights.sum()
    below = np.cumsum(chances) - chances / 2
    low, middle, high = np.interp([0.025, 0.5, 0.975], below, midpoints)
    row = int(np.abs(midpoints - middle).argmin())
    best = row, int(weights[row].argmax())
    slope, bottom, top = SLOPES[best[1]] * (-1 if falls else 1), bottoms[best], tops[best]
    rise = (top - bottom) * np.ptp(_hill((np.array([lowest, highest]) - middle) * slope))
    status = FITTED
    if active and np.interp(lowest, midpoints, below) > 1 - MOST_DOUBT:
        status = BELOW
    elif rise < np.sqrt(variance) * (1 if active else LEAST_RISE):
        return Curve(*points, NO_TREND)
    elif high > highest and middle > np.log(levels[-2]):  # the top of the curve is a guess
        status = ABOVE
    elif middle < lowest:
        status = BELOW
    if status == BELOW and active and top < LEAST_RISE:  # so faint a shift shows no plateau
        return Curve(*points, NO_TREND)
    if status == FITTED and high - low > np.log(WIDEST_INTERVAL):
        return Curve(*points, NO_TREND)
    midpoint, *interval = np.exp([middle, low, high]).tolist()
    return Curve(*points, status, midpoint, (*interval,), float(slope), float(bottom), float(top))


def responses(
    effects: np.ndarray, doses: np.ndarray, noise: np.ndarray | None, shared: np.ndarray | float = 0
) -> np.ndarray:
    """How far each well of some series (..., n, D) lies along its series' own direction.

    The series have their `doses` (n,) in one order. The direction is drawn without the well, or
    its noise would pass for an effect. It leads from the solvent, in deviations of the solvent's
    `noise` (m, D), or else from low doses to high. `shared` (..., 1) is the squared error of the
    centre, which all the wells of a series have in common.
    """
    count = len(doses)
    if count == 1:
        return np.linalg.norm(effects, axis=-1)
    others = 1 - np.eye(count)
    if noise is None:
        ranks = np.unique(doses, return_inverse=True)[1]
        weights = others * (ranks - (others @ ranks / (count - 1))[:, None])
        centred = effects - effects.mean(axis=-2, keepdims=True, dtype=float)
        return _along(centred @ centred.mT, weights)
    # A second pass lets the doses that show the effect set its direction.
    same, products = np.equal.outer(doses, doses), effects @ effects.mT
    strength = np.maximum(_along(products, others, shared) @ same / same.sum(axis=1), 0)
    strength += 0.01 * strength.max(axis=-1, keepdims=True) + 1e-9
    direction = (strength[..., None, :] @ effects)[..., 0, :]
    direction /= np.linalg.norm(direction, axis=-1, keepdims=True).clip(min=1e-300)
    spread = deviations_along(direction, noise)[..., None]
    return _along(products, others * strength[..., None, :], shared) / np.where(spread, spread, 1)


def deviations_along(directions: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The root mean square (...) of the products of `noise` (m, D) with `directions` (..., D)."""
    products = directions.astype(noise.dtype) @ noise.T
    return np.sqrt(np.square(products, dtype=float).mean(axis=-1))


def _along(products: np.ndarray, weights: np.ndarray, shared: np.ndarray | float = 0) -> np.ndarray:
    """Each well along a sum of wells, from their `products` (..., n, n) and a row of `weights`."""
    lengths = np.sqrt(np.vecdot(weights @ products, weights).clip(min=1e-24))
    return (np.vecdot(products, weights) - shared * weights.sum(axis=-1)) / lengths


def _hill(exponent: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(exponent / 2)


class _Grid:
    """Curves that rise and fall (2, midpoints, slopes), at some doses. Many series share them."""

    def __init__(self, doses: tuple[float, ...], has_solvent: bool) -> None:
        logs, slopes = np.log(doses), np.array([SLOPES, -SLOPES])[:, None, :, None]
        self.midpoints = np.linspace(logs.min() - REACH, logs.max() + REACH, MIDPOINTS)
        self._rise = rise = _hill((logs - self.midpoints[:, None, None]) * slopes)
        held = SOLVENT_WEIGHT if has_solvent else 1e-6
        a, b = ((1 - rise) ** 2).sum(-1) + held, (rise * (1 - rise)).sum(-1)
        c = (rise**2).sum(-1) + 1e-6
        self._inverse = np.array([a, b, c]) / (a * c - b**2)

    def fit(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The squared error, bottom and top of each, by least squares."""
        a, b, c = self._inverse
        v = (self._rise.reshape(-1, len(y)) @ y).reshape(a.shape)
        u = y.sum() - v
        bottom, top = c * u - b * v, a * v - b * u
        return np.maximum(y @ y - bottom * u - top * v, 0), bottom, top


_grid = lru_cache(maxsize=8)(_Grid)
