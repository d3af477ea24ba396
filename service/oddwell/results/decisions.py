"""A run's results as tables: by image, by well and by compound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from sqlalchemy import Select, case, exists, func, select
from sqlalchemy.orm import Session

from oddwell.analysis.compounds import rank_hits, summarise_doses
from oddwell.analysis.curves import fit_curves
from oddwell.errors import NotFoundError
from oddwell.ledger import features
from oddwell.ledger.labels import phenotype_names
from oddwell.ledger.lookup import find_run, find_version, version_or_none
from oddwell.ledger.tables import (
    Assay,
    Decision,
    Image,
    Plate,
    PlateResult,
    PlateWell,
    Run,
    StoredNetwork,
    TrainingImage,
    Verdict,
    WellDecision,
)
from oddwell.results.calls import call_name, on_plates_of
from oddwell.terms import CALLED, Outcome, Role

CALL = ["outcome", "phenotype", "novelty", "p_value", "nearest", "runner_up", "reason"]
TREATMENT = ["compound", "dose", "dose_unit", "role"]
IMAGE_COLUMNS = ["file", "plate", "well", "site", "timepoint", *CALL, *TREATMENT, "trained_on"]
WELL_COLUMNS = ["plate", "well", "timepoint", *CALL, *TREATMENT, "images", "changed_images"]
TYPES = (
    dict.fromkeys(("site", "timepoint", "images", "changed_images", "features_id"), "Int64")
    | dict.fromkeys(("novelty", "p_value", "dose"), "float64")
    | {"trained_on": "bool"}
)


@dataclass(frozen=True)
class Results:
    """One run as one model version saw it. With no version, its images are `unscored`."""

    run_id: int
    version_id: int | None
    network_id: int | None
    names: dict[int, str]  # today's name of each phenotype id
    solvent: str | None  # the phenotype of untreated wells
    provenance: dict[str, Any]
    only_compounds: Sequence[str] | None = None  # narrows every table to these

    @classmethod
    def of(cls, session: Session, run_name: str, version_number: int | None = None) -> Self:
        """By default, with the version that the run was scored with last."""
        run = find_run(session, run_name)
        version = version_or_none(session, run.version_id)
        if version_number is not None:
            version = find_version(session, run.assay_id, version_number)
            scored = exists().where(Decision.run_id == run.id, Decision.version_id == version.id)
            if version.id != run.version_id and not session.scalar(select(scored)):
                raise NotFoundError(
                    f"Run {run.name!r} was never scored with version {version_number}. "
                    "`oddwell rescore` does that."
                )
        assay, names = session.get_one(Assay, run.assay_id), phenotype_names(session, run.assay_id)
        network_id = version.network_id if version else run.network_id
        network = select(StoredNetwork.key).where(StoredNetwork.id == network_id)
        provenance = {
            "run": run.name,
            "assay": assay.name,
            "model_version": version.number if version else None,
            "method": version.fit_settings["method"] if version else None,
            "network": (session.scalar(network) or "")[:12] or None,
            "software": version.software if version else run.software,
        }
        if version is None:
            return cls(run.id, None, network_id, names, None, provenance)
        solvent_id = version.solvent_phenotype_id or _solvent_call(session, run.id, version.id)
        return cls(run.id, version.id, network_id, names, names.get(solvent_id or 0), provenance)

    def images(self, session: Session, after_id: int = 0, limit: int = 10_000) -> pd.DataFrame:
        """One page, indexed by image id: IMAGE_COLUMNS, `extra` and `features_id`."""
        trained_on = exists().where(
            TrainingImage.version_id == self.version_id,
            TrainingImage.digest == Image.digest,
        )
        query = (
            select(
                Image.id,
                Image.file,
                Image.site,
                Image.timepoint,
                features.id_under(self.network_id),
            )
            .add_columns(Image.problem, trained_on.label("trained_on"), *_verdict(Decision))
            .add_columns(*_place(func.coalesce(PlateWell.compound, Image.compound)))
            .outerjoin(Plate, Plate.id == Image.plate_id)
            .outerjoin(PlateWell, PlateWell.id == Image.well_id)
            .outerjoin(Decision, self._decides(Decision, Decision.image_id == Image.id))
            .where(Image.run_id == self.run_id, Image.id > after_id)
            .order_by(Image.id)
            .limit(limit)
        )
        if self.only_compounds is not None:
            query = query.where(query.selected_columns.compound.in_(self.only_compounds))
        table = self._table(session, query).set_index("id")
        broken = table.problem.notna() & (table.outcome == Outcome.PENDING)
        table.loc[broken, "outcome"], table.loc[broken, "reason"] = "error", table.problem[broken]
        if self.version_id is None:
            table.loc[table.features_id.notna(), "outcome"] = Outcome.UNSCORED
        return table[[*IMAGE_COLUMNS, "extra", "features_id"]]

    def image_pages(self, session: Session, size: int = 10_000) -> Iterator[pd.DataFrame]:
        after_id = 0
        while len(page := self.images(session, after_id, size)):
            yield page
            after_id = int(page.index[-1])

    def wells(self, session: Session, plate_ids: Sequence[int] | None = None) -> pd.DataFrame:
        """A row for each imaged well and time point, indexed by well id: WELL_COLUMNS, `extra`."""
        unchanged = [id_ for id_, name in self.names.items() if name == self.solvent]
        usable = Decision.outcome.in_(CALLED)
        changed = usable & (
            (Decision.outcome != Outcome.KNOWN) | Decision.nearest_id.not_in(unchanged)
        )
        which = Image.plate_id.in_(plate_ids) if plate_ids else Image.run_id == self.run_id
        if self.only_compounds is not None:
            treated = PlateWell.compound.in_(self.only_compounds)
            which = Image.well_id.in_(
                select(PlateWell.id).where(on_plates_of(self.run_id), treated)
            )
        counts = (
            select(Image.well_id, Image.timepoint)
            .add_columns(func.count(case((usable, 1))).label("images"))
            .add_columns(func.count(case((changed, 1))).label("changed_images"))
            .outerjoin(Decision, self._decides(Decision, Decision.image_id == Image.id))
            .where(which)
            .group_by(Image.well_id, Image.timepoint)
            .subquery()
        )
        same = (WellDecision.well_id == PlateWell.id) & (
            WellDecision.timepoint == counts.c.timepoint
        )
        query = (
            select(counts, *_place(PlateWell.compound), *_verdict(WellDecision))
            .join(PlateWell, PlateWell.id == counts.c.well_id)
            .join(Plate, Plate.id == PlateWell.plate_id)
            .outerjoin(WellDecision, self._decides(WellDecision, same))
            .order_by(Plate.id, PlateWell.row, PlateWell.column, counts.c.timepoint)
        )
        table = self._table(session, query).set_index("well_id")
        if self.version_id is None:
            table["outcome"] = Outcome.UNSCORED
        if self.solvent is None:
            table["changed_images"] = pd.array([None] * len(table), "Int64")
        return table[[*WELL_COLUMNS, "extra"]]

    def well_pages(self, session: Session) -> Iterator[pd.DataFrame]:
        """A page a plate, with the plate's verdict."""
        judged = self._decides(PlateResult, PlateResult.plate_id == Plate.id)
        plates = select(Plate.id, PlateResult.verdict).outerjoin(PlateResult, judged)
        query = plates.where(Plate.run_id == self.run_id).order_by(Plate.id)
        for plate_id, verdict in session.execute(query).all():
            if len(page := self.wells(session, [plate_id])):
                status, z_prime = (
                    (verdict["status"], verdict["z_prime"]) if verdict else (None,) * 2
                )
                page["plate_verdict"] = pd.array([status] * len(page), "string")
                page["plate_z_prime"] = pd.Series(z_prime, page.index, "float64")
                yield page

    def replicates(self, session: Session) -> pd.DataFrame:
        """The wells, or the images of a run that has none."""
        if len(wells := self.wells(session)):
            return wells
        images = pd.concat(list(self.image_pages(session)) or [self.images(session)])
        called = images.outcome.isin(CALLED)
        return images.assign(
            images=called.astype(int),
            changed_images=(called & (images.phenotype != self.solvent)).astype(int),
        )

    def compounds(self, session: Session) -> pd.DataFrame:
        """A row for each compound, dose and time point, with its compound's rank and EC50."""
        wells = self.replicates(session)
        wells["outcome"] = wells.outcome.replace("unscored", "pending")
        if wells.compound.isna().all():
            raise NotFoundError(
                f"Run {self.provenance['run']!r} has no compounds. "
                "Attach a plate map with `oddwell platemap`."
            )
        hits = rank_hits(wells).set_index("compound")
        table = summarise_doses(wells)
        table["hit_rank"] = table.compound.map(hits["rank"]).astype("Int64")
        table["hit_evidence"] = table.compound.map(hits["evidence"]).astype("string")
        curves = {
            (c.compound, c.timepoint, c.dose_unit): c for c in fit_curves(wells, self.solvent)
        }
        own = [
            curves.get(key)
            for key in zip(table.compound, table.timepoint, table.dose_unit, strict=True)
        ]
        table["ec50"] = pd.array([curve and curve.ec50 for curve in own], "Float64")
        table["ec50_note"] = pd.array([curve and curve.text for curve in own], "string")
        return table

    def _decides(self, table: Any, same_subject: Any) -> Any:
        return same_subject & (table.version_id == (self.version_id or 0))

    def _table(self, session: Session, query: Select[Any]) -> pd.DataFrame:
        result = session.connection().execute(query)
        table = pd.DataFrame(result.all(), columns=list(result.keys()), dtype=object)
        table["outcome"] = table.outcome.where(table.outcome.notna(), "pending")
        for column in ("nearest", "runner_up"):
            table[column] = pd.Series([self.names.get(i) for i in table[column]], dtype=object)
        table["phenotype"] = table.nearest.where(table.outcome == Outcome.KNOWN, None)
        return table.astype({name: kind for name, kind in TYPES.items() if name in table})


