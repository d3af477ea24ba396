"""A model version's thresholds, in words."""

from typing import TYPE_CHECKING

from oddwell_dashboard.text import figure

if TYPE_CHECKING:
    from oddwell.rejection.deciding import Decider

MEANINGS = {  # of the attributes in which the methods keep their thresholds
    "novelty_limit_": "Rejected above a novelty of",
    "along_limit_": "Ambiguous past this share of the way to another phenotype",
    "max_novelty_": "Novel above a novelty of",
    "max_doubt_": "Ambiguous above a doubt of",
    "least_reliability_": "Novel below a reliability of",
    "least_lead_": "Ambiguous below a lead of",
}


def of_rejector(rejector: "Decider") -> list[tuple[str, str]]:
    fitted = vars(rejector)
    each = zip(rejector.classes_, fitted.get("thresholds_", ()), strict=False)
    return [
        *((meaning, figure(fitted[name])) for name, meaning in MEANINGS.items() if name in fitted),
        *((f"Least log-density of {name}", figure(least)) for name, least in each),
    ]
