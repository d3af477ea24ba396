"""Finding the run that a request repeats, by its key or by its files.

A run's fingerprint is that of its listing. If the run has a key, two words follow for the terms
that the key was given with: one with the map's content, and one with its path.
"""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from oddwell.errors import ConflictError, InputError
from oddwell.intake.fingerprints import digest_of, file_state, map_fingerprint
from oddwell.intake.map_changes import compare_map
from oddwell.intake.request import Request, map_file
from oddwell.ledger.database import Ledger
from oddwell.ledger.lookup import clean_name
from oddwell.ledger.tables import Assay, Plate, Run
from oddwell.plates.maps.platemap import PlateMap, read_platemap
from oddwell.terms import Purpose
from oddwell.wording import storable


def run_fingerprint(request: Request, listing: str, platemap: PlateMap | None) -> str:
    if request.idempotency_key is None:
        return listing
    return " ".join([listing, _terms(request, platemap), _terms(request, None)])


def by_key(ledger: Ledger, session: Session, request: Request) -> Run | None:
    """A key stands for one request, even after its run's map is corrected or its files are gone."""
    if request.idempotency_key is None:
        return None
    run = session.scalar(select(Run).where(Run.idempotency_key == request.idempotency_key))
    if run and (
        run.path != storable(str(request.path.absolute()))
        or session.get_one(Assay, run.assay_id).name != request.assay.strip()
        or (request.name or run.name).strip() != run.name
    ):
        raise ConflictError(f"That idempotency key was used for another request: {run.name!r}.")
    if run and not _has_same_terms(ledger, session, request, run):
        raise ConflictError(
            f"That idempotency key was used with another plate map or other options: {run.name!r}."
        )
    return run


def by_files(session: Session, request: Request, assay: Assay | None, listing: str) -> Run | None:
    """A new key or name asks for a new run, and so for a name that is free."""
    name = None if request.name is None else clean_name(request.name, "a run")
    if assay and request.idempotency_key is None:
        same = select(Run).filter_by(assay_id=assay.id, purpose=Purpose.SCREENING)
        same = same.filter_by(name=name) if name else same
        if earlier := session.scalar(same.where(_lists(listing)).order_by(Run.id.desc())):
            return earlier
    if name and session.scalar(select(Run.id).filter_by(name=name)):
        raise ConflictError(f"There is already a run named {name!r}. Choose another name.")
    return None


def note_repeats(session: Session, run: Run, fingerprints: dict[str, str | None]) -> list[str]:
    """Record the plates' fingerprints, and name the earlier runs that share any."""
    for plate in session.scalars(select(Plate).where(Plate.run_id == run.id)):
        plate.fingerprint = fingerprints.get(plate.name)
    ours = select(Plate.fingerprint).where(Plate.run_id == run.id).correlate(None)
    sharing = select(Plate.run_id).where(Plate.fingerprint.in_(ours))
    earlier = select(Run.name).where(
        Run.assay_id == run.assay_id,
        Run.purpose == Purpose.SCREENING,
        Run.id != run.id,
        Run.id.in_(sharing) | _lists(run.fingerprint.split()[0]),
    )
    return [
        f"Run {name!r} already holds the same images, or some of these plates."
        for name in session.scalars(earlier.order_by(Run.id.desc()).limit(3))
    ]


def _lists(listing: str) -> ColumnElement[bool]:
    return Run.fingerprint.startswith(listing)


def _terms(request: Request, platemap: PlateMap | None) -> str:
    which_map = map_fingerprint(platemap) if platemap else request.platemap
    pixel_size, conditions = float(request.pixel_size or 0), list(request.conditions or ())
    return digest_of(str(which_map), request.pattern, conditions, pixel_size)


def _has_same_terms(ledger: Ledger, session: Session, request: Request, run: Run) -> bool:
    file = map_file(ledger, request)
    platemap = read_platemap(file) if file and file_state(file) else None
    if recorded := run.fingerprint.split()[1:]:
        return _terms(request, platemap) in recorded
    # Early runs did not record their terms.
    try:
        return platemap is None or not compare_map(session, run, platemap, "merge").alters
    except InputError:  # a map of other plates
        return False
