"""One colour for each phenotype and each outcome, the same on every page."""

from sqlalchemy.orm import Session

from oddwell.ledger.labels import surviving_phenotypes

OUTCOMES = {
    "novel": "#E8491D",
    "ambiguous": "#F5C73D",
    "unusable": "#8A9199",
    "error": "#22262B",
    "pending": "#E3E7EB",
    "unscored": "#C5CDD5",
}
PHENOTYPES = (
    *("#88CCEE", "#332288", "#44AA99", "#AA4499", "#117733", "#0077BB"),
    *("#882255", "#BBE5C5", "#9988EE", "#EEAABB", "#225555", "#999933"),
)


def call_colours(session: Session, assay_id: int) -> dict[str, str]:
    """By name: an assay's phenotypes, oldest first, and then the other outcomes.

    A phenotype's place counts merged ones too, so that adding or merging recolours no other.
    """
    survivors = surviving_phenotypes(session, assay_id)
    own = {
        phenotype.name: PHENOTYPES[place % len(PHENOTYPES)]
        for place, (id_, phenotype) in enumerate(survivors.items())
        if phenotype.id == id_
    }
    return own | OUTCOMES
