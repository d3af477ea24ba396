"""A run's three questions, answered apart: is it active, like what, and is it new."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from oddwell.analysis.activity import FALSE_DISCOVERY_RATE, Evidence, q_values
from oddwell.analysis.curves import BELOW, BRIGHTNESS, COVERAGE, Curve, fit_curve, responses
from oddwell.analysis.screen import Likeness, Screen
from oddwell.terms import Growth, Role

SOLVENT = -1  # in place of a direction's index
CLEAR_DEVIATIONS = 2.5  # along a direction, for a well to show an effect by itself
BACKED_DEVIATIONS = 1.0  # or where it and its replicates do so together
LEAST_PROGRESS = 0.25  # towards a series' whole new effect, for a well to be called new
LEAST_RATIO_SPREAD = 0.05
STOPPED_BELOW, CLEARED_BELOW = 0.2, 0.02  # of the solvent's coverage
SHAPE_CHANCE = 0.01
MOST_IN_SERIES = 400  # wells; a control on every plate is tested on a sample


@dataclass
class WellAnswer:
    activity: float | None = None
    growth: float | None = None  # its coverage over the solvent's
    shares: np.ndarray | None = None  # (k,) of each direction, together at most 1
    nearest: int | None = None  # a direction, or SOLVENT; None if the well cannot be called
    is_new: bool = False
    by_replicates: bool = False  # it would not have been called new alone
    p_value: float | None = None  # of its being a blend of known phenotypes


@dataclass
class SeriesAnswer:
    """One compound's doses, in one unit, in one screen."""

    screen: Screen = field(repr=False)
    rows: np.ndarray
    evidence: Evidence | None = None
    q_value: float | None = None
    likeness: Likeness | None = None
    curve: Curve | None = None
    growth: Growth | None = None
    is_new: bool = False  # it has a shape that no blend explains; lack of growth is none
    has_one_look: bool = True  # not if it also stops growth in a way that no blend explains

    @property
    def active(self) -> bool | None:
        return None if self.q_value is None else self.q_value <= FALSE_DISCOVERY_RATE

    @property
    def number(self) -> int:
        return int(self.screen.wells.series.iloc[self.rows[0]])

    @property
    def wells(self) -> pd.DataFrame:
        return self.screen.wells.iloc[self.rows]


def answer_series(screens: list[Screen]) -> list[SeriesAnswer]:
    """Every treated series, under one false-discovery rate for them all."""
    answers = [SeriesAnswer(screen, rows) for screen in screens for rows in _series(screen)]
    for answer in answers:
        if space := answer.screen.own:
            effects, errors = answer.screen.effects(answer.rows), answer.screen.errors(answer.rows)
            answer.evidence = space.noise.test_series(space.whiten(effects), errors, _doses(answer))
    p_values = np.array([one.evidence.p_value if one.evidence else np.nan for one in answers])
    for answer, q_value in zip(answers, q_values(p_values).tolist(), strict=True):
        answer.q_value = None if np.isnan(q_value) else q_value
        _describe(answer)
    return answers


def answer_wells(
    screen: Screen, series: list[SeriesAnswer], false_reject: float
) -> list[WellAnswer]:
    """One for each of a screen's wells, read in the light of its series."""
    answers = [WellAnswer() for _ in range(len(screen.wells))]
    for start in range(0, len(answers) if screen.anchors else 0, 100):
        rows = np.arange(start, min(start + 100, len(answers)))
        _measure(screen, rows, answers[start : start + 100], false_reject)
    for one in series:
        if one.screen is screen and one.likeness and one.has_one_look and len(one.rows) > 1:
            _follow_series(one, [answers[row] for row in one.rows])
    return answers


