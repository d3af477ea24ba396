"""What one or several runs say of one compound, under one set of conditions, at one time point."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from oddwell.analysis.curves import Curve
from oddwell.analysis.retests import Conclusion, pool_curves
from oddwell.plates.maps.doses import to_base_unit
from oddwell.results.assays import view_of
from oddwell.results.compounds import Compounds
from oddwell.terms import Retest
from oddwell.wording import gist


class Match(NamedTuple):
    """A phenotype or compound that an effect resembles."""

    name: str
    similarity: float  # a cosine, up to 1
    mode: str | None = None  # of a compound, if it is known


class RunResult(NamedTuple):
    """What one run said by itself."""

    run: str
    active: bool | None
    mode: str | None
    wells: int
    excluded_wells: int
    potency: str | None
    is_counted: bool  # not if it repeats another's images, could not judge, or stayed too low
    replicate: str  # what `wells` counts: "well", or "image" where there are none


@dataclass(frozen=True)
class Series:
    """One compound's doses, in one unit. Figures are those of the fullest run that agrees."""

    compound: str
    conditions: dict[str, str]
    timepoint: int
    dose_unit: str | None  # None for wells that have no dose
    is_control: bool
    reference: str | None  # its mode as the map states it; empty for a bare positive control
    structure: str | None  # SMILES
    active: bool | None  # None if it cannot be judged
    q_value: float | None
    activity: float | None
    growth_effect: str | None
    mode: str | None
    unexplained: float | None
    hit_rank: int | None
    hit_evidence: str | None
    curve: Curve | None
    retest: Retest | None
    runs: list[RunResult]  # oldest first
    phenotypes: list[Match]  # the nearest, for an active series
    references: list[Match]  # likewise
    key: tuple[str, str] = field(repr=False)  # its identity and setting
    family: int | None = None
    look_alikes: list[Match] = field(default_factory=list)

    @property
    def under(self) -> str:
        """Its conditions, as text."""
        return ", ".join(f"{name} {value}" for name, value in self.conditions.items())


def pool_series(
    concluded: Conclusion,
    rows: Mapping[int, Any],
    compounds: Mapping[int, Compounds],
    hit_rank: int | None,
) -> Series:
    """`rows` are the stored answers, by trial id. `compounds` are each run's, by its id."""
    lead, trials = rows[concluded.lead.id], sorted(concluded.trials, key=lambda t: t.run_id)
    curves = {t.id: Curve(**rows[t.id].curve) for t in trials if rows[t.id].curve}
    unit = lead.dose_unit
    if len({rows[trial.id].dose_unit for trial in trials}) > 1:
        unit = to_base_unit(1, unit)[1]
        curves = {id_: curve.in_base_unit() for id_, curve in curves.items()}
    names = compounds[lead.run_id].run.assay.names
    nearest = [(names[id_], name, cosine) for id_, name, cosine in lead.nearest or ()]
    counted = {trial.id for trial in concluded.judged or [concluded.lead]}
    evidence = lead.hit_evidence
    if evidence and len(counted) > 1:
        evidence = f"In {compounds[lead.run_id].run.name}: {evidence[0].lower()}{evidence[1:]}"
    return view_of(
        Series,
        lead,
        conditions=read_conditions(lead.conditions),
        dose_unit=unit,
        structure=next(filter(None, (rows[trial.id].structure for trial in trials)), None),
        mode=concluded.lead.mode,
        hit_rank=hit_rank if lead.hit_score is not None else None,
        curve=pool_curves(
            [curves[t.id] for t in concluded.agreeing if t.id in curves], lead.active
        ),
        hit_evidence=evidence,
        retest=concluded.retest,
        runs=[
            RunResult(
                *(compounds[trial.run_id].run.name, trial.active, trial.mode, trial.wells),
                rows[trial.id].excluded_wells,
                curves[trial.id].text if trial.id in curves else None,
                trial.id in counted,
                compounds[trial.run_id].replicate(rows[trial.id].compound),
            )
            for trial in trials
        ],
        phenotypes=[Match(mode, cosine) for mode, name, cosine in nearest if not name],
        references=[Match(name, cosine, mode) for mode, name, cosine in nearest if name],
        key=(lead.identity, lead.setting),
        family=None,
        look_alikes=[],
    )


def most_telling(series: Sequence[Series]) -> Series | None:
    """Of one compound's series: the last that is a hit, else the last active, else the last."""
    return max(
        series,
        key=lambda s: (
            bool(s.hit_rank),
            bool(s.active),
            s.timepoint,
            s.retest == Retest.CONFIRMED,
            s.activity or 0,
            bool(s.curve),
        ),
        default=None,
    )


def read_conditions(stored: str) -> dict[str, str]:
    return json.loads(stored) if stored else {}


def write_conditions(conditions: Mapping[str, str]) -> str:
    return json.dumps(conditions, ensure_ascii=False) if conditions else ""


@lru_cache(maxsize=1024)
def conditions_gist(stored: str) -> str:
    """The same however a map orders, heads and spells them."""
    pairs = sorted((gist(name), gist(value)) for name, value in read_conditions(stored).items())
    return json.dumps(pairs) if pairs else ""


@lru_cache(maxsize=1024)
def setting_of(conditions: str, timepoint: int, unit: str | None) -> str:
    """With its compound, this tells which series of two runs are the same."""
    return json.dumps([conditions_gist(conditions), int(timepoint), to_base_unit(1, unit)[1]])
