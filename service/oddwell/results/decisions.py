"""A run's results as tables: by image, by well and by compound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from sqlalchemy import Select, case, exists, func, select

from oddwell.analysis.compounds import rank_hits, summarise_doses
from oddwell.analysis.curves import fit_curves
from oddwell.errors import NotFoundError
from oddwell.ledger import features
from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.tables import Decision, Image, Plate, PlateWell, TrainingImage, WellDecision
from oddwell.results import calls
from oddwell.results.runs import RunView, on_plates_of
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

    run: RunView
    only_compounds: Sequence[str] | None = None  # narrows every table to these

    @cached_property
    def solvent(self) -> str | None:
        """The phenotype of untreated wells: the model's, or else the solvent wells' usual call."""
        run = self.run
        if run.version is None:
            return None
        usual = (
            select(WellDecision.nearest_id)
            .join(PlateWell, calls.well_decided(run))
            .where(on_plates_of(run.id), PlateWell.role == Role.NEGATIVE)
            .where(WellDecision.outcome == Outcome.KNOWN)
            .group_by(WellDecision.nearest_id)
            .order_by(func.count().desc(), WellDecision.nearest_id)
        )
        return run.assay.names.get(
            run.version.solvent_phenotype_id or read_value(run.ledger, usual)
        )

    def images(self, after_id: int = 0, limit: int = 10_000) -> pd.DataFrame:
        """One page, indexed by image id: IMAGE_COLUMNS, `extra` and `features_id`."""
        run = self.run
        trained_on = exists().where(
            TrainingImage.version_id == run.version_id, TrainingImage.digest == Image.digest
        )
        query = (
            select(Image.id, Image.file, Image.site, Image.timepoint, *calls.image_verdict(run))
            .add_columns(features.id_under(run.network_id), trained_on.label("trained_on"))
            .add_columns(*_place(func.coalesce(PlateWell.compound, Image.compound)))
            .select_from(Image)
            .outerjoin(Plate, Plate.id == Image.plate_id)
            .outerjoin(PlateWell, PlateWell.id == Image.well_id)
            .outerjoin(Decision, calls.image_decided(run))
            .where(Image.run_id == run.id, Image.id > after_id)
            .order_by(Image.id)
            .limit(limit)
        )
        if self.only_compounds is not None:
            query = query.where(query.selected_columns.compound.in_(self.only_compounds))
        return self._table(query).set_index("id")[[*IMAGE_COLUMNS, "extra", "features_id"]]

    def image_pages(self, size: int = 10_000) -> Iterator[pd.DataFrame]:
        after_id = 0
        while len(page := self.images(after_id, size)):
            yield page
            after_id = int(page.index[-1])

    def wells(self, plate_ids: Sequence[int] | None = None) -> pd.DataFrame:
        """A row for each imaged well and time point, indexed by well id: WELL_COLUMNS, `extra`."""
        run, usable = self.run, Decision.outcome.in_(CALLED)
        changed = usable & ~calls.is_called(run, self.solvent)
        which = Image.plate_id.in_(plate_ids) if plate_ids else Image.run_id == run.id
        if self.only_compounds is not None:
            treated = PlateWell.compound.in_(self.only_compounds)
            which = Image.well_id.in_(select(PlateWell.id).where(on_plates_of(run.id), treated))
        counts = (
            select(Image.well_id, Image.timepoint)
            .add_columns(func.count(case((usable, 1))).label("images"))
            .add_columns(func.count(case((changed, 1))).label("changed_images"))
            .outerjoin(Decision, calls.image_decided(run))
            .where(which)
            .group_by(Image.well_id, Image.timepoint)
            .subquery()
        )
        decided = calls.well_decided(run) & (WellDecision.timepoint == counts.c.timepoint)
        query = (
            select(counts, *_place(PlateWell.compound), *calls.well_verdict(run))
            .select_from(counts)
            .join(PlateWell, PlateWell.id == counts.c.well_id)
            .join(Plate, Plate.id == PlateWell.plate_id)
            .outerjoin(WellDecision, decided)
            .order_by(Plate.id, PlateWell.row, PlateWell.column, counts.c.timepoint)
        )
        table = self._table(query).set_index("well_id")
        if self.solvent is None:
            table["changed_images"] = pd.array([None] * len(table), "Int64")
        return table[[*WELL_COLUMNS, "extra"]]

    def well_pages(self) -> Iterator[pd.DataFrame]:
        """A page a plate, with the plate's verdict."""
        for plate in self.run.plates():
            if len(page := self.wells([plate.id])):
                verdict = plate.verdict or {}
                page["plate_verdict"] = pd.array([verdict.get("status")] * len(page), "string")
                page["plate_z_prime"] = pd.Series(verdict.get("z_prime"), page.index, "float64")
                yield page

    def replicates(self) -> pd.DataFrame:
        """The wells, or the images of a run that has none."""
        if self.run.has_wells:
            return self.wells()
        images = pd.concat(list(self.image_pages()) or [self.images()])
        called = images.outcome.isin(CALLED)
        return images.assign(
            images=called.astype(int),
            changed_images=(called & (images.phenotype != self.solvent)).astype(int),
        )

    def compounds(self) -> pd.DataFrame:
        """A row for each compound, dose and time point, with its compound's rank and EC50."""
        wells = self.replicates()
        wells["outcome"] = wells.outcome.replace(Outcome.UNSCORED, Outcome.PENDING.value)
        if wells.compound.isna().all():
            raise NotFoundError(
                f"Run {self.run.name!r} has no compounds. "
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

    def _table(self, query: Select[Any]) -> pd.DataFrame:
        rows, names = read_rows(self.run.ledger, query), self.run.assay.names
        table = pd.DataFrame(rows, columns=query.selected_columns.keys(), dtype=object)
        for column in ("nearest", "runner_up"):
            table[column] = pd.Series([names.get(i) for i in table[f"{column}_id"]], dtype=object)
        table["phenotype"] = table.nearest.where(table.outcome == Outcome.KNOWN, None)
        return table.astype({name: kind for name, kind in TYPES.items() if name in table})


def _place(compound: Any) -> tuple[Any, ...]:
    names = (Plate.name.label("plate"), PlateWell.name.label("well"), compound.label("compound"))
    return (*names, PlateWell.dose, PlateWell.dose_unit, PlateWell.role, PlateWell.extra)
