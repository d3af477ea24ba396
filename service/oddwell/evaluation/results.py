"""What an evaluation measured: each round's figures, and their means and spreads."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from oddwell.errors import InputError
from oddwell.evaluation.metrics import auroc, confusion, is_rejected, known_at_rejection
from oddwell.rejection.deciding import Decisions

FIGURES = {
    "known": "Known",
    "rejection": "Rejection",
    "false_reject": "False rejects",
    "auroc": "AUROC",
}
CURVE_REJECTIONS = np.arange(101) / 100

Counts = dict[str, dict[str, int]]  # by label, then by call


class Setting(NamedTuple):
    """A cell of the paper's Table 2, as options of `gmm`."""

    features: str
    covariance: str
    threshold: str
    contrast: str


@dataclass(frozen=True)
class Trial:
    """One method in one round."""

    figures: dict[str, float]  # shares, by the keys of FIGURES
    curve: np.ndarray  # the known accuracy at each of CURVE_REJECTIONS
    confusion: dict[str, Counts]  # of the "known" and of the "unknown" test images
    found: dict[str, int] = field(default_factory=dict)  # what a search chose

    @classmethod
    def of(cls, labels: np.ndarray, known: np.ndarray, decisions: Decisions) -> Self:
        """Score the decisions on test images, of which the mask `known` had a trained phenotype."""
        if not known.any():
            raise InputError("No group of a known phenotype could be spared for the test.")
        calls, novelty = decisions.calls, decisions.novelty
        figures = {
            "known": np.mean(calls[known] == labels[known]),
            "rejection": np.mean(is_rejected(calls[~known])),
            "false_reject": np.mean(is_rejected(calls[known])),
            "auroc": auroc(novelty[known], novelty[~known]),
        }
        right = decisions.nearest[known] == labels[known]
        return cls(
            {name: float(value) for name, value in figures.items()},
            known_at_rejection(novelty[known], right, novelty[~known], CURVE_REJECTIONS),
            {
                "known": confusion(labels[known], calls[known]),
                "unknown": confusion(labels[~known], calls[~known]),
            },
        )


@dataclass(frozen=True)
class Result:
    """One method over all rounds."""

    trials: list[Trial] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # why each other round could not be run

    def to_json(self) -> dict[str, Any]:
        document = {"rounds": len(self.trials), "failures": list(dict.fromkeys(self.failures))}
        if not self.trials:
            return document
        first = self.trials[0]
        return (
            document
            | {name: _spread([t.figures[name] for t in self.trials]) for name in FIGURES}
            | {name: median_low(t.found[name] for t in self.trials) for name in first.found}
            | {
                "curve": np.mean([t.curve for t in self.trials], axis=0).round(4).tolist(),
                "confusion": {
                    role: _summed([t.confusion[role] for t in self.trials])
                    for role in first.confusion
                },
            }
        )


@dataclass(frozen=True)
class Evaluation:
    images: dict[str, int]  # of each phenotype that took part
    groups: int
    unknown_by_round: list[list[str]]
    false_reject: float
    seed: int
    methods: dict[str, Result]
    settings: dict[Setting, Result]  # empty unless `gmm` was evaluated
    cautions: list[str]

    def to_json(self) -> dict[str, Any]:
        """Every figure, as shares from 0 to 1."""
        return vars(self) | {
            "curve_rejections": CURVE_REJECTIONS.tolist(),
            "methods": {name: result.to_json() for name, result in self.methods.items()},
            "settings": [key._asdict() | result.to_json() for key, result in self.settings.items()],
        }

    def summary(self) -> pd.DataFrame:
        """A row of text for each method: means and deviations over the rounds, in percent."""
        return pd.DataFrame(
            {"Method": name}
            | {f"{title} %": in_percent(result.get(key)) for key, title in FIGURES.items()}
            | {"Rounds": result["rounds"]}
            for name, result in self.to_json()["methods"].items()
        )


def in_percent(spread: dict[str, Any] | None) -> str:
    if not spread:
        return "–"
    deviation = "" if spread["deviation"] is None else f" ± {100 * spread['deviation']:.0f}"
    return f"{100 * spread['mean']:.0f}{deviation}"


def _spread(values: list[float]) -> dict[str, Any]:
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return {"mean": float(np.mean(values)), "deviation": deviation, "by_round": values}


def _summed(tables: list[Counts]) -> Counts:
    totals: dict[str, Counter[str]] = {}
    for table in tables:
        for label, calls in table.items():
            totals.setdefault(label, Counter()).update(calls)
    return {label: dict(totals[label]) for label in sorted(totals)}
