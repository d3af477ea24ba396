"""An assay's runs, and the plates and model versions of each."""

from typing import NamedTuple

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from oddwell.ledger.lookup import list_versions
from oddwell.ledger.tables import Decision, Image, ModelVersion, Plate, PlateResult, Run


class PlateEntry(NamedTuple):
    id: int
    verdict: dict | None


def run_names(session: Session, assay_id: int, *purposes: str) -> list[str]:
    """Newest first."""
    query = select(Run.name).where(Run.assay_id == assay_id, Run.purpose.in_(purposes))
    return list(session.scalars(query.order_by(Run.id.desc())))


def runs_named(session: Session, names: list[str]) -> list[Run]:
    """Newest first."""
    return list(session.scalars(select(Run).where(Run.name.in_(names)).order_by(Run.id.desc())))


def plates_of(session: Session, run: Run) -> dict[str, PlateEntry]:
    """By name."""
    judged = (PlateResult.plate_id == Plate.id) & (PlateResult.version_id == run.version_id)
    query = select(Plate.name, Plate.id, PlateResult.verdict).outerjoin(PlateResult, judged)
    rows = session.execute(query.where(Plate.run_id == run.id).order_by(Plate.id))
    return {name: PlateEntry(id_, verdict) for name, id_, verdict in rows}


def count_loose(session: Session, run_id: int) -> int:
    """The images that name no well."""
    loose = select(func.count()).where(Image.well_id.is_(None), Image.run_id == run_id)
    return session.scalar(loose) or 0


def versions_that_scored(session: Session, run: Run) -> list[ModelVersion]:
    """Newest first."""
    scored = select(ModelVersion.id).where(
        ModelVersion.assay_id == run.assay_id,
        exists().where(Decision.run_id == run.id, Decision.version_id == ModelVersion.id),
    )
    ids = set(session.scalars(scored))
    return [version for version in list_versions(session, run.assay_id) if version.id in ids]


def can_retry(session: Session, run_id: int) -> bool:
    broken = select(Image.id).where(Image.run_id == run_id, Image.problem.is_not(None))
    return session.scalar(broken.where(~Image.incomplete).limit(1)) is not None
