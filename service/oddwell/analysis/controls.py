"""Whether a plate can be trusted, judged from its control wells and its edges."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from oddwell.analysis.profiles import feature_scale
from oddwell.terms import CALLED, FAILED, Outcome, Role

PASS, WARN, FAIL, NO_CONTROLS = "pass", "warn", "fail", "no controls"
KINDS: dict[str, str] = {Role.NEGATIVE: "solvent", Role.POSITIVE: "positive"}
WARN_ABOVE, FAIL_FROM = 0.2, 0.5  # the share of one kind of control that is miscalled
FEWEST_WELLS = 3  # in each group of a comparison
GOOD_Z_PRIME = 0.5  # from here to 0 it is marginal (Zhang et al. 1999)
CLEAR_ERRORS = 3.0  # between the means of the two kinds of control
LARGEST_SHIFT = 2.0
EDGE_ORDER, SIDE_ORDER, EDGE_DEVIATIONS = 0.75, 0.6, 3.0

Finding = tuple[str, str]  # a status and its sentence


class Separation(NamedTuple):
    z_prime: float
    differs: bool  # their means do, clearly


@dataclass(frozen=True)
class WellCall:
    """What the plate map says of a well, and what the model made of it."""

    row: int
    column: int
    role: str  # a Role
    expected: str | None
    outcome: str
    phenotype: str | None
    novelty: float | None
    vector: np.ndarray | None  # the well's mean profile
    trained_on: bool = False
    compound: str | None = None
    dose: float = 0
    baseline: int = 0  # it is compared with the solvent wells that have the same
    known: np.ndarray | None = None  # the part of `vector` along the model's phenotypes

    @property
    def call(self) -> str:
        return self.phenotype if self.outcome == Outcome.KNOWN and self.phenotype else self.outcome


@dataclass(frozen=True)
class PlateVerdict:
    status: str
    summary: str
    z_prime: float | None
    edge_effect: bool
    shift: float | None = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def judge_plate(
    wells: Sequence[WellCall], solvent_phenotype: str | None, shift: float | None = None
) -> PlateVerdict:
    """Judge one plate. `shift` is how far anchoring moved it, in its solvent wells' distances."""
    negatives, positives = ([well for well in wells if well.role == role] for role in KINDS)
    solvent = solvent_phenotype or _commonest_phenotype(negatives)
    findings, separation = _judge_controls(negatives, positives, solvent)
    if shift and shift > LARGEST_SHIFT:  # anchoring hides this from the calls of those wells
        sentence = "The solvent wells look far from those of training. Check that they are solvent."
        findings.append((WARN, sentence))
    if edge_effect := _has_edge_effect(wells, solvent):
        findings.append((WARN, "The outer wells differ from the inner ones: an edge effect."))
    if not negatives and not positives:
        findings.insert(0, (NO_CONTROLS, "No well of this plate is marked as a control."))
    statuses = {status for status, _ in findings}
    return PlateVerdict(
        next((status for status in (NO_CONTROLS, FAIL, WARN) if status in statuses), PASS),
        " ".join(sentence for _, sentence in findings),
        separation if separation is not None and np.isfinite(separation) else None,
        edge_effect,
        shift,
    )


def z_prime(negative: np.ndarray, positive: np.ndarray) -> float:
    """Z′ of two sets of wells (n, D), or -inf if they cannot be told apart."""
    return _separation(negative, positive).z_prime


def _separation(negative: np.ndarray, positive: np.ndarray) -> Separation:
    """Each well is projected on the line between the two means, drawn without that well.

    With far more features than wells, a line through the well itself would separate pure noise.
    """
    scale = feature_scale(np.vstack([negative, positive]))
    low = -_towards_own_kind(negative / scale, positive / scale)
    high = _towards_own_kind(positive / scale, negative / scale)
    if (gap := high.mean() - low.mean()) <= 0:
        return Separation(-np.inf, False)
    error = np.sqrt(low.var(ddof=1) / len(low) + high.var(ddof=1) / len(high))
    score = float(1 - 3 * (low.std(ddof=1) + high.std(ddof=1)) / gap)
    return Separation(score, bool(gap > CLEAR_ERRORS * error))


