"""An assay's phenotypes: the labels that each still needs, renaming and merging."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from oddwell.errors import ConflictError, NotFoundError
from oddwell.ledger.database import Ledger
from oddwell.ledger.labels import (
    clean_phenotype_name,
    find_phenotype,
    is_current,
    surviving_phenotypes,
)
from oddwell.ledger.lookup import find_assay, lock_assay, version_or_none
from oddwell.ledger.tables import Assay, Label, Phenotype
from oddwell.wording import gist

FEWEST_FOR_A_NEW_PHENOTYPE = 8  # a refit acts unattended, so it asks for more than `train` does


@dataclass(frozen=True)
class PhenotypeProgress:
    id: int
    name: str
    labels: int
    learnt_from: int  # images in the active version; 0 if that does not know the phenotype

    @property
    def missing(self) -> int:
        """Labels that it still needs before a refit takes it up."""
        return 0 if self.learnt_from else max(0, FEWEST_FOR_A_NEW_PHENOTYPE - self.labels)


def phenotype_progress(ledger: Ledger, assay_id: int) -> list[PhenotypeProgress]:
    """Oldest first. A name that no label or model uses, such as a typing slip, is left out."""
    counts = select(Label.phenotype_id, func.count()).where(is_current(assay_id))
    with ledger.read() as session:
        given = session.execute(counts.group_by(Label.phenotype_id)).all()
        active = version_or_none(session, session.get_one(Assay, assay_id).active_version_id)
        survivors = surviving_phenotypes(session, assay_id)
    labels, learnt = Counter[int](), Counter[int]()
    for id_, count in given:
        if id_ in survivors:
            labels[survivors[id_].id] += count
    for phenotype in active.phenotypes if active else ():
        if phenotype["id"] in survivors:
            learnt[survivors[phenotype["id"]].id] += phenotype["images"]
    return [
        PhenotypeProgress(id_, survivors[id_].name, labels[id_], learnt[id_])
        for id_ in sorted(labels + learnt)
    ]


def rename_phenotype(ledger: Ledger, assay_name: str, old: str, new: str) -> None:
    """The old name stays as an alias, so an old label table still trains the same phenotype."""
    new = clean_phenotype_name(new)
    with ledger.write() as session:
        assay = lock_assay(session, find_assay(session, assay_name).id)
        phenotype = _require(session, assay.id, old)
        if (holder := find_phenotype(session, assay.id, new)) and holder is not phenotype:
            raise ConflictError(
                f"The name {new!r} belongs to phenotype {holder.name!r}. Merge the two instead."
            )
        names = session.scalars(select(Phenotype).filter_by(assay_id=assay.id))
        same = next((one for one in names if gist(one.name) == gist(new)), None)
        former = phenotype.name
        if same is phenotype:
            phenotype.name = new
            return
        # Labels and models may point at an alias, so one that is taken back swaps names.
        alias = same or Phenotype(assay_id=assay.id, merged_into_id=phenotype.id)
        alias.name = ""  # no real name is empty, and names must be unique at every step
        session.add(alias)
        session.flush()
        phenotype.name = new
        session.flush()
        alias.name = former


def merge_phenotypes(ledger: Ledger, assay_name: str, merged: str, into: str) -> None:
    """From now on the labels, calls and name of `merged` stand for `into`."""
    with ledger.write() as session:
        assay = lock_assay(session, find_assay(session, assay_name).id)
        source, target = _require(session, assay.id, merged), _require(session, assay.id, into)
        if source is target:
            raise ConflictError(f"{merged!r} and {into!r} are already one phenotype.")
        source.merged_into_id = target.id


def _require(session: Session, assay_id: int, name: str) -> Phenotype:
    phenotype = find_phenotype(session, assay_id, name)
    if phenotype is None:
        raise NotFoundError(f"This assay has no phenotype named {name!r}.")
    return phenotype
