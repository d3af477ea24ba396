"""A run's wells as the analysis takes them, with what its model version knows."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import pandas as pd
from sqlalchemy import exists, select

from oddwell.analysis.blends import Blends
from oddwell.analysis.screen import Screen
from oddwell.analysis.single_wells import SOLVENT, WellAnswer
from oddwell.imaging.quality import QualityLimits
from oddwell.ledger.lookup import read_rows, version_or_none
from oddwell.ledger.tables import Image, Plate, PlateWell, TrainingImage
from oddwell.rejection.methods import DEFAULT_METHOD
from oddwell.results.runs import RunView, on_plates_of
from oddwell.screening.profiles import load_wells
from oddwell.terms import Role

Screens = dict[tuple[int, int], Screen]  # by time point and baseline


@dataclass(frozen=True)
class Knowledge:
    """What a run's version brings to its answers. An unscored run has none of it."""

    limits: QualityLimits | None = None
    blends: Blends | None = None
    phenotype_ids: tuple[int, ...] = ()  # of each direction, then of the solvent
    calls_wells: bool = False  # by blends, in place of their images' votes
    false_reject: float = 0.05

    def nearest_id(self, answer: WellAnswer) -> int:
        return self.phenotype_ids[SOLVENT if answer.nearest is None else answer.nearest]

    @classmethod
    def of(cls, run: RunView) -> Self:
        with run.ledger.read() as session:
            if (version := version_or_none(session, run.version_id)) is None:
                return cls()
            limits, settings = QualityLimits.from_json(version.quality_limits), version.fit_settings
            if version.blends is None:
                return cls(limits)
            solvent = version.solvent_phenotype_id or 0
            return cls(
                limits,
                Blends.from_bytes(version.blends),
                (*(one["id"] for one in version.phenotypes if one["id"] != solvent), solvent),
                settings["anchor_plates"] and settings["method"] == DEFAULT_METHOD,
                settings["false_reject"],
            )


def load_screens(
    run: RunView, known: Knowledge, treated: pd.DataFrame, without: Collection[int] = ()
) -> Screens:
    """`treated` is from `gather`. The plates with the ids in `without` take no part."""
    with run.ledger.read() as session:
        plate_ids = {*session.scalars(select(Plate.id).filter_by(run_id=run.id))} - {*without}
        found = load_wells(
            session, run.id, plate_ids, run.network_id or 0, known.limits, known.blends
        )
    screens, trained_on = {}, trained_controls(run)
    for key, wells in found.items():
        given = treated[treated.timepoint == key[0]].set_index("well_id")
        table = pd.DataFrame(wells.table).join(
            given[["series", "treatment", "dose", "dose_unit"]], "well_id"
        )
        table[["series", "treatment"]] = table[["series", "treatment"]].fillna(-1).astype(int)
        table["trained_on"] = table.well_id.isin(trained_on)
        screens[key] = Screen(
            table, wells.profiles, wells.fields, wells.signals, known.blends, wells.trust
        )
    return screens


def trained_controls(run: RunView) -> set[int]:
    is_here = exists().where(
        TrainingImage.version_id == run.version_id, TrainingImage.digest == Image.digest
    )
    query = select(Image.well_id, Image.digest, is_here).join(PlateWell)
    query = query.where(on_plates_of(run.id), PlateWell.role != Role.SAMPLE)
    return {
        well_id
        for well_id, digest, is_trained_on in read_rows(run.ledger, query)
        if is_trained_on or digest in run.trained_elsewhere
    }