def changes(session: Session, run_id: int, before_id: int, after_id: int) -> pd.DataFrame:
    """How many images went from each call to each other between two versions, most first."""
    names = phenotype_names(session, session.get_one(Run, run_id).assay_id)
    old, new = Decision.__table__.alias(), Decision.__table__.alias()
    calls = (old.c.outcome, old.c.nearest_id, new.c.outcome, new.c.nearest_id)
    rows = session.execute(
        select(*calls, func.count())
        .join_from(old, new, (new.c.image_id == old.c.image_id) & (new.c.version_id == after_id))
        .where(old.c.run_id == run_id, old.c.version_id == before_id)
        .group_by(*calls)
    )
    moves = [(call_name(names, *row[:2]), call_name(names, *row[2:4]), row[4]) for row in rows]
    table = pd.DataFrame(moves, columns=["before", "after", "images"])
    table = table[table.before != table.after].groupby(["before", "after"], as_index=False).sum()
    return table.sort_values("images", ascending=False, kind="stable", ignore_index=True)


def _verdict(table: type[Verdict]) -> tuple[Any, ...]:
    ids = (table.nearest_id.label("nearest"), table.runner_up_id.label("runner_up"))
    return (table.outcome, table.novelty, table.p_value, table.reason, *ids)


def _place(compound: Any) -> tuple[Any, ...]:
    names = (Plate.name.label("plate"), PlateWell.name.label("well"), compound.label("compound"))
    return (*names, PlateWell.dose, PlateWell.dose_unit, PlateWell.role, PlateWell.extra)


def _solvent_call(session: Session, run_id: int, version_id: int) -> int | None:
    """For a model that was not told which phenotype is untreated: what the solvent wells got."""
    return session.scalar(
        select(WellDecision.nearest_id)
        .join(PlateWell)
        .join(Plate)
        .where(Plate.run_id == run_id, PlateWell.role == Role.NEGATIVE)
        .where(WellDecision.version_id == version_id, WellDecision.outcome == Outcome.KNOWN)
        .group_by(WellDecision.nearest_id)
        .order_by(func.count().desc(), WellDecision.nearest_id)
        .limit(1)
    )
