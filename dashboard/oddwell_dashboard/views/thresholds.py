"""Where a model version draws its lines."""

from typing import TYPE_CHECKING

from oddwell.ledger.tables import ModelVersion
from oddwell_dashboard.text import figure, percent

if TYPE_CHECKING:
    from oddwell.rejection.base import Rejector

METHODS_WITH_A_RATE = ("prototype", "chow", "dont-know")
MEANINGS = {  # of the attributes in which the methods keep their thresholds
    "novelty_limit_": "Rejected above a novelty of",
    "along_limit_": "Ambiguous past this share of the way to another phenotype",
    "max_novelty_": "Novel above a novelty of",
    "max_doubt_": "Ambiguous above a doubt of",
    "least_reliability_": "Novel below a reliability of",
    "least_lead_": "Ambiguous below a lead of",
}


def promised(version: ModelVersion) -> float | None:
    """The false-reject rate that it was set to or, if its method takes none, the measured one."""
    is_set = version.fit_settings["method"] in METHODS_WITH_A_RATE
    return version.fit_settings["false_reject"] if is_set else version.figures["false_reject"]


def settings(version: ModelVersion) -> list[tuple[str, object]]:
    settings, is_set = version.fit_settings, version.fit_settings["method"] in METHODS_WITH_A_RATE
    return [
        ("Method", settings["method"]),
        *settings["options"].items(),
        ("False rejects set at", percent(settings["false_reject"]) if is_set else None),
    ]


def of_stored(content: bytes) -> list[tuple[str, str]]:
    from oddwell.rejection.model import ScreeningModel  # scikit-learn is slow to import

    return of_rejector(ScreeningModel.from_bytes(content).images)


def of_rejector(rejector: "Rejector") -> list[tuple[str, str]]:
    fitted = vars(rejector)
    each = zip(rejector.classes_, fitted.get("thresholds_", ()), strict=False)
    return [
        *((meaning, figure(fitted[name])) for name, meaning in MEANINGS.items() if name in fitted),
        *((f"Least log-density of {name}", figure(least)) for name, least in each),
    ]
