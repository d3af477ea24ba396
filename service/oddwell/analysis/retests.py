"""What several runs say together of one compound under one set of conditions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddwell.analysis.curves import FITTED, Curve, fit_curve
from oddwell.terms import Retest

LEAST_ERROR = 0.05  # of the logarithm of one run's EC50, so that no run takes all the weight


class Trial(NamedTuple):
    """One run's test of a series."""

    id: int
    run_id: int  # later runs have higher ones
    active: bool | None
    mode: str | None
    wells: int  # those that counted
    top_dose: float | None  # this and the next in µM or mg/L
    effective_dose: float | None  # the lowest that showed its effect
    repeats: Sequence[int] | None  # the runs that hold some of the same images
    is_unnamed: bool = False  # active, but no model has said what it is like


class Conclusion(NamedTuple):
    lead: Trial  # the fullest of those that agree with the verdict, whose answers stand
    agreeing: list[Trial]
    judged: list[Trial]  # those that count for or against
    trials: Sequence[Trial]
    retest: Retest | None  # None if it was never active


def conclude(trials: Sequence[Trial]) -> Conclusion:
    """Most runs decide whether it is active; on a tie most wells do. An even match is no."""
    if len(trials) == 1:
        [only] = trials
        judged = [] if only.active is None else [only]
        return Conclusion(only, [only], judged, trials, Retest.NONE if only.active else None)
    fullest = sorted(trials, key=lambda t: (t.active is not None, t.wells, t.run_id), reverse=True)
    distinct: list[Trial] = []
    for trial in fullest:
        if not any(_share_images(trial, other) for other in distinct):
            distinct.append(trial)
    actives = [trial for trial in distinct if trial.active]
    # A run that stayed below the dose that worked does not speak against it.
    needed = min((trial.effective_dose or 0 for trial in actives), default=0)
    inactives = [t for t in distinct if t.active is False and (t.top_dose or np.inf) >= needed]
    agreeing = max(inactives, actives, key=_weight) or distinct
    if not actives:
        retest = None
    elif len(actives) + len(inactives) == 1:
        retest = Retest.NONE
    elif agreeing is not actives or len(actives) == 1:
        retest = Retest.FAILED
    else:
        modes = [trial.mode for trial in actives if trial.mode]
        is_disputed = len(modes) > 1 and modes.count(actives[0].mode or modes[0]) == 1
        retest = Retest.OTHER_MODE if is_disputed else Retest.CONFIRMED
    lead = min(agreeing, key=lambda trial: trial.is_unnamed)
    return Conclusion(lead, agreeing, actives + inactives, trials, retest)


def pool_curves(curves: Sequence[Curve], active: bool | None) -> Curve | None:
    """Of independent runs, in one unit. The first is the fullest.

    Their EC50s are averaged as logarithms, by precision. If none has one, they may do so together.
    """
    if len(curves) < 2:
        return next(iter(curves), None)
    fitted = [curve for curve in curves if curve.ec50]
    fitted = [
        c for c in fitted if (c.readout, c.slope > 0) == (fitted[0].readout, fitted[0].slope > 0)
    ]
    if not fitted:
        points = [(c.doses, c.responses, c.replicates) for c in curves]
        doses, responses, counts = (np.concatenate(own) for own in zip(*points, strict=True))
        return fit_curve(doses.repeat(counts), responses.repeat(counts), curves[0].unit, active)
    if len(fitted) == 1:
        return fitted[0]
    logs = np.log([curve.midpoint for curve in fitted])
    errors = np.log([curve.interval[1] / curve.interval[0] for curve in fitted]) / 3.92
    weights = errors.clip(min=LEAST_ERROR) ** -2
    # Runs that differ by more than their own errors widen the interval (DerSimonian and Laird).
    excess = weights @ (logs - np.average(logs, weights=weights)) ** 2 - (len(fitted) - 1)
    between = max(excess, 0) / (weights.sum() - weights @ weights / weights.sum())
    weights = 1 / (1 / weights + between)
    middle, reach = np.average(logs, weights=weights), 1.96 / np.sqrt(weights.sum())
    midpoint, low, high = np.exp([middle, middle - reach, middle + reach]).tolist()
    slope = float(np.average([curve.slope for curve in fitted], weights=weights))
    return replace(
        _pooled_points(fitted), status=FITTED, midpoint=midpoint, interval=(low, high), slope=slope
    )


def _pooled_points(curves: Sequence[Curve]) -> Curve:
    """Each run's responses are in its own noise, so all are put on the scale of the first."""
    first, counts = curves[0], np.concatenate([curve.replicates for curve in curves])
    shares = [(np.array(c.responses) - c.bottom) / (c.top - c.bottom) for c in curves]
    responses = first.bottom + (first.top - first.bottom) * np.concatenate(shares)
    doses, at = np.unique(np.concatenate([curve.doses for curve in curves]), return_inverse=True)
    wells = np.bincount(at, counts).astype(int)
    means = np.bincount(at, responses * counts) / wells
    return replace(first, doses=doses.tolist(), responses=means.tolist(), replicates=wells.tolist())


def _share_images(one: Trial, other: Trial) -> bool:
    return one.run_id in (other.repeats or ()) or other.run_id in (one.repeats or ())


def _weight(trials: list[Trial]) -> tuple[int, int]:
    return len(trials), sum(trial.wells for trial in trials)
