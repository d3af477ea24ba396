"""One colour for each phenotype and each outcome, the same on every page."""

from sqlalchemy.orm import Session

from oddwell.ledger.labels import surviving_phenotypes

ACCENT, GREY = "#0B6477", "#5B6670"  # for what is neither a phenotype nor an outcome
OUTCOMES = {
    "novel": "#E8491D",
    "ambiguous": "#F5C73D",
    "unusable": "#8A9199",
    "error": "#22262B",
    "pending": "#E3E7EB",
    "unscored": "#C5CDD5",
}
# Each lies as far as it can from the rest under red, green and blue colour blindness alike.
PHENOTYPES = (
    *("#88CCEE", "#332288", "#99CC66", "#BB88EE", "#0077AA", "#663366", "#44EEAA", "#AA4455"),
    *("#005522", "#00BB77", "#5555BB", "#669933", "#FF88CC", "#884466", "#BBBB44", "#339977"),
    *("#445500", "#77BB99", "#554488", "#886688", "#888855", "#CCAAFF", "#88DD88", "#BB77CC"),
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


def tint(colour: str, strength: float) -> str:
    """Between nearly white, at 0, and the colour itself, at 1."""
    share = 0.06 + 0.94 * min(max(strength, 0), 1)
    return "#" + bytes(round(255 - share * (255 - part)) for part in _parts(colour)).hex()


def ink_on(colour: str) -> str:
    """A colour in which text can be read on this one."""
    red, green, blue = _parts(colour)
    return "#1C2630" if 0.3 * red + 0.59 * green + 0.11 * blue > 150 else "#FFFFFF"


def _parts(colour: str) -> bytes:
    return bytes.fromhex(colour.removeprefix("#"))
