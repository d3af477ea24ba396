"""Writing a surveyed folder or table into the ledger as a run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import count
from typing import Any

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from oddwell.errors import ConflictError, InputError
from oddwell.imaging.source import ImageSource
from oddwell.intake.fingerprints import file_state, known_states, plate_of
from oddwell.intake.platemaps import apply_platemap
from oddwell.jobs import stages
from oddwell.ledger.database import insert_rows
from oddwell.ledger.tables import Assay, Image, Plate, PlateWell, Run
from oddwell.plates.maps.platemap import PlateMap
from oddwell.plates.survey import NO_LABEL, FoundImage, Survey
from oddwell.plates.wells import Well
from oddwell.screening.treatments import sort_wells
from oddwell.terms import RunState
from oddwell.wording import LONGEST_NAME, counted, storable

MOST_NOTES = 20

WellIds = dict[int | None, dict[Well, int]]  # by their plate's id


def register(
    session: Session,
    run: Run,
    found: Survey,
    platemap: PlateMap | None = None,
    conditions: Sequence[str] | None = None,
) -> None:
    """Add a run with its plates, wells and images, and queue its first jobs."""
    run.images, run.state, run.software = len(found.images), RunState.RUNNING, version("oddwell")
    run.network_id = session.get_one(Assay, run.assay_id).network_id
    session.add(run)
    try:
        session.flush()
    except IntegrityError as error:
        raise ConflictError(
            f"Another run has just taken the name or key of {run.name!r}."
        ) from error
    _add_images(session, run, found.images)
    notes = [*run.notes, *_survey_notes(found)]
    if found.platemap:
        apply_platemap(session, run, found.platemap)
    if platemap:
        notes += apply_platemap(session, run, platemap)
    notes += sort_wells(session, run, conditions)
    run.notes = [storable(note) for note in notes]
    stages.start(session, run)


def require_images(found: Survey, path: object) -> None:
    if not found.images:
        advice = "`oddwell inspect` says what was ignored."
        if any(reason == NO_LABEL for _, reason in found.ignored):
            advice = "Put each phenotype's images in a sub-folder of its own, or give a table."
        raise InputError(f"{path} holds no images that can be used. {advice}")


def free_name(session: Session, wish: str) -> str:
    """The wished name for a run, numbered if it is taken."""
    wish = " ".join(storable(wish).split())[: LONGEST_NAME - 10] or "run"
    similar = select(Run.name).where(Run.name.startswith(wish, autoescape=True))
    taken = set(session.scalars(similar))
    names = (wish if number == 1 else f"{wish}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def _survey_notes(found: Survey) -> list[str]:
    notes = found.problems[:MOST_NOTES]
    if len(found.problems) > MOST_NOTES:
        more = counted(len(found.problems) - MOST_NOTES, "more problem")
        notes.append(f"`oddwell inspect` lists {more}.")
    if found.ignored:
        notes.append(f"Files ignored: {len(found.ignored):,}. `oddwell inspect` says why.")
    return notes


def _add_plates(session: Session, run: Run, images: Sequence[FoundImage]) -> dict[str | None, int]:
    names = sorted({name for image in images if (name := plate_of(image)) is not None})
    insert_rows(session, Plate, ({"run_id": run.id, "name": name} for name in names))
    stored = session.execute(select(Plate.name, Plate.id).where(Plate.run_id == run.id))
    return dict(stored.all())


def _add_images(session: Session, run: Run, images: Sequence[FoundImage]) -> None:
    plate_ids = _add_plates(session, run, images)
    well_ids = _add_wells(session, run, images, plate_ids)
    insert_rows(session, Image, _image_rows(run, images, plate_ids, well_ids))


def _add_wells(
    session: Session, run: Run, images: Sequence[FoundImage], plate_ids: dict[str | None, int]
) -> WellIds:
    ids: WellIds = defaultdict(dict)

    def rows() -> Iterator[dict[str, Any]]:
        for image in images:
            if (well := image.well) and well not in ids[id_ := plate_ids[plate_of(image)]]:
                ids[id_][well] = 0
                yield {"plate_id": id_, "row": well.row, "column": well.column, "name": well.name}

    insert_rows(session, PlateWell, rows())
    stored = select(PlateWell.plate_id, PlateWell.row, PlateWell.column, PlateWell.id).join(Plate)
    stored = stored.where(Plate.run_id == run.id).execution_options(yield_per=5000)
    for plate_id, row, column, id_ in session.execute(stored):
        ids[plate_id][Well(row, column)] = id_
    return ids


def _image_rows(
    run: Run, images: Sequence[FoundImage], plate_ids: dict[str | None, int], well_ids: WellIds
) -> Iterator[dict[str, Any]]:
    run_id = run.id
    for image in images:
        plate_id, well, source = plate_ids.get(plate_of(image)), image.well, image.source
        yield {
            "run_id": run_id,
            "plate_id": plate_id,
            "well_id": well_ids[plate_id][well] if well else None,
            "site": image.site,
            "timepoint": image.timepoint,
            "problem": image.problem,
            # A missing or empty file can be put right and retried; a gap in the set cannot.
            "incomplete": bool(image.problem) and _has_its_files(source),
            "compound": None if well else image.compound,
            "holdout": image.group,
            "given_label": image.label,
            "file": image.file,
            "source": source.to_json(),
        }


def _has_its_files(source: ImageSource) -> bool:
    states = (state or file_state(file) for file, state in known_states(source).items())
    return all(state and state[0] for state in states)
