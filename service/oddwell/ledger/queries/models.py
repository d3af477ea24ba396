"""What an assay's next fit would learn from."""

from collections import Counter

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from oddwell.ledger.labels import current_labels, phenotype_names


def label_counts(session: Session, assay_id: int) -> Counter[str]:
    """The images that bear each phenotype's label today."""
    names, labels = phenotype_names(session, assay_id), current_labels(assay_id)
    query = select(labels.c.phenotype_id, func.count()).where(labels.c.kind == "phenotype")
    counts = Counter[str]()
    for phenotype_id, images in session.execute(query.group_by(labels.c.phenotype_id)):
        counts[names[phenotype_id]] += images
    return counts
