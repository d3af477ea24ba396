"""A series as pictures: a typical field at each of some doses, beside solvent, at one contrast."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import exists, select

from oddwell.imaging.thumbnails import Thumbnail, at_contrast
from oddwell.ledger import features
from oddwell.ledger.answer_tables import WellAnswer
from oddwell.ledger.exclusions import why_excluded
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import Decision, Image, Plate, PlateWell, StoredFeatures
from oddwell.results.calls import image_decided
from oddwell.results.campaign import Campaign
from oddwell.results.runs import RunView, on_plates_of
from oddwell.terms import END_POINT, FAILED, Outcome, Role
from oddwell.wording import dose_text

MOST_DOSES = 5


class Picture(NamedTuple):
    title: str
    place: str  # its plate and well
    jpeg: bytes


def dose_strip(campaign: Campaign, wells: pd.DataFrame) -> list[Picture]:
    """`wells` are one series' rows of `wells_of`. One run gives all, from one plate if it can."""
    wells = wells[wells.excluded.isna() & ~wells.outcome.isin(FAILED)].fillna({"plate": ""})
    if wells.empty:
        return []
    wells = wells.assign(dose=wells.dose.fillna(0))
    wells = wells[wells.run == wells.groupby("run", sort=False).dose.nunique().idxmax()]
    run = next(run for run in campaign.runs if run.name == wells.run.iloc[0])
    plate, doses = wells.groupby("plate").dose.nunique().idxmax(), np.unique(wells.dose)
    chosen = []
    for dose in doses[np.unique(np.linspace(len(doses) - 1, 0, MOST_DOSES).round().astype(int))]:
        own = wells[wells.dose == dose]
        own = own[own.plate == plate] if plate in set(own.plate) else own
        chosen.append(own.sort_values("activity").iloc[len(own) // 2])
    time, shown = int(wells.timepoint.iloc[0]) % END_POINT, []
    if run.has_wells and (solvent := _solvent_beside(run, int(chosen[-1].id), time)):
        shown.append(
            ("Solvent", f"{solvent.plate} {solvent.name}", _thumbnail(run, solvent.id, time))
        )
    for well in chosen:
        title = dose_text(well.dose, well.dose_unit or "") if well.dose else "Treated"
        shown.append(
            (title, f"{well.plate} {well.well or ''}", _thumbnail(run, int(well.id), time))
        )
    thumbnails = [thumbnail for *_, thumbnail in shown if thumbnail]
    return [Picture(title, at, at_contrast(own, thumbnails[0])) for title, at, own in shown if own]


def _solvent_beside(run: RunView, well_id: int, timepoint: int) -> Any:
    """The most ordinary of those that the well is judged by, from its own plate if it has any."""
    [well] = read_rows(run.ledger, select(PlateWell.__table__).filter_by(id=well_id))
    query = select(PlateWell.id, PlateWell.name, Plate.name.label("plate")).select_from(PlateWell)
    query = query.join(Plate).join(WellAnswer).where(on_plates_of(run.id))
    query = query.where(PlateWell.role == Role.NEGATIVE, PlateWell.baseline == well.baseline)
    query = query.where(WellAnswer.version_id == run.version_id, WellAnswer.timepoint == timepoint)
    order = (PlateWell.plate_id != well.plate_id, WellAnswer.activity)
    return next(iter(read_rows(run.ledger, query.order_by(*order).limit(1))), None)


def _thumbnail(run: RunView, id_: int, timepoint: int) -> Thumbnail | None:
    """Of a well's first field that counts or, in a run without wells, of that image."""
    unusable = exists().where(image_decided(run), Decision.outcome == Outcome.UNUSABLE)
    query = select(StoredFeatures.thumbnail, StoredFeatures.contrast)
    query = query.join_from(
        Image, StoredFeatures, StoredFeatures.id == features.id_under(run.network_id)
    )
    query = query.where((Image.well_id if run.has_wells else Image.id) == id_)
    query = query.where(Image.timepoint == timepoint, why_excluded(run.assay.id).is_(None))
    rows = read_rows(run.ledger, query.order_by(unusable, Image.id).limit(1))
    return Thumbnail(rows[0].thumbnail, **rows[0].contrast) if rows else None
