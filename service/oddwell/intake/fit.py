"""Whether images fit an assay, and where they can go if they do not."""

from collections import Counter

from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.errors import InputError, MisfitError
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.intake.assays import Sample, check_sample
from oddwell.intake.size_notes import size_doubts
from oddwell.ledger.lookup import list_assays
from oddwell.ledger.tables import Assay, Run
from oddwell.wording import some


def require_fit(session: Session, assay: Assay, sample: Sample) -> list[str]:
    """Gives notes on the few images that will fail."""
    try:
        return check_sample(assay, sample)
    except InputError as error:
        has_runs = session.scalar(select(Run.id).filter_by(assay_id=assay.id).limit(1))
        if not has_runs and not assay.active_version_id:  # it was just made from these images
            advice = "The images are of several kinds. Submit each kind to an assay of its own."
            raise InputError(f"{error} {advice}") from None
        fitting = tuple(other.name for other in list_assays(session) if _fits(other, sample))
        others = f" They fit assay {some(map(repr, fitting), len(fitting))}." if fitting else ""
        advice = (
            "To screen them as they are, give another --assay with --new-assay. It will take the "
            f"channels found, {', '.join(usual_channels(sample))}, or those of --channels."
        )
        raise MisfitError(f"{error}{others} {advice}", str(error), fitting) from None


def fit_doubts(assay: Assay, sample: Sample) -> list[str]:
    """None for images that do not fit at all, which are refused."""
    preprocessing = Preprocessing.from_json(assay.preprocessing)
    doubts = size_doubts(preprocessing, list(sample.headers.values()))
    return doubts if doubts and _fits(assay, sample) else []


def usual_channels(sample: Sample) -> tuple[str, ...]:
    counts = Counter(header.channels for header in sample.headers.values())
    return counts.most_common(1)[0][0] if counts else ()


def _fits(assay: Assay, sample: Sample) -> bool:
    try:
        check_sample(assay, sample)
    except InputError:
        return False
    return True