def _series(screen: Screen) -> Iterator[np.ndarray]:
    wells = screen.wells
    for _, members in wells[(wells.series >= 0) & (wells.role != Role.NEGATIVE)].groupby("series"):
        yield members.index.to_numpy()[:: 1 + len(members) // MOST_IN_SERIES]


def _doses(answer: SeriesAnswer) -> np.ndarray:
    return answer.screen.wells.dose.to_numpy(float)[answer.rows]


def _describe(answer: SeriesAnswer) -> None:
    screen, doses = answer.screen, _doses(answer)
    if (doses > 0).any():
        answer.curve = _curve(answer, screen.effects(answer.rows), doses)
    if not (answer.active and answer.evidence):
        return
    growth, same = screen.growth(answer.rows), np.equal.outer(*[np.nan_to_num(doses)] * 2)
    growth = np.array([np.median(growth[replicates]) for replicates in same])
    if growth.min() < STOPPED_BELOW:
        answer.growth = Growth.CLEARED if growth.min() < CLEARED_BELOW else Growth.STOPPED
    if screen.known:
        answer.likeness = screen.likeness(answer.rows, answer.evidence)
        if _is_emptier_than_known(screen, growth.min()):
            answer.likeness = answer.likeness._replace(surprise=np.inf)
        answer.is_new = answer.likeness.is_new
    if answer.is_new and answer.growth:
        answer.is_new, answer.has_one_look = False, False
        _describe_shape(answer, growth)


def _is_emptier_than_known(screen: Screen, growth: float) -> bool:
    """An empty well is nearest to the sparsest phenotype, but does not show it."""
    least = np.exp(screen.blends.amounts.min(initial=0)) if screen.blends else 1
    return bool(growth < CLEARED_BELOW and least > 2 * CLEARED_BELOW)


def _describe_shape(answer: SeriesAnswer, growth: np.ndarray) -> None:
    """By a series' wells that still grow, if they show more than a part of its stopping."""
    screen, growing = answer.screen, np.flatnonzero(growth >= STOPPED_BELOW)
    assert screen.own and screen.blends
    if not len(growing):
        return
    rows = answer.rows[growing]
    effects, doses = screen.own.whiten(screen.effects(rows)), _doses(answer)[growing]
    evidence = screen.own.noise.test_series(effects, screen.errors(rows), doses)
    # Of the stopped wells, those that hold most are the least unlike the growing ones.
    stopped = growth == growth[growth < STOPPED_BELOW].max()
    likeness = screen.likeness(rows, evidence, answer.rows[stopped])
    is_only_stopping = likeness.blend.nearest == len(screen.blends.directions)
    if evidence.p_value < SHAPE_CHANCE and (likeness.is_new or not is_only_stopping):
        answer.likeness, answer.is_new = likeness, likeness.is_new
        answer.evidence = evidence._replace(rows=growing[evidence.rows])


def _curve(answer: SeriesAnswer, effects: np.ndarray, doses: np.ndarray) -> Curve:
    """By the change in look, unless amount or brightness clearly changes at a lower dose.

    Those two are read as plain ratios. The look of a well changes most as its last cells go.
    """
    space, wells, dosed = answer.screen.own, answer.wells, doses > 0
    unit, seen = wells.dose_unit.iloc[0], dosed & ~np.asarray(wells.get("is_cleared", False))
    seen = seen if seen.any() else dosed
    looks = space.whiten(effects[seen]) if space else effects[seen]
    if space and len(looks) > 1:
        errors = answer.screen.errors(answer.rows[seen])
        shared = errors[np.triu_indices(len(looks), 1)].mean() * space.noise.energy
        along = responses(looks, doses[seen], space.differences, shared)
    else:
        along = responses(looks, doses[seen], None)
    curve = fit_curve(doses[seen], along, unit, answer.active)
    if not (space and answer.evidence and answer.active and answer.screen.signals):
        return curve
    first = effects.shape[1] - answer.screen.signals
    changes = effects[answer.evidence.rows, first:].mean(axis=0)
    spreads = np.sqrt(np.square(space.differences * space.whiten.scale)[:, first:].mean(axis=0))
    spreads = spreads.clip(min=LEAST_RATIO_SPREAD)
    for signal in np.flatnonzero(np.abs(changes) > np.log(2))[::-1]:
        ratios = np.exp(effects[dosed, first + signal].clip(max=np.log(100)))
        along = np.sign(changes[signal]) * (ratios - 1) / spreads[signal]
        other = fit_curve(doses[dosed], along, unit, True)
        low, high = curve.interval if curve.ec50 else (np.inf, np.inf)
        is_lower = other.midpoint < low and other.interval[1] < high and curve.status != BELOW
        if other.ec50 and other.slope > 0 and is_lower:
            return replace(other, readout=COVERAGE if signal == len(changes) - 1 else BRIGHTNESS)
    return curve


def _measure(
    screen: Screen, rows: np.ndarray, answers: list[WellAnswer], false_reject: float
) -> None:
    """What each well shows by itself."""
    effects, blends, known = screen.effects(rows), screen.blends, screen.known
    variances = screen.errors(rows).diagonal() if screen.own else np.ones(len(rows))
    for answer, growth in zip(answers, screen.growth(rows).tolist(), strict=True):
        answer.growth = None if np.isnan(growth) else growth
    if screen.own:
        activities = screen.own.noise.activity(screen.own.whiten(effects), variances)
        for answer, activity, effect in zip(answers, activities.tolist(), effects, strict=True):
            answer.activity = activity if effect.any() else None
    if blends is None:
        return
    whitened = blends.whiten(effects)
    for row, answer, effect, variance in zip(rows, answers, whitened, variances, strict=True):
        blend = blends.explain(effect, screen.centre(row))
        answer.shares = blend.shares / max(blend.shares.sum(), 1)
        if known and effect.any():  # a run's only solvent well has nothing to be judged by
            left = effect @ effect - blend.explained - blend.allowance
            answer.p_value = float(known.noise.p_value(left / variance))
            answer.is_new, answer.nearest = answer.p_value < false_reject / 3, SOLVENT
            answer.is_new |= _is_emptier_than_known(
                screen, 1 if answer.growth is None else answer.growth
            )
            if (nearest := blend.nearest) is not None:
                direction = blends.directions[nearest]
                spread = np.sqrt(np.mean((known.differences @ direction) ** 2) * variance)
                if effect @ direction < CLEAR_DEVIATIONS * spread:
                    answer.shares = 0 * blend.shares
                elif answer.shares.sum() > 0.5:
                    answer.nearest = nearest


def _follow_series(series: SeriesAnswer, answers: list[WellAnswer]) -> None:
    """One well is too noisy to tell a weak or partial effect, which its replicates can."""
    screen, likeness = series.screen, series.likeness
    assert screen.known and likeness and series.evidence
    effects = screen.known.whiten(screen.effects(series.rows))
    along = responses(effects, _doses(series), screen.known.differences)
    progress = along / max(along[series.evidence.rows].mean(), 1e-9)
    same = np.equal.outer(*[np.nan_to_num(_doses(series))] * 2)
    at_its_dose = same @ along / np.sqrt(same.sum(axis=1))
    changed = (along > BACKED_DEVIATIONS) & (at_its_dose > CLEAR_DEVIATIONS)
    for answer, is_changed, share in zip(answers, changed.tolist(), progress.tolist(), strict=True):
        if likeness.is_new:
            answer.by_replicates = is_changed and share > LEAST_PROGRESS and not answer.is_new
            answer.is_new |= answer.by_replicates
        elif not answer.is_new:
            shares = likeness.blend.shares * max(share, 0)
            answer.shares = shares / max(shares.sum(), 1)
            answer.nearest = (
                likeness.blend.nearest if is_changed and shares.sum() > 0.5 else SOLVENT
            )
