"""Phenotypes, and the labels that count today."""

from typing import Any

from sqlalchemy import ColumnElement, Subquery, exists, func, select
from sqlalchemy.orm import Session, aliased

from oddwell.errors import InputError
from oddwell.ledger.lookup import clean_name, lock_assay
from oddwell.ledger.tables import Label, Phenotype
from oddwell.terms import LabelKind, Outcome
from oddwell.wording import gist


def surviving_phenotypes(session: Session, assay_id: int) -> dict[int, Phenotype]:
    """For every phenotype id of an assay, the phenotype that it stands for after merges."""
    query = select(Phenotype).where(Phenotype.assay_id == assay_id).order_by(Phenotype.id)
    by_id = {phenotype.id: phenotype for phenotype in session.scalars(query)}

    def survivor(phenotype: Phenotype) -> Phenotype:
        while phenotype.merged_into_id is not None:
            phenotype = by_id[phenotype.merged_into_id]
        return phenotype

    return {id_: survivor(phenotype) for id_, phenotype in by_id.items()}


def phenotype_names(session: Session, assay_id: int) -> dict[int, str]:
    """Today's name for every phenotype id that a decision or label may hold."""
    return {id_: found.name for id_, found in surviving_phenotypes(session, assay_id).items()}


def find_phenotype(session: Session, assay_id: int, name: str) -> Phenotype | None:
    """By its present name or a former one, however it is spelt."""
    survivors = surviving_phenotypes(session, assay_id)
    for id_, survivor in survivors.items():
        if gist(session.get_one(Phenotype, id_).name) == gist(name):
            return survivor
    return None


def clean_phenotype_name(name: str) -> str:
    name = clean_name(name, "a phenotype")
    if name.casefold() in tuple(Outcome):  # tables and charts show the two side by side
        raise InputError(f"{name!r} is one of Oddwell's outcomes, so it cannot name a phenotype.")
    return name


def ensure_phenotype(session: Session, assay_id: int, name: str) -> Phenotype:
    lock_assay(session, assay_id)
    phenotype = find_phenotype(session, assay_id, name)
    if phenotype is None:
        phenotype = Phenotype(assay_id=assay_id, name=clean_phenotype_name(name))
        session.add(phenotype)
        session.flush()
    return phenotype


def current_labels(assay_id: int, *, origin: str | None = None) -> Subquery:
    """The newest label of each image content, of one origin if given. It may be `cleared`."""
    newest = select(func.max(Label.id)).where(Label.assay_id == assay_id)
    if origin:
        newest = newest.where(Label.origin == origin)
    return select(Label).where(Label.id.in_(newest.group_by(Label.digest))).subquery()


def is_current(assay_id: int) -> ColumnElement[bool]:
    """Whether a row of `labels` is one of the `current_labels`, for queries that need only some."""
    later = aliased(Label)
    return (Label.assay_id == assay_id) & ~exists().where(
        later.assay_id == assay_id, later.digest == Label.digest, later.id > Label.id
    )


def is_labelled(assay_id: int, digest: Any) -> ColumnElement[bool]:
    return exists().where(
        Label.digest == digest, Label.kind != LabelKind.CLEARED, is_current(assay_id)
    )
