"""Training an assay from labelled images. Workers read them and fit the model."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.errors import InputError
from oddwell.intake.assays import Imaging, check_sample, ensure_assay, sample_headers
from oddwell.intake.doubts import doubts_of, require_trusted, subject
from oddwell.intake.fingerprints import listing_fingerprint
from oddwell.intake.fit import fit_doubts
from oddwell.intake.pixel_size import give_pixel_size
from oddwell.intake.register import free_name, register, require_images
from oddwell.jobs import stages
from oddwell.jobs.broker import wake_workers
from oddwell.ledger.database import Ledger
from oddwell.ledger.labels import clean_phenotype_name, find_phenotype
from oddwell.ledger.lookup import list_versions, version_or_none
from oddwell.ledger.tables import Assay, Run
from oddwell.plates.maps.platemap import PlateMap, read_platemap
from oddwell.plates.survey import Survey, survey
from oddwell.rejection.methods import DEFAULT_METHOD, make_rejector
from oddwell.terms import Purpose, RunState
from oddwell.wording import gist

FEWEST_LABELS = 3


@dataclass(frozen=True)
class FitSettings:
    """How a model is fitted. None keeps the active version's choice, or the default."""

    method: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    false_reject: float | None = None
    anchor_plates: bool | None = None
    control: str | None = None  # the phenotype of untreated wells


def complete_settings(session: Session, assay: Assay, asked: FitSettings) -> dict[str, Any]:
    active = version_or_none(session, assay.active_version_id)
    settings = (
        active.fit_settings if active else asdict(FitSettings(DEFAULT_METHOD, {}, 0.05, True))
    )
    options = asked.options if asked.method else settings["options"] | asked.options
    chosen = {name: value for name, value in asdict(asked).items() if value is not None}
    return anchoring_settled(session, assay, settings) | chosen | {"options": options}


def anchoring_settled(session: Session, assay: Assay, settings: dict[str, Any]) -> dict[str, Any]:
    """Early settings say `correct_plates`, which was off by default. Only an assay that had it on,
    and turned it off, is known not to want it."""
    if "anchor_plates" in settings:
        return settings
    was_on = any(v.fit_settings.get("correct_plates") for v in list_versions(session, assay.id))
    rest = {name: value for name, value in settings.items() if name != "correct_plates"}
    return rest | {"anchor_plates": settings["correct_plates"] or not was_on}


def train(
    ledger: Ledger,
    labels: Path,
    assay_name: str,
    author: str,
    settings: FitSettings | None = None,
    imaging: Imaging | None = None,
    *,
    platemap: Path | None = None,
    pattern: str | None = None,
    pixel_size: float | None = None,
    confirm: bool = False,
) -> str:
    """Queue a training run, creating the assay if it is new, and give the run's name."""
    settings = settings or FitSettings()
    treatments = read_platemap(platemap) if platemap else None
    found = survey_labels(labels, pattern, pixel_size, treatments, confirm=confirm)
    sample = sample_headers(found.images)
    make_rejector(settings.method or DEFAULT_METHOD, 0.05)  # its slow imports come before the lock
    with ledger.write() as session:
        assay = ensure_assay(session, ledger.settings, assay_name, sample, imaging or Imaging())
        if not confirm:
            require_trusted(str(labels), fit_doubts(assay, sample))
        settled = complete_settings(session, assay, settings)
        make_rejector(settled["method"], settled["false_reject"], settled["options"])
        if assay.active_version_id is None:
            _require_enough(found, labels)
        if settings.control and not find_phenotype(session, assay.id, settings.control):
            _require_label(found, labels, settings.control)
        run = Run(
            assay_id=assay.id,
            name=free_name(session, f"{assay.name}-training"),
            purpose=Purpose.TRAINING,
            path=str(labels.resolve()),
            fingerprint=listing_fingerprint(found.images),
            fit_settings=settled,
            notes=check_sample(assay, sample),
            author=author,
        )
        # An interrupted attempt would otherwise finish later, and put its older labels on top.
        unfinished = select(Run).filter_by(assay_id=assay.id, path=run.path, state=RunState.RUNNING)
        for earlier in session.scalars(unfinished.filter_by(purpose=Purpose.TRAINING)).all():
            stages.stop(session, earlier, RunState.CANCELLED)
        register(session, run, found, treatments)
    wake_workers(ledger)
    return run.name


def survey_labels(
    labels: Path,
    pattern: str | None,
    pixel_size: float | None = None,
    platemap: PlateMap | None = None,
    *,
    confirm: bool = False,
) -> Survey:
    found = survey(labels, pattern=pattern, labelled=True)
    require_images(found, labels)
    for name in {image.label for image in found.images if image.label}:
        try:
            clean_phenotype_name(name)
        except InputError as error:
            raise InputError(f"{labels}: {error}") from None
    if not confirm:
        doubts = doubts_of(found, platemap)
        require_trusted(subject(labels, platemap, doubts), doubts, found.suggested_pattern)
    give_pixel_size(found, pixel_size)
    return found


def _require_enough(found: Survey, labels: Path) -> None:
    counts = Counter(gist(i.label) for i in found.images if i.label and not i.problem)
    if max(counts.values(), default=0) < FEWEST_LABELS:
        cause = next((f" {i.file}: {i.problem}" for i in found.images if i.problem), "")
        raise InputError(f"{labels} has no phenotype with {FEWEST_LABELS} readable images.{cause}")


def _require_label(found: Survey, labels: Path, control: str) -> None:
    if gist(control) not in {gist(image.label) for image in found.images if image.label}:
        raise InputError(f"--control is {control!r}, but {labels} has no such label.")
