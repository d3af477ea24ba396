"""A run's three questions, answered apart: is it active, like what, and is it new.

Series whose doses come in the same order are worked on together, as arrays (series, wells, D).
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from oddwell.analysis.activity import FALSE_DISCOVERY_RATE, Evidence, q_values
from oddwell.analysis.curves import Curve, fit_curve, responses
from oddwell.analysis.potency import by_best_readout, changes_in_look, seen_wells, signal_spreads
from oddwell.analysis.screen import CLEARED_BELOW, Likeness, Screen
from oddwell.analysis.single_wells import CLEAR_DEVIATIONS, SOLVENT, WellAnswer, measure_wells
from oddwell.terms import Growth, Role

BACKED_DEVIATIONS = 1.0  # along a direction, for a well whose replicates show the effect with it
LEAST_PROGRESS = 0.25  # towards a series' whole new effect, for a well to be called new
STOPPED_BELOW = 0.2  # of the solvent's coverage
SHAPE_CHANCE = 0.01
MOST_IN_SERIES = 400  # wells; a control on every plate is tested on a sample
WELLS_AT_ONCE = 400


@dataclass
class SeriesAnswer:
    """One compound's doses, in one unit, in one screen."""

    screen: Screen = field(repr=False)
    number: int
    rows: np.ndarray
    unit: str
    evidence: Evidence | None = None
    q_value: float | None = None
    likeness: Likeness | None = None
    curve: Curve | None = None
    growth: Growth | None = None
    is_new: bool = False  # it has a shape that no blend explains; lack of growth is none
    has_one_look: bool = True  # not if it also stops growth in a way that no blend explains
    effect: np.ndarray | None = None  # (D,) in half precision, of an active one's best wells
    effect_error: float | None = None  # the noise of that, over one well's
    in_own_space: np.ndarray | None = None  # the responses of its seen wells
    in_known_space: np.ndarray | None = None  # those of all its wells, if it has a likeness

    @property
    def active(self) -> bool | None:
        return None if self.q_value is None else self.q_value <= FALSE_DISCOVERY_RATE

    @property
    def doses(self) -> np.ndarray:
        return self.screen.doses[self.rows]


def answer_series(screens: list[Screen]) -> list[SeriesAnswer]:
    """Every treated series, under one false-discovery rate for them all."""
    answers = [answer for screen in screens for answer in _series(screen)]
    for batch in _alike(answers):
        _test(batch)
    p_values = np.array([one.evidence.p_value if one.evidence else np.nan for one in answers])
    for answer, q_value in zip(answers, q_values(p_values).tolist(), strict=True):
        answer.q_value = None if np.isnan(q_value) else q_value
        if answer.in_own_space is not None:
            doses = answer.doses[seen_wells(answer.screen, answer.rows)]
            answer.curve = fit_curve(doses, answer.in_own_space, answer.unit, answer.active)
    for batch in _alike(answer for answer in answers if answer.active):
        _describe(batch)
    return answers


