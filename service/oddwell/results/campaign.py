"""Some runs of an assay taken together. One run is read as a campaign of one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, false, func, or_, select

from oddwell.analysis.retests import Conclusion, Trial, conclude
from oddwell.errors import InputError, NotFoundError
from oddwell.ledger.answer_tables import CompoundAnswer
from oddwell.ledger.database import Ledger, batches
from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.tables import Image, Plate
from oddwell.results.assays import AssayView, assay_view
from oddwell.results.compounds import Compounds
from oddwell.results.looks import Looks
from oddwell.results.runs import RunView, list_runs, with_any_image
from oddwell.results.series import Series, pool_series
from oddwell.terms import NO_GROWTH, Outcome, Purpose, Retest, RunState
from oddwell.wording import EXAMPLES, compound_gist, counted, gist, some

NAMES_AT_ONCE = 2000
STORED = CompoundAnswer.__table__.c
BRIEF = STORED[
    *("id", "run_id", "identity", "setting", "is_control", "active", "activity", "hit_score"),
    *("is_novel", "mode_id", "growth_effect", "wells", "top_dose", "effective_dose", "repeats"),
    *("timepoint", "reference", "unexplained"),
]


class Overview(NamedTuple):
    """Counts of compounds, controls apart."""

    compounds: int
    judged: int
    active: int
    hits: int
    confirmed: int  # actives that were so in another run too
    unconfirmed: int  # those that were active in a run, but not in its retest


class Notable(NamedTuple):
    """A series that some run found active or new."""

    lead: Any  # its BRIEF columns
    concluded: Conclusion


@dataclass(frozen=True)
class Campaign:
    """Compounds are named in any spelling. Lists give their `identity`, its `compound_gist`."""

    runs: Sequence[RunView]  # oldest first, and at least one
    runs_left_out: Sequence[str] = ()  # a sentence for each that was asked for but does not count

    @property
    def ledger(self) -> Ledger:
        return self.runs[0].ledger

    @property
    def assay(self) -> AssayView:
        return self.runs[0].assay

    @property
    def name(self) -> str:
        return self.runs[0].name if len(self.runs) == 1 else self.assay.name

    @property
    def has_model(self) -> bool:
        return any(run.version_id for run in self.runs)

    @cached_property
    def with_loose_images(self) -> list[RunView]:
        """The runs in which some image has no well."""
        return with_any_image(self.runs, Image.well_id.is_(None))

    @property
    def left_out(self) -> list[str]:
        """Sentences on the runs, and the images without a well, that take no part."""
        aside = sum(compounds.count_aside() for compounds in self._compounds.values())
        images = (
            f"Left out: {counted(aside, 'image')} without a well, with no compound or with one "
            "that is judged by its wells."
        )
        return [*self.runs_left_out, *[images] * bool(aside)]

    @property
    def outdated(self) -> list[RunView]:
        """The finished runs that the assay's active version did not decide."""
        active = self.assay.active
        stale = (run for run in self.runs if active and run.version_id != active.id)
        return [run for run in stale if run.state == RunState.FINISHED]

    @property
    def mixed_versions(self) -> str | None:
        """A sentence, if its runs were not all decided alike."""
        names = defaultdict(list)
        for run in self.runs:
            names[f"version {run.version.number}" if run.version else "no model"].append(run.name)
        each = "; ".join(f"{some(own, len(own))} by {version}" for version, own in names.items())
        sentence = (
            f"The runs were decided by different models, so modes and hits may differ: {each}."
        )
        return sentence if len(names) > 1 else None

    @property
    def mixed_conditions(self) -> str | None:
        """A sentence, if some runs have a condition that others lack."""
        names = {gist(name): name for run in self.runs for name in run.conditions or ()}
        for key, name in names.items():
            if lacking := [r.name for r in self.runs if key not in map(gist, r.conditions or ())]:
                return (
                    f"{name} is no condition of {some(lacking, len(lacking))}, so compounds there "
                    "are not pooled with the rest. Attach a map that has it, with --condition."
                )
        return None

    @cached_property
    def overview(self) -> Overview:
        samples = select(STORED.identity).where(self._own, ~STORED.is_control).distinct()
        queries = (samples, samples.where(STORED.active.is_not(None)))
        counts = [select(func.count()).select_from(query.subquery()) for query in queries]
        retests = defaultdict(set)
        for lead, concluded in self.notable:
            retests[None if lead.is_control else concluded.retest].add(lead.identity)
        confirmed = retests[Retest.CONFIRMED] | retests[Retest.OTHER_MODE]
        return Overview(
            *(read_value(self.ledger, query) for query in counts),
            *map(len, (self.actives, self.hits, confirmed, retests[Retest.FAILED] - confirmed)),
        )

    @cached_property
    def notable(self) -> list[Notable]:
        stood_out = self._select(STORED.identity).where(
            STORED.active | STORED.hit_score.is_not(None)
        )
        rows = read_rows(self.ledger, self._select(*BRIEF).where(STORED.identity.in_(stood_out)))
        by_id = {row.id: row for row in rows}
        found = (Notable(by_id[one.lead.id], one) for one in self._conclude(rows))
        return [one for one in found if one.concluded.retest or one.lead.hit_score is not None]

    @cached_property
    def hits(self) -> dict[str, int]:
        """The rank of each, best first: confirmed ones, then by how surely they are new."""
        scored = [one for one in self.notable if one.lead.hit_score is not None]
        scored.sort(key=lambda one: (one.concluded.retest != Retest.CONFIRMED, -one.lead.hit_score))
        order = dict.fromkeys(one.lead.identity for one in scored)
        return {identity: rank for rank, identity in enumerate(order, 1)}

    @cached_property
    def actives(self) -> list[str]:
        """Strongest first. Controls are left out."""
        leads = [lead for lead, _ in self.notable if lead.active and not lead.is_control]
        leads.sort(key=lambda lead: (-lead.activity, lead.identity))
        return list(dict.fromkeys(lead.identity for lead in leads))

    @property
    def best_first(self) -> list[str]:
        """The hits, then the other actives."""
        return list(dict.fromkeys([*self.hits, *self.actives]))

    @property
    def unconfirmed(self) -> list[str]:
        """Those on which runs disagree."""
        failed = (one.lead for one in self.notable if one.concluded.retest == Retest.FAILED)
        return sorted({lead.identity for lead in failed if not lead.is_control})

    @cached_property
    def looks(self) -> Looks:
        return Looks(self.runs, [one for one in self.notable if one.lead.active])

    def names(self, limit: int | None = None, offset: int = 0) -> list[str]:
        """In alphabetical order, solvents and controls among them."""
        query = self._select(STORED.identity).distinct().order_by(STORED.identity)
        return [name for (name,) in read_rows(self.ledger, query.limit(limit).offset(offset))]

    def names_where(self, *, judged: bool, limit: int) -> list[str]:
        """The first samples that no run could judge, or that were judged and never active."""
        each = self._select(func.min(STORED.compound)).where(~STORED.is_control)
        has_verdicts = func.count(STORED.active) > 0
        never = func.count().filter(STORED.active) == 0
        query = each.group_by(STORED.identity).having(
            has_verdicts & never if judged else ~has_verdicts
        )
        return [
            name for (name,) in read_rows(self.ledger, query.order_by(STORED.identity).limit(limit))
        ]

    def conditions(self) -> list[str]:
        """Each set of them, as it is stored."""
        query = self._select(STORED.conditions).distinct().order_by(STORED.conditions)
        return [row.conditions for row in read_rows(self.ledger, query)]

    def spellings(self, compounds: Sequence[str]) -> dict[int, list[str]]:
        """How each run that has any of them spells them, by its id."""
        query = self._select(STORED.run_id, STORED.compound).distinct()
        query = query.where(STORED.identity.in_(set(map(compound_gist, compounds))))
        found = defaultdict(list)
        for run_id, compound in read_rows(self.ledger, query):
            found[run_id].append(compound)
        return dict(found)

    def positive_controls(self) -> dict[str, bool]:
        """Whether each of the first few that could be judged is active in any of its series."""
        query = self._select(STORED.compound, STORED.active).where(STORED.is_control)
        rows = read_rows(self.ledger, query.where(STORED.active.is_not(None)).distinct())
        return dict(list(dict(sorted(map(tuple, rows))).items())[:EXAMPLES])

    def series(self, compounds: Sequence[str], *, with_looks: bool = True) -> list[Series]:
        """In the order given, then by conditions and time. A run has none until it has finished."""
        return [one for page in self.series_pages(compounds, with_looks) for one in page]

    def series_pages(
        self, compounds: Sequence[str], with_looks: bool = True
    ) -> Iterator[list[Series]]:
        for batch in batches(dict.fromkeys(map(compound_gist, compounds)), NAMES_AT_ONCE):
            query = self._select(*(column for column in STORED if column.name != "effect"))
            rows = read_rows(self.ledger, query.where(STORED.identity.in_(batch)))
            by_id = {row.id: row for row in rows}
            order = {name: at for at, name in enumerate(batch)}
            page = [
                pool_series(one, by_id, self._compounds, self.hits.get(by_id[one.lead.id].identity))
                for one in self._conclude(rows)
            ]
            page.sort(key=lambda s: (order[s.key[0]], gist(s.under), s.timepoint, s.key[1]))
            yield self.looks.describe(page) if with_looks and any(s.active for s in page) else page

    @cached_property
    def _compounds(self) -> dict[int, Compounds]:
        loose = {run.id for run in self.with_loose_images}
        return {run.id: Compounds(run, all_in_wells=run.id not in loose) for run in self.runs}

    @cached_property
    def _own(self) -> ColumnElement[bool]:
        ids = defaultdict(list)
        for run in self.runs:
            ids[run.version_id].append(run.id)
        each = (STORED.run_id.in_(own) & (STORED.version_id == id_) for id_, own in ids.items())
        return or_(false(), *each)

    def _select(self, *columns: Any) -> Select[Any]:
        return select(*columns).where(self._own).correlate(None)

    def _conclude(self, rows: Sequence[Any]) -> Iterator[Conclusion]:
        names, scored = self.assay.names, {run.id for run in self.runs if run.version_id}
        trials = defaultdict(list)
        for row in rows:
            mode = Outcome.NOVEL.value if row.is_novel else names.get(row.mode_id)
            if mode is None and row.growth_effect and row.run_id in scored:
                mode = NO_GROWTH
            has_no_likeness = row.unexplained is None and mode in (None, NO_GROWTH)
            extent = (row.wells, row.top_dose, row.effective_dose, row.repeats)
            is_unnamed = bool(row.active) and has_no_likeness
            trial = Trial(row.id, row.run_id, row.active, mode, *extent, is_unnamed)
            trials[row.identity, row.setting].append(trial)
        return map(conclude, trials.values())


