"""One colour for each phenotype and each outcome, the same on every page."""

from oddwell.analysis.treatments import EXCLUDED
from oddwell.results.assays import AssayView
from oddwell.terms import NO_GROWTH, Outcome

OUTCOMES: dict[str, str] = {
    Outcome.NOVEL: "#E8491D",
    Outcome.AMBIGUOUS: "#F5C73D",
    Outcome.UNUSABLE: "#8A9199",
    Outcome.ERROR: "#22262B",
    Outcome.PENDING: "#E3E7EB",
    Outcome.UNSCORED: "#C5CDD5",
}
# What a dose can be called, but no image.
DOSE_CALLS = {
    NO_GROWTH: "#5A3E2B",
    EXCLUDED: "repeating-linear-gradient(135deg, #FFF 0 2px, #8A9199 2px 4px)",
}
# Each lies as far as it can from the rest under red, green and blue colour blindness alike.
PHENOTYPES = (
    *("#88CCEE", "#332288", "#99CC66", "#BB88EE", "#0077AA", "#663366", "#44EEAA", "#AA4455"),
    *("#005522", "#00BB77", "#5555BB", "#669933", "#FF88CC", "#884466", "#BBBB44", "#339977"),
    *("#445500", "#77BB99", "#554488", "#886688", "#888855", "#CCAAFF", "#88DD88", "#BB77CC"),
)


def call_colours(assay: AssayView) -> dict[str, str]:
    """By name: an assay's phenotypes, oldest first, and then the other outcomes.

    A phenotype's place counts merged ones too, so that adding or merging recolours no other.
    """
    own = {name: PHENOTYPES[at % len(PHENOTYPES)] for name, at in assay.positions.items()}
    return own | OUTCOMES


def vega_colour(field: str, colours: dict[str, str], **legend: object) -> dict[str, object]:
    """A Vega-Lite colour encoding with these colours."""
    scale = {"domain": list(colours), "range": list(colours.values())}
    return {"field": field, "type": "nominal", "scale": scale, "legend": {"title": None} | legend}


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
