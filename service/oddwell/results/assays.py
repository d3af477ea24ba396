"""An assay with its model versions and phenotypes, as they were when it was read."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import select

from oddwell.jobs.cron import next_due, schedule_text
from oddwell.ledger import lookup
from oddwell.ledger.columns import utc_now
from oddwell.ledger.database import Ledger
from oddwell.ledger.labels import surviving_phenotypes
from oddwell.ledger.tables import ModelVersion

METHODS_WITH_A_RATE = ("prototype", "chow", "dont-know")


@dataclass(frozen=True)
class VersionView:
    id: int
    number: int
    network_id: int
    fit_settings: dict[str, Any]
    phenotypes: list[dict[str, Any]]  # id, name and images of each, as they were at the fit
    solvent_phenotype_id: int | None
    figures: dict[str, Any]
    cautions: list[str]
    software: str
    created_at: datetime

    @property
    def method(self) -> str:
        return self.fit_settings["method"]

    @property
    def images(self) -> int:
        return sum(phenotype["images"] for phenotype in self.phenotypes)

    @property
    def false_reject(self) -> float | None:
        """The rate that it was set to, if its method takes one."""
        return self.fit_settings["false_reject"] if self.method in METHODS_WITH_A_RATE else None


@dataclass(frozen=True)
class AssayView:
    id: int
    name: str
    preprocessing: dict[str, Any]
    pinned: bool
    timezone: str
    schedule: str  # as a person would type it
    next_refit: datetime | None
    versions: dict[int, VersionView]  # by number, newest first
    active: VersionView | None
    names: dict[int, str]  # today's name for every phenotype id
    positions: dict[str, int]  # each phenotype's place by age, with gaps for merged ones


def assay_names(ledger: Ledger) -> list[str]:
    with ledger.read() as session:
        return [assay.name for assay in lookup.list_assays(session)]


def assay_view(ledger: Ledger, name: str) -> AssayView:
    with ledger.read() as session:
        assay = lookup.find_assay(session, name)
        versions = [view_of(VersionView, one) for one in lookup.list_versions(session, assay.id)]
        survivors = surviving_phenotypes(session, assay.id).items()
    return view_of(
        AssayView,
        assay,
        schedule=schedule_text(assay),
        next_refit=next_due(assay, utc_now()),
        versions={version.number: version for version in versions},
        active=next((one for one in versions if one.id == assay.active_version_id), None),
        names={id_: one.name for id_, one in survivors},
        positions={one.name: at for at, (id_, one) in enumerate(survivors) if one.id == id_},
    )


def stored_model(ledger: Ledger, version: VersionView) -> bytes:
    return lookup.read_value(ledger, select(ModelVersion.content).filter_by(id=version.id))


def view_of(kind: Any, row: object, **given: object) -> Any:
    """A dataclass whose fields are those given, and otherwise the row's of the same names."""
    copied = (field.name for field in fields(kind) if field.name not in given)
    return kind(**{name: getattr(row, name) for name in copied}, **given)
