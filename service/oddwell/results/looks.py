"""Which of a campaign's actives look alike: their families, references and neighbours."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select

from oddwell import npz
from oddwell.analysis.retests import Conclusion
from oddwell.analysis.similarity import ALIKE, LookSpace, cluster, similarities
from oddwell.ledger.answer_tables import CompoundAnswer, RunAnswer
from oddwell.ledger.database import batches
from oddwell.ledger.lookup import read_rows, read_value
from oddwell.results.runs import RunView
from oddwell.results.series import Match, Series
from oddwell.wording import compound_gist

MOST_COMPARED = 1500  # of one time point; linking takes the square of this
MOST_DIFFERENCES = 600
NEAREST_REFERENCES, NEAREST_OTHERS = 3, 8

Key = tuple[str, str]


class Member(NamedTuple):
    key: Key
    compound: str
    reference: str | None


class Group(NamedTuple):
    """The actives of one time point that all its others are compared with."""

    members: list[Member]
    looks: np.ndarray  # (n, D)
    families: np.ndarray  # (n,)


class Looks:
    """Features of two networks cannot be compared, so only runs with the latest's take part."""

    def __init__(self, runs: Sequence[RunView], actives: Iterable[tuple[Any, Conclusion]]) -> None:
        """`actives` has each active series' leading row, and what was concluded of it."""
        self._ledger = runs[0].ledger
        self._runs = [run for run in runs if run.network_id == runs[-1].network_id]
        ids = {run.id for run in self._runs}
        self._leads, self._trials = {}, {}
        for lead, concluded in actives:
            if own := [trial.id for trial in concluded.agreeing if trial.run_id in ids]:
                key = (lead.identity, lead.setting)
                self._leads[key], self._trials[key] = lead, own

    def describe(self, series: Sequence[Series]) -> list[Series]:
        """With the `family`, `look_alikes` and `references` of each that is active."""
        described: dict[Key, Series] = {}
        for timepoint, group in self.groups.items():
            own = [s for s in series if s.timepoint == timepoint and s.key in self._trials]
            if own:
                cosines = similarities(self._load([one.key for one in own])[1], group.looks)
                described |= {one.key: one for one in _described(own, cosines, group)}
        return [described.get(one.key, one) for one in series]

    def matrix(self, series: Sequence[Series]) -> tuple[list[Series], np.ndarray]:
        """Those that can be compared, like beside like, and their similarities (n, n)."""
        own = [one for one in series if one.key in self._trials]
        looks = self._load([one.key for one in own])[1] if own else np.empty((0, 0))
        order = cluster(looks)[1]
        order = order[np.argsort([own[at].family or 0 for at in order], kind="stable")]
        return [own[at] for at in order], similarities(looks[order], looks[order])

    @cached_property
    def groups(self) -> dict[int, Group]:
        """By time point: its references, then its hits, then its strongest other actives."""

        def importance(key: Key) -> tuple[Any, ...]:
            lead = self._leads[key]
            return lead.reference is None, lead.hit_score is None, -lead.activity, key

        groups, numbered, ordered = {}, 0, sorted(self._leads, key=importance)
        for timepoint in sorted({lead.timepoint for lead in self._leads.values()}):
            keys = [key for key in ordered if self._leads[key].timepoint == timepoint]
            members, looks = self._load(keys[:MOST_COMPARED])
            families, _ = cluster(looks)
            groups[timepoint] = Group(members, looks, families + numbered)
            numbered += families.max()
        return groups

    @cached_property
    def _space(self) -> LookSpace:
        found: list[np.ndarray] = []
        for run in reversed(self._runs):
            query = select(RunAnswer.differences).filter_by(
                run_id=run.id, version_id=run.version_id
            )
            if len(found) < MOST_DIFFERENCES and (data := read_value(self._ledger, query)):
                arrays = npz.unpack(data)
                found += list(arrays["rows"])
        return LookSpace.fit(np.array(found[:MOST_DIFFERENCES], np.float32), arrays["signals"])

    def _load(self, keys: Sequence[Key]) -> tuple[list[Member], np.ndarray]:
        """Each series' look is that of its mean effect over the runs that agree."""
        query = select(CompoundAnswer.id, CompoundAnswer.compound, CompoundAnswer.effect)
        query = query.add_columns(CompoundAnswer.effect_error)
        rows = {
            row.id: row
            for ids in batches((id_ for key in keys for id_ in self._trials[key]), 2000)
            for row in read_rows(self._ledger, query.where(CompoundAnswer.id.in_(ids)))
        }
        members, effects, errors = [], [], []
        for key in keys:
            own = [rows[id_] for id_ in self._trials[key]]
            members.append(Member(key, own[0].compound, self._leads[key].reference))
            vectors = np.frombuffer(b"".join(row.effect for row in own), "<f2")
            effects.append(vectors.reshape(len(own), -1).mean(axis=0, dtype=np.float32))
            errors.append(sum(row.effect_error for row in own) / len(own) ** 2)
        return members, self._space.looks(np.array(effects), np.array(errors))


def _described(series: Sequence[Series], cosines: np.ndarray, group: Group) -> Iterable[Series]:
    """`cosines` are (series, members)."""
    places = {member.key: at for at, member in enumerate(group.members)}
    references = np.flatnonzero([member.reference is not None for member in group.members])
    for one, row in zip(series, cosines, strict=True):
        place = places.get(one.key, int(row.argmax()))
        is_in_family = one.key in places or row[place] >= ALIKE
        alike = _matches(group, row, np.flatnonzero(row >= ALIKE), NEAREST_OTHERS)
        known = one.references + _matches(group, row, references, NEAREST_REFERENCES)
        yield replace(
            one,
            family=int(group.families[place]) if is_in_family else None,
            look_alikes=_others(one, alike)[:NEAREST_OTHERS],
            references=_others(one, known)[:NEAREST_REFERENCES],
        )


def _matches(group: Group, cosines: np.ndarray, among: np.ndarray, most: int) -> list[Match]:
    """More than `most`, since some will be one compound under other conditions."""
    nearest = among[np.argsort(-cosines[among], kind="stable")[: 3 * most]].tolist()
    pairs = ((group.members[at], round(float(cosines[at]), 3)) for at in nearest)
    return [Match(member.compound, cosine, member.reference or None) for member, cosine in pairs]


def _others(series: Series, matches: list[Match]) -> list[Match]:
    """Each other compound once, the most alike first."""
    best: dict[str, Match] = {}
    for match in sorted(matches, key=lambda match: -match.similarity):
        best.setdefault(compound_gist(match.name), match)
    return [match for name, match in best.items() if name != series.key[0]]
