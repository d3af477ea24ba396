"""What a submission would do. A preview shows it, and the transaction works it out again."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.errors import ConflictError
from oddwell.intake.assays import Sample, sample_headers
from oddwell.intake.doubts import doubts_of
from oddwell.intake.fingerprints import digest_of, listing_fingerprint, map_fingerprint, plate_of
from oddwell.intake.fit import fit_doubts, require_fit
from oddwell.intake.map_changes import MapChange, compare_map, require_covered
from oddwell.intake.repeats import by_files
from oddwell.intake.request import Request
from oddwell.intake.run_conditions import condition_doubts
from oddwell.ledger.database import Ledger
from oddwell.ledger.lookup import find_assay, list_assays, version_or_none
from oddwell.ledger.tables import Assay, Run
from oddwell.plates.maps.platemap import PlateMap
from oddwell.plates.survey import Survey
from oddwell.terms import RunState
from oddwell.wording import gist


@dataclass(frozen=True)
class Reading:
    """All that a plan needs of a survey, which can hold a million images."""

    listing: str  # a fingerprint of the files and their places
    fingerprint: str  # of that, the map and the doubts
    sample: Sample
    plates: list[str]
    platemap: PlateMap | None
    doubts: tuple[str, ...]
    suggested_pattern: str | None

    @classmethod
    def of(cls, request: Request, found: Survey) -> Self:
        listing = listing_fingerprint(found.images, found.platemap, request.pixel_size)
        platemap, doubts = found.given_map, doubts_of(found)
        return cls(
            listing,
            digest_of(listing, platemap and map_fingerprint(platemap), doubts),
            sample_headers(found.images),
            sorted({name for name in map(plate_of, found.images) if name is not None}),
            platemap,
            doubts,
            found.suggested_pattern,
        )


@dataclass(frozen=True)
class Plan:
    fingerprint: str  # of the reading, the assay and the choices made
    version: int | None  # the assay's active one
    doubts: tuple[str, ...]  # those that must be confirmed
    earlier: str | None = None  # the run that the request repeats
    resumes: bool = False
    change: MapChange | None = None  # to the earlier run's map


def plan_submission(ledger: Ledger, request: Request, reading: Reading) -> tuple[Plan, list[str]]:
    """Also gives notes on images that will fail. Raises where a submission would."""
    with ledger.read() as session:
        assay = None
        if request.assay_must_be_new:
            require_unused_name(session, request.assay)
        else:
            assay = find_assay(session, request.assay)
        earlier = by_files(session, request, assay, reading.listing)
        notes = require_fit(session, assay, reading.sample) if assay and not earlier else []
        if reading.platemap:
            require_covered(reading.plates, reading.platemap)
        return make_plan(session, request, reading, assay, earlier), notes


def make_plan(
    session: Session, request: Request, reading: Reading, assay: Assay | None, earlier: Run | None
) -> Plan:
    target = request.new_assay if request.assay_must_be_new else assay and assay.id
    fingerprint = digest_of(reading.fingerprint, target, list(request.conditions or ()))
    active = version_or_none(session, assay.active_version_id) if assay else None
    version = active.number if active else None
    platemap = reading.platemap
    given = platemap.treatments(reading.plates) if platemap and not request.conditions else []
    pooled = tuple(condition_doubts(session, assay.id, given, earlier)) if assay else ()
    if earlier is None:
        sizes = fit_doubts(assay, reading.sample) if assay else []
        return Plan(fingerprint, version, (*reading.doubts, *sizes, *pooled))
    resumes = earlier.state in (RunState.CANCELLED, RunState.FAILED)
    change = compare_map(session, earlier, platemap, request.remap or "merge") if platemap else None
    # The images were let in before, so only a map that changes something is in question.
    doubts = (*platemap.doubts, *pooled) if platemap and change and change.alters else ()
    return Plan(fingerprint, version, doubts, earlier.name, resumes, change)


def require_unused_name(session: Session, name: str, *, is_created: bool = False) -> None:
    """Once the assay `is_created` and locked, only a run shows that someone else came first."""
    for other in list_assays(session):
        has_run = select(Run.id).filter_by(assay_id=other.id)
        if gist(other.name) == gist(name) and (not is_created or session.scalar(has_run)):
            raise ConflictError(
                f"There is already an assay named {other.name!r}. "
                "Choose another name, or submit to that assay."
            )
