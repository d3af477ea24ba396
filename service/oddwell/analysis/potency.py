"""The readouts to which a series' curve is fitted: its look, its amount or its brightness."""

from dataclasses import replace

import numpy as np

from oddwell.analysis.curves import BELOW, BRIGHTNESS, COVERAGE, Curve, fit_curve, responses
from oddwell.analysis.screen import Screen, Space

LEAST_RATIO_SPREAD = 0.05


def seen_wells(screen: Screen, rows: np.ndarray) -> np.ndarray:
    """Which of a series' wells (n,) have a dose and a look."""
    dosed = screen.doses[rows] > 0
    seen = dosed & ~screen.is_cleared[rows]
    return seen if seen.any() else dosed


def changes_in_look(screen: Screen, rows: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """The responses of series' wells (s, n), whose `looks` (s, n, D) are in their own space."""
    doses, count = screen.doses[rows[0]], rows.shape[1]
    if not screen.own or count == 1:
        return responses(looks, doses, None)
    shared = screen.errors(rows)[:, ~np.eye(count, dtype=bool)].mean(axis=1, keepdims=True)
    return responses(looks, doses, screen.own.differences, shared * screen.own.noise.energy)


def signal_spreads(space: Space, signals: int) -> np.ndarray:
    """How much each signal (signals,) varies among untreated wells."""
    differences = space.differences[:, -signals:].astype(float) * space.whiten.scale[-signals:]
    return np.sqrt(np.square(differences).mean(axis=0)).clip(min=LEAST_RATIO_SPREAD)


def by_best_readout(
    curve: Curve, doses: np.ndarray, signals: np.ndarray, best: np.ndarray, spreads: np.ndarray
) -> Curve:
    """The `curve` of the look, unless amount or brightness clearly changes at a lower dose.

    Those two are read as plain ratios, from the effects on `signals` (n, signals), of which the
    rows `best` show the change. The look of a well changes most as its last cells go.
    """
    if curve.status == BELOW:
        return curve
    changes, dosed = signals[best].mean(axis=0), doses > 0
    low, high = curve.interval if curve.ec50 else (np.inf, np.inf)
    for signal in np.flatnonzero(np.abs(changes) > np.log(2))[::-1]:
        ratios = np.exp(signals[dosed, signal].clip(max=np.log(100)))
        along = np.sign(changes[signal]) * (ratios - 1) / spreads[signal]
        other = fit_curve(doses[dosed], along, curve.unit, True)
        if other.ec50 and other.slope > 0 and other.midpoint < low and other.interval[1] < high:
            return replace(other, readout=COVERAGE if signal == len(changes) - 1 else BRIGHTNESS)
    return curve
