"""What a campaign leaves out and why, and how its controls have behaved."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import func, select

from oddwell.ledger.exclusions import STANDS, Exclusion, artefacts, excluded_contents
from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.tables import Image, Plate, PlateWell
from oddwell.results.campaign import Campaign
from oddwell.results.runs import PlateView, RunView, plates_of
from oddwell.wording import counted, some


class SetAside(NamedTuple):
    """A person's exclusion of a plate, well or image, or their acceptance of a plate."""

    run: str
    plate: str | None
    well: str | None
    file: str | None
    image_id: int | None
    is_acceptance: bool
    reason: str
    author: str
    created_at: datetime
    id: int

    @property
    def what(self) -> str:
        plate = f"plate {self.plate}" if self.plate else "the plate"
        if self.file:
            return f"image {self.file}"
        return f"well {self.well} of {plate}" if self.well else plate


class PlateQuality(NamedTuple):
    run: str
    submitted: datetime
    plate: str
    status: str | None  # None if it was not judged
    summary: str
    z_prime: float | None
    solvent_coverage: float | None
    shift: float | None  # of its solvent from training's, in its wells' usual distances
    counts: bool  # False if it failed unaccepted, or was excluded


def exclusions_of(*runs: RunView) -> list[SetAside]:
    """Those that stand, oldest first."""
    names = {run.id: run.name for run in runs}
    query = (
        select(Exclusion.run_id, Plate.name, PlateWell.name, Image.file, Exclusion.image_id)
        .add_columns(*Exclusion.__table__.c[SetAside._fields[5:]])
        .outerjoin(Image, Image.id == Exclusion.image_id)
        .outerjoin(PlateWell, PlateWell.id == func.coalesce(Exclusion.well_id, Image.well_id))
        .outerjoin(Plate, Plate.id == func.coalesce(Exclusion.plate_id, PlateWell.plate_id))
        .where(Exclusion.run_id.in_(names), Exclusion.undone_at.is_(None))
        .order_by(Exclusion.id)
    )
    return [SetAside(names[row[0]], *row[1:]) for row in read_rows(runs[0].ledger, query)]


def plate_quality(*runs: RunView) -> list[PlateQuality]:
    """Of every plate, in the order of the runs."""
    whole = {
        (one.run, one.plate): one for one in exclusions_of(*runs) if not (one.well or one.file)
    }
    found, plates = [], plates_of(runs)
    for run in runs:
        for plate in plates[run.id]:
            verdict, said = plate.verdict or {}, whole.get((run.name, plate.name))
            status, summary = verdict.get("status"), verdict.get("summary", "")
            if said:
                verb = "Accepted" if said.is_acceptance else "Excluded"
                summary = f"{summary} {verb} by {said.author}: {said.reason}".strip()
            figures: dict[str, Any] = {
                name: verdict.get(name) for name in ("z_prime", "solvent_coverage", "shift")
            }
            counts = said.is_acceptance if said else not plate.is_left_out
            named = (run.name, run.created_at, plate.name)
            found.append(PlateQuality(*named, status, summary, counts=counts, **figures))
    return found


def left_out(*runs: RunView) -> list[str]:
    """A sentence for each kind of thing that does not count."""
    ids, assay_id = [run.id for run in runs], runs[0].assay.id
    elsewhere = excluded_contents(assay_id, STANDS, Exclusion.run_id.not_in(ids))
    images, twins = (_count(runs, digests) for digests in (artefacts(assay_id), elsewhere))
    said = [one for one in exclusions_of(*runs) if not one.is_acceptance]
    failed = _plates(runs, lambda plate: plate.is_left_out)
    sentences = [
        (failed, f"{counted(len(failed), 'plate')} whose controls failed: {_listed(failed)}"),
        (said, f"by exclusion, {_listed([one.what for one in said])}"),
        (images, f"{counted(images, 'image')} labelled Artefact"),
        (twins, f"{counted(twins, 'image')} excluded in another run that holds them too"),
    ]
    return [f"Left out: {sentence}." for any_, sentence in sentences if any_]


def notes_on(campaign: Campaign) -> list[str]:
    """What its reader must know before its answers."""
    mixed = filter(None, [campaign.mixed_versions, campaign.mixed_conditions])
    return [*mixed, *campaign.left_out, *left_out(*campaign.runs), *_unnamed(campaign.runs)]


def _unnamed(runs: Sequence[RunView]) -> list[str]:
    if not (plates := _plates(runs, lambda plate: plate.is_unfamiliar)):
        return []
    return [
        f"No modes or hits come from {counted(len(plates), 'plate')} unlike the training images: "
        f"{_listed(plates)}. If the imaging has changed, start a new assay. If not, accept them."
    ]


def _plates(runs: Sequence[RunView], holds: Callable[[PlateView], object]) -> list[str]:
    plates = plates_of(runs)
    return [
        (plate.name or "the plate") + (f" of {run.name}" if len(runs) > 1 else "")
        for run in runs
        for plate in filter(holds, plates[run.id])
    ]


def _count(runs: Sequence[RunView], digests: Any) -> int:
    """Their images with those contents. With none, the images need not be gone through."""
    if not read_value(runs[0].ledger, select(digests.exists())):
        return 0
    query = select(func.count()).where(Image.digest.in_(digests))
    return read_value(runs[0].ledger, query.where(Image.run_id.in_(run.id for run in runs)))


def _listed(items: Sequence[str]) -> str:
    return some(items, len(items))