def answer_wells(
    screen: Screen, series: list[SeriesAnswer], false_reject: float
) -> list[WellAnswer]:
    """One for each of a screen's wells, read in the light of its series."""
    if not screen.anchors:
        return [WellAnswer() for _ in range(len(screen.wells))]
    answers: dict[int, WellAnswer] = {}
    for own in screen.wells.groupby("plate").indices.values():
        for rows in np.array_split(own, 1 + len(own) // WELLS_AT_ONCE):
            answers |= zip(rows.tolist(), measure_wells(screen, rows, false_reject), strict=True)
    for one in series:
        if one.screen is screen and one.likeness and one.has_one_look and len(one.rows) > 1:
            _follow_series(one, [answers[row] for row in one.rows.tolist()])
    return [answers[row] for row in range(len(answers))]


def _series(screen: Screen) -> Iterator[SeriesAnswer]:
    wells = screen.wells
    treated = wells[(wells.series >= 0) & (wells.role != Role.NEGATIVE)]
    rows, units = treated.index.to_numpy(), np.broadcast_to(wells.get("dose_unit"), len(wells))
    for number, own in sorted(treated.groupby("series").indices.items()):
        sample = rows[own[:: 1 + len(own) // MOST_IN_SERIES]]
        yield SeriesAnswer(screen, int(number), sample, units[sample[0]])


def _alike(answers: Iterable[SeriesAnswer]) -> Iterator[list[SeriesAnswer]]:
    """Batches of one screen's series, with the same order of doses and the same wells seen."""
    kinds: dict[tuple[int, bytes, bytes], list[SeriesAnswer]] = defaultdict(list)
    for one in answers:
        ranks = np.sort(doses := one.doses).searchsorted(doses)
        kinds[id(one.screen), ranks.tobytes(), seen_wells(one.screen, one.rows).tobytes()] += [one]
    for own in kinds.values():
        size = max(WELLS_AT_ONCE // len(own[0].rows), 1)
        yield from (own[start : start + size] for start in range(0, len(own), size))


def _test(batch: list[SeriesAnswer]) -> None:
    screen, rows = batch[0].screen, np.array([answer.rows for answer in batch])
    looks = screen.effects(rows)
    if space := screen.own:
        looks = space.whiten(looks)
        tests = space.noise.test_series(looks, screen.errors(rows), batch[0].doses)
        for answer, evidence in zip(batch, tests, strict=True):
            answer.evidence = evidence
    if (seen := seen_wells(screen, rows[0])).any():
        changes = changes_in_look(screen, rows[:, seen], looks.compress(seen, axis=1))
        for answer, own in zip(batch, changes, strict=True):
            answer.in_own_space = own


def _describe(batch: list[SeriesAnswer]) -> None:
    """Active series: their potency, growth, likeness and effect."""
    screen, doses, rows = batch[0].screen, batch[0].doses, np.array([one.rows for one in batch])
    effects, errors, growth = screen.effects(rows), screen.errors(rows), screen.growth(rows)
    evidence = [answer.evidence for answer in batch if answer.evidence]
    for dose in set(doses.tolist()):
        growth[:, doses == dose] = np.median(growth[:, doses == dose], axis=1, keepdims=True)
    if screen.own and screen.signals and doses.any():
        spreads = signal_spreads(screen.own, screen.signals)
        signals = effects[..., -screen.signals :].astype(float)
        for answer, own, best in zip(batch, signals, evidence, strict=True):
            assert answer.curve
            answer.curve = by_best_readout(answer.curve, answer.doses, own, best.rows, spreads)
    if known := screen.known:
        whitened = known.whiten(effects)
        for answer, likeness, along, is_emptier in zip(
            batch,
            screen.likeness(rows, whitened, evidence),
            responses(whitened, doses, known.differences),
            screen.is_emptier_than_known(growth.min(axis=1)),
            strict=True,
        ):
            answer.likeness = likeness._replace(surprise=np.inf) if is_emptier else likeness
            answer.is_new, answer.in_known_space = answer.likeness.is_new, along
    for at, (answer, least) in enumerate(zip(batch, growth.min(axis=1), strict=True)):
        if least < STOPPED_BELOW:
            answer.growth = Growth.CLEARED if least < CLEARED_BELOW else Growth.STOPPED
        if answer.is_new and answer.growth:
            answer.is_new, answer.has_one_look = False, False
            _describe_shape(answer, growth[at])
        assert answer.evidence
        shown = answer.evidence.rows
        answer.effect = effects[at, shown].mean(axis=0).astype(np.float16)
        answer.effect_error = float(errors[at, shown][:, shown].mean())


def _describe_shape(answer: SeriesAnswer, growth: np.ndarray) -> None:
    """By a series' wells that still grow, if they show more than a part of its stopping."""
    screen, growing = answer.screen, np.flatnonzero(growth >= STOPPED_BELOW)
    assert screen.own and screen.known and screen.blends
    if not len(growing):
        return
    effects = screen.effects(rows := answer.rows[None, growing])
    looks, doses = screen.own.whiten(effects), answer.doses[growing]
    [evidence] = screen.own.noise.test_series(looks, screen.errors(rows), doses)
    # Of the stopped wells, those that hold most are the least unlike the growing ones.
    stopped = answer.rows[growth == growth[growth < STOPPED_BELOW].max()]
    [likeness] = screen.likeness(rows, screen.known.whiten(effects), [evidence], stopped)
    is_only_stopping = likeness.nearest == len(screen.blends.directions)
    if evidence.p_value < SHAPE_CHANCE and (likeness.is_new or not is_only_stopping):
        answer.likeness, answer.is_new = likeness, likeness.is_new
        answer.evidence = evidence._replace(rows=growing[evidence.rows])


def _follow_series(series: SeriesAnswer, answers: list[WellAnswer]) -> None:
    """One well is too noisy to tell a weak or partial effect, which its replicates can."""
    likeness, along = series.likeness, series.in_known_space
    assert likeness and series.evidence and along is not None
    progress = along / max(along[series.evidence.rows].mean(), 1e-9)
    same = np.equal.outer(*[series.doses] * 2)
    at_its_dose = same @ along / np.sqrt(same.sum(axis=1))
    changed = (along > BACKED_DEVIATIONS) & (at_its_dose > CLEAR_DEVIATIONS)
    if likeness.is_new:
        for answer, is_new in zip(answers, changed & (progress > LEAST_PROGRESS), strict=True):
            answer.by_replicates = bool(is_new) and not answer.is_new
            answer.is_new |= answer.by_replicates
        return
    shares = np.outer(np.maximum(progress, 0), likeness.shares)
    totals = shares.sum(axis=1)
    shares /= np.maximum(totals, 1)[:, None]
    for answer, own, is_shown in zip(answers, shares, changed & (totals > 0.5), strict=True):
        if not answer.is_new:
            answer.shares, answer.nearest = own, likeness.nearest if is_shown else SOLVENT
