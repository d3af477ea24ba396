"""A plate's wells, and pages of images with their thumbnails."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, func, select
from sqlalchemy.orm import Session

from oddwell.ledger.labels import phenotype_names
from oddwell.ledger.tables import (
    Decision,
    Image,
    Label,
    PlateWell,
    Run,
    StoredFeatures,
    WellDecision,
)
from oddwell.results.calls import call_name, decided_in
from oddwell.terms import LabelKind, Outcome


class CalledWell(NamedTuple):
    well: PlateWell
    images: int  # none for a well that only the plate map lists
    call: str
    nearest: str | None
    novelty: float | None
    reason: str | None


class CalledImage(NamedTuple):
    id: int
    file: str
    site: int | None
    call: str
    nearest: str | None
    runner_up: str | None
    novelty: float | None
    reason: str | None
    label: str | None  # what a person said
    thumbnail: bytes | None


def timepoints(session: Session, plate_id: int) -> list[int]:
    query = select(Image.timepoint).where(Image.plate_id == plate_id).distinct()
    return sorted(session.scalars(query))


def called_wells(session: Session, run: Run, plate_id: int, timepoint: int) -> list[CalledWell]:
    names = phenotype_names(session, run.assay_id)
    imaged = select(Image.well_id, func.count()).filter_by(plate_id=plate_id, timepoint=timepoint)
    images = dict(session.execute(imaged.group_by(Image.well_id)).all())
    decided = (
        (WellDecision.well_id == PlateWell.id)
        & (WellDecision.version_id == run.version_id)
        & (WellDecision.timepoint == timepoint)
    )
    rows = session.execute(
        select(PlateWell, WellDecision.outcome, WellDecision.nearest_id)
        .add_columns(WellDecision.novelty, WellDecision.reason)
        .outerjoin(WellDecision, decided)
        .where(PlateWell.plate_id == plate_id)
        .order_by(PlateWell.row, PlateWell.column)
    )
    return [
        CalledWell(
            well,
            images.get(well.id, 0),
            call_name(names, outcome or _undecided(run), nearest_id),
            names.get(nearest_id or 0),
            novelty,
            reason,
        )
        for well, outcome, nearest_id, novelty, reason in rows
    ]


def in_well(well_id: int, timepoint: int) -> ColumnElement[bool]:
    return (Image.well_id == well_id) & (Image.timepoint == timepoint)


def loose(run: Run) -> ColumnElement[bool]:
    return (Image.run_id == run.id) & Image.well_id.is_(None)


def called(session: Session, run: Run, call: str) -> ColumnElement[bool]:
    ids = [id_ for id_, name in phenotype_names(session, run.assay_id).items() if name == call]
    known = (Decision.outcome == Outcome.KNOWN) & Decision.nearest_id.in_(ids)
    return known if ids else Decision.outcome == call


def called_images(
    session: Session, run: Run, which: ColumnElement[bool], limit: int, offset: int
) -> list[CalledImage]:
    """A page of the images that the conditions above pick."""
    names = phenotype_names(session, run.assay_id)
    rows = session.execute(
        select(Image.id, Image.file, Image.site, Image.features_id, Image.digest, Image.problem)
        .add_columns(Decision.outcome, Decision.nearest_id, Decision.runner_up_id)
        .add_columns(Decision.novelty, Decision.reason)
        .outerjoin(Decision, decided_in(run))
        .where(which)
        .order_by(Image.id)
        .limit(limit)
        .offset(offset)
    ).all()
    contents = [row.features_id for row in rows if row.features_id]
    stored = select(StoredFeatures.id, StoredFeatures.thumbnail)
    thumbnails = dict(session.execute(stored.where(StoredFeatures.id.in_(contents))).all())
    digests = [row.digest for row in rows]
    given = select(Label).where(Label.assay_id == run.assay_id, Label.digest.in_(digests))
    labels = {
        label.digest: None
        if label.kind == LabelKind.CLEARED
        else names.get(label.phenotype_id or 0, label.kind)
        for label in session.scalars(given.order_by(Label.id))
    }

    def outcome(row: Row[Any]) -> str:
        return row.outcome or ("error" if row.problem else _undecided(run))

    return [
        CalledImage(
            id=row.id,
            file=row.file,
            site=row.site,
            call=call_name(names, outcome(row), row.nearest_id),
            nearest=names.get(row.nearest_id),
            runner_up=names.get(row.runner_up_id),
            novelty=row.novelty,
            reason=row.reason or row.problem,
            label=labels.get(row.digest),
            thumbnail=thumbnails.get(row.features_id),
        )
        for row in rows
    ]


def _undecided(run: Run) -> str:
    return "pending" if run.version_id else "unscored"
