"""What a campaign's answers come to, in a screener's words."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from oddwell.analysis.curves import ABOVE, BELOW, Curve
from oddwell.analysis.similarity import ALIKE
from oddwell.plates.maps.doses import to_base_unit
from oddwell.results.series import Series, conditions_gist, write_conditions
from oddwell.terms import NO_GROWTH, Outcome
from oddwell.wording import compound_gist, dose_text

LEAST_FOLD = 3  # for conditions to differ; its square, if their readouts do
CHANGED_ABOVE = 3  # in solvent deviations


class Family(NamedTuple):
    number: int
    timepoint: int
    compounds: list[str]
    like: list[str]  # what its members are known as, commonest first; empty if no reference fits


def families_of(series: Sequence[Series]) -> list[Family]:
    members = defaultdict(list)
    for one in series:
        if one.family:
            members[one.family].append(one)
    return [
        Family(
            number,
            own[0].timepoint,
            list(dict.fromkeys(one.compound for one in own)),
            [name for name, _ in Counter(filter(None, map(known_as, own))).most_common()],
        )
        for number, own in sorted(members.items())
    ]


def known_as(series: Series) -> str | None:
    """Its mode, else that of a reference that it is or closely resembles."""
    if series.mode not in (None, Outcome.NOVEL):
        return series.mode
    if series.reference is not None:
        return series.reference or series.compound
    close = (match for match in series.references if match.similarity >= ALIKE)
    # A hit lies near some compound of training, but the model has found that it differs.
    alike = None if series.mode else next((match.mode or match.name for match in close), None)
    stated = next((m.mode for m in series.look_alikes if m.mode), None)
    return alike or stated or (NO_GROWTH if series.growth_effect and not series.mode else None)


def differences(series: Sequence[Series]) -> list[str]:
    """Where one compound does less under some conditions than under others, as with resistance."""
    alike = defaultdict(list)
    for one in series:
        alike[one.timepoint, to_base_unit(1, one.dose_unit)[1]].append(one)
    latest = {unit: own for (_, unit), own in sorted(alike.items(), key=lambda item: item[0][0])}
    sentences: list[str] = []
    for own in latest.values():
        if actives := [one for one in own if one.active]:
            best = min(actives, key=lambda one: _ec50_range(one.curve)[1])
            sentences += filter(None, (_difference(one, best) for one in own if one is not best))
    return sentences


def by_potency(series: Sequence[Series]) -> dict[str, list[Series]]:
    """The most potent first, in a list for each kind of unit: mass is never set against molar."""
    lists = defaultdict(list)
    for one in sorted(series, key=lambda one: _ec50_range(one.curve)[1]):
        lists[to_base_unit(1, one.dose_unit)[1] or ""].append(one)
    return dict(sorted(lists.items(), key=lambda item: -len(item[1])))


def doses_of(series: Series, doses: pd.DataFrame) -> pd.DataFrame:
    """Its rows of a table from `summarise_doses` or `wells_of`."""
    unit = to_base_unit(1, series.dose_unit)[1]
    spellings = [name for name in doses.compound.unique() if compound_gist(name) == series.key[0]]
    doses = doses[doses.compound.isin(spellings)]
    units = doses.dose_unit.map(lambda own: to_base_unit(1, own or "")[1])
    is_own = doses.conditions.map(conditions_gist) == conditions_gist(
        write_conditions(series.conditions)
    )
    is_own &= doses.dose.isna() if unit is None else doses.dose.notna() & (units == unit)
    return doses[is_own & (doses.timepoint == series.timepoint)]


def look_by_dose(doses: pd.DataFrame) -> str | None:
    """How a series' call changes as its dose rises. `doses` are its rows of `summarise_doses`."""
    rows = doses[(doses.replicates > 0) & (doses.dose > 0)]
    changed = np.where(rows.activity > CHANGED_ABOVE, "changed", "like the solvent")
    looks = np.where((rows.call == Outcome.UNSCORED) & rows.activity.notna(), changed, rows.call)
    steps = []
    for look, own in groupby(zip(looks, rows.itertuples(), strict=True), lambda pair: pair[0]):
        first, *rest = (row for _, row in own)
        span = f"at {dose_text(first.dose, first.dose_unit)}"
        if rest:
            span = (
                f"from {dose_text(first.dose, '')} to {dose_text(rest[-1].dose, first.dose_unit)}"
            )
        steps.append(f"{look} {span}")
    return "; ".join(steps) if len(rows) > 1 else None


def _difference(one: Series, best: Series) -> str | None:
    (low, middle, _), (_, best_middle, best_high) = _ec50_range(one.curve), _ec50_range(best.curve)
    here, there = one.under or "no stated condition", best.under or "no stated condition"
    if one.active is False:
        top = one.curve.in_base_unit().doses[-1] if one.curve else np.inf
        # Failing to find an effect says little, unless one like the other's would have been found.
        is_quiet = one.retest is None and (one.activity or 0) < (best.activity or 0) / LEAST_FOLD
        if not is_quiet or (best.activity or 0) < CHANGED_ABOVE or top < best_middle < np.inf:
            return None
        reach = f" up to {dose_text(one.curve.doses[-1], one.curve.unit)}" if one.curve else ""
        return f"{one.compound} is active with {there}, but not with {here}{reach}."
    if not (one.active and one.curve and low > best_high):
        return None
    fold = min(middle, one.curve.in_base_unit().doses[-1]) / best_middle
    is_bound = not (one.curve.ec50 and best.curve and best.curve.ec50)
    times = f"{'at least ' * is_bound}{dose_text(fold, '', digits=2)} times"
    sentence = f"{one.compound} is {times} less potent with {here} than with {there}."
    is_alike = best.curve and best.curve.readout == one.curve.readout
    return sentence if fold >= (LEAST_FOLD if is_alike else LEAST_FOLD**2) else None


def _ec50_range(curve: Curve | None) -> tuple[float, float, float]:
    """Low, likeliest and high, in a base unit. With no word on it, it may be anything."""
    curve = curve and curve.in_base_unit()
    if curve and curve.ec50:
        return curve.interval[0], curve.ec50, curve.interval[1]
    if curve and curve.status == BELOW:
        return 0, curve.doses[0], curve.doses[0]
    if curve and curve.status == ABOVE:
        return curve.doses[-2], curve.doses[-2], np.inf
    return 0, np.inf, np.inf
