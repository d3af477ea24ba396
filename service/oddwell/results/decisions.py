"""A run's results as tables: by image and by well."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import neg
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement, CompoundSelect, Select, case, exists, func, select, union_all

from oddwell.ledger import features
from oddwell.ledger.answer_tables import PlateAnswer, WellAnswer
from oddwell.ledger.exclusions import why_excluded
from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.tables import (
    Decision,
    Image,
    Measures,
    Plate,
    PlateWell,
    TrainingImage,
    WellDecision,
)
from oddwell.results import calls
from oddwell.results.compounds import Compounds
from oddwell.results.runs import RunView, on_plates_of, plate_judged
from oddwell.terms import CALLED, Outcome, Role

CALL = ["outcome", "phenotype", "novelty", "p_value", "nearest", "runner_up", "reason"]
TREATMENT = ["compound", "dose", "dose_unit", "role"]
AMOUNT = ["objects", "coverage"]
IMAGE_COLUMNS = ["file", "plate", "well", "site", "timepoint", *CALL, *TREATMENT, "trained_on"]
IMAGE_COLUMNS += [*AMOUNT, "excluded"]
WELL_COLUMNS = ["plate", "well", "timepoint", *CALL, *TREATMENT, "images", "changed_images"]
WELL_COLUMNS += [*AMOUNT, "activity", "growth", "excluded", "excluded_images"]
# What the analysis needs besides, and no export shows.
HIDDEN = ["plate_id", "conditions", "expected", "digest"]
FAILED_PLATE = "Its plate failed its controls"
TYPES = (
    dict.fromkeys(("site", "timepoint", "images", "changed_images", "features_id"), "Int64")
    | {"excluded_images": "Int64"}
    | dict.fromkeys(("novelty", "p_value", "dose", *AMOUNT, "activity", "growth"), "float64")
    | {"trained_on": "bool"}
)


@dataclass(frozen=True)
class Results:
    """One run as one model version saw it. With no version, its images are `unscored`."""

    run: RunView
    only_compounds: Sequence[str] | None = None  # narrows every table to these
    by_verdicts: bool = True  # whether the wells of a failed plate are `excluded`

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

    @property
    def fraction_columns(self) -> list[str]:
        """One for each phenotype of the version, under today's names."""
        phenotypes = self.run.version.phenotypes if self.run.version else ()
        return sorted({f"fraction_{self.run.assay.names[one['id']]}" for one in phenotypes})

    def images(
        self, after_id: int = 0, limit: int = 10_000, *which: ColumnElement[bool]
    ) -> pd.DataFrame:
        """One page, indexed by image id: IMAGE_COLUMNS, `extra`, `features_id` and HIDDEN."""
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
            .outerjoin(Measures, _measured(run))
            .add_columns(Measures.objects, Measures.coverage, Image.digest)
            .add_columns(why_excluded(run.assay.id).label("excluded"))
            .where(Image.run_id == run.id, Image.id > after_id, *which)
            .order_by(Image.id)
            .limit(limit)
        )
        if self.only_compounds is not None:
            query = query.where(Image.id.in_(self._treated_with(self.only_compounds)))
        table = self._table(query).astype({"objects": "Int64"})
        table["trained_on"] |= table.digest.isin(run.trained_elsewhere)
        return table.set_index("id")[[*IMAGE_COLUMNS, "extra", "features_id", *HIDDEN]]

    def image_pages(
        self, size: int = 10_000, *which: ColumnElement[bool]
    ) -> Iterator[pd.DataFrame]:
        after_id = 0
        while len(page := self.images(after_id, size, *which)):
            yield page
            if len(page) < size:
                return
            after_id = int(page.index[-1])

    def wells(self, plate_ids: Sequence[int] | None = None) -> pd.DataFrame:
        """A row for each imaged well and time point, indexed by well id.

        It has WELL_COLUMNS, the fractions, `extra` and HIDDEN. Amounts are means over the fields.
        """
        run, why = self.run, why_excluded(self.run.assay.id)
        usable = Decision.outcome.in_(CALLED) & why.is_(None)
        changed = usable & ~calls.is_called(run, self.solvent)
        which = Image.plate_id.in_(plate_ids) if plate_ids else Image.run_id == run.id
        if self.only_compounds is not None:
            treated = PlateWell.compound.in_(self.only_compounds)
            placed = PlateWell.plate_id.in_(plate_ids) if plate_ids else on_plates_of(run.id)
            which = Image.well_id.in_(select(PlateWell.id).where(placed, treated))
        counts = (
            select(Image.well_id, Image.timepoint)
            .add_columns(func.count(case((usable, 1))).label("images"))
            .add_columns(func.count(case((changed, 1))).label("changed_images"))
            .add_columns(func.count(why).label("excluded_images"))
            .add_columns(case((func.count(why) == func.count(), func.min(why))).label("why"))
            .add_columns(func.min(Image.digest).label("digest"))
            .add_columns(*(_mean_amount(one, why) for one in (Measures.objects, Measures.coverage)))
            .select_from(Image)
            .outerjoin(Decision, calls.image_decided(run))
            .outerjoin(Measures, _measured(run))
            .where(which)
            .group_by(Image.well_id, Image.timepoint)
            .subquery()
        )
        decided = calls.well_decided(run) & (WellDecision.timepoint == counts.c.timepoint)
        answered = (WellAnswer.well_id == PlateWell.id) & (
            WellAnswer.timepoint == counts.c.timepoint
        )
        failed = case((PlateAnswer.is_left_out & self.by_verdicts, FAILED_PLATE))
        query = (
            select(counts, *_place(PlateWell.compound), *calls.well_verdict(run))
            .select_from(counts)
            .join(PlateWell, PlateWell.id == counts.c.well_id)
            .join(Plate, Plate.id == PlateWell.plate_id)
            .outerjoin(WellDecision, decided)
            .outerjoin(WellAnswer, answered & (WellAnswer.version_id == run.version_id))
            .outerjoin(PlateAnswer, plate_judged(run))
            .add_columns(WellAnswer.activity, WellAnswer.growth, WellAnswer.fractions)
            .add_columns(func.coalesce(counts.c.why, failed).label("excluded"))
            .order_by(Plate.id, PlateWell.row, PlateWell.column, counts.c.timepoint)
        )
        table = self._table(query).set_index("well_id")
        if self.solvent is None:
            table["changed_images"] = pd.array([None] * len(table), "Int64")
        for column in self.fraction_columns:
            ids = [
                str(id_) for id_, name in run.assay.names.items() if column == f"fraction_{name}"
            ]
            shares = [
                None if own is None else sum(own.get(i, 0) for i in ids) for own in table.fractions
            ]
            table[column] = np.array(shares, float)
        return table[[*WELL_COLUMNS, *self.fraction_columns, "extra", *HIDDEN]]

    def well_pages(self) -> Iterator[pd.DataFrame]:
        """A page a plate, with the plate's verdict."""
        for plate in self.run.plates():
            if len(page := self.wells([plate.id])):
                verdict = plate.verdict or {}
                page["plate_verdict"] = pd.array([verdict.get("status")] * len(page), "string")
                page["plate_z_prime"] = pd.Series(verdict.get("z_prime"), page.index, "float64")
                yield page

    def replicates(self) -> pd.DataFrame:
        """The wells, and the images of any compound that has none."""
        if not self.run.has_wells:
            return self.lone_images()
        wells, images = self.wells(), self.lone_images()
        if wells.empty or images.empty:
            return wells if images.empty else images
        shared = wells.dtypes[wells.columns.intersection(images.columns)]
        return pd.concat([wells, images[shared.index].astype(shared)])

    def lone_images(self) -> pd.DataFrame:
        """Those that stand as replicates. Among wells their ids are negated, to keep them apart."""
        run = self.run
        if not run.has_wells:
            table = pd.concat([*self.image_pages()] or [self.images()])
        else:
            names = Compounds(run).without_wells
            pages = self.image_pages(10_000, Image.well_id.is_(None)) if names else ()
            table = pd.concat([*pages] or [self.images(0, 0)])
            table = table[table.compound.isin(names)].rename(index=neg)
            failed = [plate.id for plate in run.plates() if plate.is_left_out and self.by_verdicts]
            table.loc[table.plate_id.isin(failed) & table.excluded.isna(), "excluded"] = (
                FAILED_PLATE
            )
        return table.assign(activity=np.nan, growth=np.nan)

    def _treated_with(self, compounds: Sequence[str]) -> CompoundSelect[Any]:
        """The ids of their images. Each part follows an index, so the run is not gone through."""
        image, run_id = Image.__table__.alias().c, self.run.id
        wells = select(PlateWell.id).where(on_plates_of(run_id), PlateWell.compound.in_(compounds))
        loose = (image.run_id == run_id) & image.well_id.is_(None) & image.compound.in_(compounds)
        parts = (loose, image.well_id.in_(wells.correlate(None)))
        return union_all(*(select(image.id).where(part) for part in parts))

    def _table(self, query: Select[Any]) -> pd.DataFrame:
        rows, names = read_rows(self.run.ledger, query), self.run.assay.names
        table = pd.DataFrame(rows, columns=query.selected_columns.keys(), dtype=object)
        for column in ("nearest", "runner_up"):
            table[column] = pd.Series([names.get(i) for i in table[f"{column}_id"]], dtype=object)
        table["runner_up"] = table.runner_up.where(table.runner_up != table.nearest, None)  # merged
        table["phenotype"] = table.nearest.where(table.outcome == Outcome.KNOWN, None)
        return table.astype({name: kind for name, kind in TYPES.items() if name in table})


def _place(compound: Any) -> tuple[Any, ...]:
    names = (Plate.name.label("plate"), PlateWell.name.label("well"), compound.label("compound"))
    conditions = func.coalesce(PlateWell.conditions, "").label("conditions")
    given = (PlateWell.dose, PlateWell.dose_unit, PlateWell.role, PlateWell.expected)
    return (*names, *given, PlateWell.extra, conditions, Plate.id.label("plate_id"))


def _measured(run: RunView) -> ColumnElement[bool]:
    return Measures.features_id == features.id_under(run.network_id)


def _mean_amount(amount: Any, why_not: Any) -> Any:
    """Over a well's usable fields or, in one that has been cleared or lost, over them all."""
    is_sound = Decision.outcome.is_distinct_from(Outcome.UNUSABLE) & why_not.is_(None)
    has_sound = func.count(case((is_sound, Measures.coverage))) > 0
    mean = case((has_sound, func.avg(case((is_sound, amount)))), else_=func.avg(amount))
    return mean.label(amount.name)