def campaign_of(ledger: Ledger, assay_name: str, run_names: Sequence[str] = ()) -> Campaign:
    """The named screening runs of an assay, or all of them. Only finished ones count."""
    assay = assay_view(ledger, assay_name)
    runs = list_runs(ledger, assay.id, Purpose.SCREENING)
    if absent := set(run_names) - {run.name for run in runs}:
        raise InputError(f"Assay {assay.name!r} has no screening run {min(absent)!r}.")
    contents = defaultdict(set)
    query = select(Plate.run_id, Plate.fingerprint).where(Plate.run_id.in_(run.id for run in runs))
    for run_id, fingerprint in read_rows(ledger, query):
        contents[run_id].add(fingerprint)
    kept, left_out, seen = [], [], set[str]()
    for run in (run for run in runs if not run_names or run.name in run_names):
        if run.state != RunState.FINISHED:
            left_out.append(f"Run {run.name!r} is left out: it has not finished ({run.state}).")
        elif contents[run.id] and contents[run.id] <= seen:  # it may have had a wrong map
            left_out.append(f"Run {run.name!r} is left out: later runs hold the same plates.")
        else:
            kept.append(run)
            seen |= contents[run.id] - {None}
    if not kept:
        among = f" among the {counted(len(left_out), 'run')} asked for" if left_out else ""
        raise NotFoundError(f"Assay {assay.name!r} has no finished screening run{among}.")
    return Campaign(kept[::-1], left_out[::-1])
