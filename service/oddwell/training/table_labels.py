"""Turning the labels of a training run into labels of the assay."""

from collections import defaultdict
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.ledger.database import insert_rows
from oddwell.ledger.labels import current_labels, ensure_phenotype, surviving_phenotypes
from oddwell.ledger.lookup import lock_assay
from oddwell.ledger.tables import Image, Label, Run
from oddwell.terms import LabelKind


def import_labels(session: Session, run: Run) -> list[str]:
    """Add what is new in a run's table, and say what the user should know. Safe to repeat.

    A table that was given before replaces its earlier self; another table adds to it. A row that
    has not changed never overrules a correction made in review since.
    """
    lock_assay(session, run.assay_id)
    given, clashes = _given_labels(session, run)
    survivors = surviving_phenotypes(session, run.assay_id)
    from_tables = current_labels(run.assay_id, origin="table")
    earlier = {
        label.digest: (survivors[label.phenotype_id].id, label.image_id)
        for label in session.execute(
            select(from_tables).where(from_tables.c.kind == LabelKind.PHENOTYPE)
        )
    }
    current = current_labels(run.assay_id)
    in_force = session.execute(
        select(current.c.digest, current.c.image_id, Image.file, Run.path)
        .join_from(current, Image, Image.id == current.c.image_id)
        .join(Run, Run.id == Image.run_id)
        .where(current.c.origin == "table", current.c.kind == LabelKind.PHENOTYPE)
    ).all()
    # An unchanged row is recorded again, since its well, compound or group may have changed.
    replaceable = {label.digest for label in in_force}
    rows = [
        _label(run, image_id, digest, phenotype_id)
        for digest, (phenotype_id, image_id) in given.items()
        if (before := earlier.get(digest, (None, None)))[0] != phenotype_id
        or (digest in replaceable and before[1] != image_id)
    ]
    unread = select(Image.file).where(Image.run_id == run.id, Image.digest.is_(None))
    spared = set(session.scalars(unread))
    withdrawn = [
        _label(run, image_id, digest, None)
        for digest, image_id, file, path in in_force
        if path == run.path and digest not in given and file not in spared
    ]
    insert_rows(session, Label, rows + withdrawn)
    notes = [f"Left out, as identical images with different labels: {files}." for files in clashes]
    if withdrawn:
        notes.insert(0, f"Labels withdrawn because the table has lost them: {len(withdrawn):,}.")
    return notes[:5]


def _given_labels(session: Session, run: Run) -> tuple[dict[str, tuple[int, int]], list[str]]:
    """The phenotype and image ids for each image content, and the files that contradict."""
    query = select(Image.digest, Image.given_label, Image.id, Image.file).where(
        Image.run_id == run.id, Image.digest.is_not(None), Image.given_label.is_not(None)
    )
    phenotype_ids: dict[str, int] = {}
    claims: dict[str, dict[int, tuple[int, str]]] = defaultdict(dict)
    for digest, name, image_id, file in session.execute(query.order_by(Image.id)).all():
        assert digest is not None and name is not None
        if name not in phenotype_ids:
            phenotype_ids[name] = ensure_phenotype(session, run.assay_id, name).id
        claims[digest].setdefault(phenotype_ids[name], (image_id, file))
    given, clashes = {}, []
    for digest, by_phenotype in claims.items():
        if len(by_phenotype) == 1:
            [(phenotype_id, (image_id, _))] = by_phenotype.items()
            given[digest] = (phenotype_id, image_id)
        else:
            clashes.append(" and ".join(file for _, file in by_phenotype.values()))
    return given, clashes


def _label(run: Run, image_id: int, digest: str, phenotype_id: int | None) -> dict[str, Any]:
    return {
        "assay_id": run.assay_id,
        "image_id": image_id,
        "digest": digest,
        "kind": LabelKind.CLEARED if phenotype_id is None else LabelKind.PHENOTYPE,
        "phenotype_id": phenotype_id,
        "origin": "table",
        "action": f"run-{run.id}",
        "author": run.author,
    }