def _towards_own_kind(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    siblings = (own.sum(0) - own) / (len(own) - 1)
    line = siblings - other.mean(0)
    along = np.einsum("ij,ij->i", own - (siblings - line / 2), line)
    return along / np.maximum(np.linalg.norm(line, axis=1), 1e-12)


def _commonest_phenotype(wells: Sequence[WellCall]) -> str | None:
    counts = Counter(well.call for well in wells if well.outcome == Outcome.KNOWN)
    return max(sorted(counts), key=counts.__getitem__, default=None)


def _is_as_expected(well: WellCall, solvent: str | None) -> bool:
    if well.expected:
        return well.call.casefold() == well.expected.casefold()
    return (well.call == solvent) == (well.role == Role.NEGATIVE)


def _judge_controls(
    negatives: Sequence[WellCall], positives: Sequence[WellCall], solvent: str | None
) -> tuple[list[Finding], float | None]:
    """By their calls, and by the best Z′ of any kind of positive control at its top dose.

    One positive control that works shows that the plate does: a strain may resist another.
    """
    kinds: dict[tuple[Any, ...], list[WellCall]] = defaultdict(list)
    for well in positives:
        kinds[well.baseline, well.compound, well.expected].append(well)
    separations, tops = [], []
    for (baseline, *_), wells in kinds.items():
        top = max(well.dose for well in wells)
        tops.append([well for well in wells if well.dose == top])
        separations += _separations([w for w in negatives if w.baseline == baseline], tops[-1])
    findings, any_is_called = [], False
    if not any(well.outcome == Outcome.UNSCORED for well in (*negatives, *positives)):
        findings += [_judge_calls(negatives, solvent)] if negatives else []
        any_is_called = any(_judge_calls(top, solvent)[0] == PASS for top in tops)
        if tops:
            status, sentence = _judge_calls([well for top in tops for well in top], solvent)
            findings.append((WARN if status == FAIL and any_is_called else status, sentence))
    if not separations:
        return findings, None
    score, any_differs = max(separations).z_prime, any(one.differs for one in separations)
    return [*findings, _judge_separation(score, any_is_called or any_differs)], score


def _judge_calls(controls: Sequence[WellCall], solvent: str | None) -> Finding:
    kind = KINDS[controls[0].role]
    if not (controls := [well for well in controls if not well.trained_on]):
        return WARN, f"The model was trained on these {kind} controls, so they test nothing."
    called = [well for well in controls if well.outcome in CALLED]
    if not called:
        return WARN, f"No {kind} control has a usable image."
    unsure = (well.outcome == Outcome.KNOWN and not well.expected for well in called)
    if solvent is None and kind == KINDS[Role.POSITIVE] and any(unsure):
        return WARN, "Positive controls cannot be judged: no phenotype is known as the solvent's."
    wrong = Counter(well.call for well in called if not _is_as_expected(well, solvent))
    share, lost = wrong.total() / len(called), len(controls) - len(called)
    sentence = f"{kind.capitalize()} controls: {len(called) - wrong.total()} of {len(called)} "
    sentence += "called as expected"
    sentence += "".join(f", {count} called {call}" for call, count in wrong.most_common())
    sentence += f"; {lost} more had no usable image." if lost else "."
    # One stray call is within the false-reject rate, so it cannot fail a plate on its own.
    if share >= FAIL_FROM and wrong.total() > 1:
        return FAIL, sentence
    return WARN if share > WARN_ABOVE or lost > len(called) else PASS, sentence


def _separations(negatives: Sequence[WellCall], positives: Sequence[WellCall]) -> list[Separation]:
    """By all features and, since a few wells show a faint effect badly, by the model's own."""
    found = []
    for kind in ("vector", "known"):
        usable = ([w for w in wells if w.outcome not in FAILED] for wells in (negatives, positives))
        pair = [[v for well in own if (v := getattr(well, kind)) is not None] for own in usable]
        if min(map(len, pair)) >= FEWEST_WELLS:
            found.append(_separation(*(np.array(vectors, float) for vectors in pair)))
    return found


def _judge_separation(score: float, controls_work: bool) -> Finding:
    """Z′ speaks of single wells. Below 0, replicates can still show an effect."""
    if score >= GOOD_Z_PRIME:
        return PASS, f"Z′ is {score:.2f}."
    if score >= 0:
        return WARN, f"Z′ is {score:.2f}, which is marginal."
    figure = f"Z′ is {score:.2f}: " if np.isfinite(score) else ""
    if controls_work:
        return (
            WARN,
            f"{figure}the controls differ, but too little to trust single wells.".capitalize(),
        )
    return FAIL, f"{figure}the positive controls cannot be told from the solvent.".capitalize()


def _has_edge_effect(wells: Sequence[WellCall], solvent: str | None) -> bool:
    """Whether the outer ring of imaged wells is stranger than the rest, on every side.

    Asking it of every side keeps a row of top doses from passing for an edge effect.
    """
    called = [
        well
        for well in wells
        if well.role != Role.POSITIVE and well.outcome in CALLED and well.novelty is not None
    ]
    if not called:
        return False
    rows, columns = [well.row for well in wells], [well.column for well in wells]
    places = np.array([(well.row, well.row, well.column, well.column) for well in called])
    sides = (places == [min(rows), max(rows), min(columns), max(columns)]).T
    # Any well that is not called the solvent phenotype is stranger than all that are.
    novelty = np.array([well.novelty for well in called], float)
    changed = np.array([solvent is not None and well.call != solvent for well in called])
    strangeness = novelty + changed * (np.ptp(novelty) + 1)
    negative = np.array([well.role == Role.NEGATIVE for well in called])
    return _ring_stands_out(strangeness, sides) or _ring_stands_out(
        strangeness[negative], sides[:, negative]
    )


def _ring_stands_out(strangeness: np.ndarray, sides: np.ndarray) -> bool:
    ring = sides.any(0)
    outer, inner = strangeness[ring], strangeness[~ring]
    if min(len(outer), len(inner)) < FEWEST_WELLS:
        return False
    # Mann and Whitney's statistic, and its deviation by chance.
    order = (1 + np.sign(strangeness[:, None] - inner).mean(1)) / 2
    chance = np.sqrt((len(strangeness) + 1) / (12 * len(outer) * len(inner)))
    return bool(
        order[ring].mean() >= max(EDGE_ORDER, 0.5 + EDGE_DEVIATIONS * chance)
        and all(order[side].mean() > SIDE_ORDER for side in sides if side.sum() >= FEWEST_WELLS)
    )
