"""The default method: the nearest phenotype mean in a whitened space, with calibrated rejection."""

from dataclasses import dataclass

import numpy as np

from oddwell.errors import InputError
from oddwell.rejection.arrays import rate_cautions, rate_threshold
from oddwell.rejection.base import Rejector
from oddwell.rejection.calibration import held_out_positions
from oddwell.rejection.checks import as_features
from oddwell.rejection.deciding import Decisions
from oddwell.rejection.drift import Drift
from oddwell.rejection.geometry import Positions, Prototypes
from oddwell.rejection.prototype_rule import PrototypeRule

LEAST_COSINE = 4  # standard deviations; a lower median cosine is mostly noise, so it counts less
MIDWAY = 0.4  # of the way to the runner-up; an image further along may be a close call
CLOSE_CALL_SHARE = 0.1  # of the false rejects, at most
FEW_IMAGES = 10
SHRINKAGE_COUNT = 15  # groups or images, at which a phenotype's spread is shrunk halfway to 1


@dataclass(eq=False, repr=False)
class PrototypeRejector(Rejector, PrototypeRule):
    """Rejects an image that is far from every phenotype, or points towards none of them.

    Thresholds are set so that `false_reject` of the images of held-out groups are rejected.
    """

    false_reject: float = 0.05

    min_images = 1

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray, drift: Drift) -> None:
        if np.bincount(targets).max() < 3:
            raise InputError("At least one phenotype needs three images, to show how images vary.")
        shifts = as_features(drift.shifts) if len(drift.shifts) else X[:0]
        if shifts.shape[1] != X.shape[1]:
            raise InputError(f"The drift shifts need {X.shape[1]} features, not {shifts.shape[1]}.")
        self.prototypes_ = Prototypes.fit(X, targets, shifts)
        rows, held_out = held_out_positions(X, targets, groups, Drift(shifts, drift.origins))
        self._calibrate(held_out, targets[rows], groups[rows])
        decisions = self._decide_at(held_out)
        self.held_out_p_values_ = np.full(len(X), np.nan)
        self.held_out_p_values_[rows] = decisions.p_value
        self.cautions_ = rate_cautions(len(rows), self.false_reject) + self.cautions_
        self.cautions_ += self._cautions(targets[rows], groups[rows], decisions)

    def _calibrate(self, held_out: Positions, codes: np.ndarray, groups: np.ndarray) -> None:
        self.spreads_ = _spreads(held_out, codes, groups)
        self.slopes_, self.intercepts_ = _likeness_lines(held_out, codes)
        novelty = self._novelty(held_out)
        self.held_out_novelty_ = np.sort(novelty)
        rate = self.false_reject
        self.along_limit_ = max(MIDWAY, rate_threshold(held_out.along, CLOSE_CALL_SHARE * rate))
        self.aside_limit_ = rate_threshold(held_out.aside, rate)
        # Close calls count towards the false-reject share, and the novelty limit gets the rest.
        close = self._close_calls(held_out)
        self.novelty_limit_ = rate_threshold(np.where(close, np.inf, novelty), rate)

    def _cautions(self, codes: np.ndarray, groups: np.ndarray, held_out: Decisions) -> list[str]:
        cautions = []
        count, needed = len(set(groups)), int(np.ceil(1 / self.false_reject)) - 1
        if count < needed <= len(codes):
            cautions.append(
                f"The labels come from only {count} groups (compounds where they are given, else "
                f"wells), and a false-reject share of {self.false_reject:g} needs {needed}. "
                "The real share may differ."
            )
        for code, name in enumerate(self.classes_.astype(str)):
            calls = held_out.calls[codes == code]
            if len(calls) < FEW_IMAGES:
                cautions.append(f"{name} has too few images to be called reliably. Label more.")
            elif (missed := np.mean(calls != name)) > 0.2 + self.false_reject:
                cautions.append(f"{missed:.0%} of held-out {name} images were not called {name}.")
        return cautions


def _spreads(held_out: Positions, codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each phenotype's usual squared distance (k,) against the others', shrunk towards 1.

    Without it, the most varied phenotype would take most of the false rejects. Images are enough
    to show that a phenotype is varied, but only many groups can show that it is uniform.
    """
    own = np.log(np.maximum(held_out.squares[np.arange(len(codes)), codes], 1e-6))
    present = np.unique(codes)
    usual = np.array([np.median(own[codes == code]) for code in present])
    spreads = np.ones(held_out.squares.shape[1])
    for code, excess in zip(present, usual - usual.mean(), strict=True):
        members = groups[codes == code]
        evidence = len(members) if excess > 0 else len(set(members))
        spreads[code] = np.exp(excess * evidence / (evidence + SHRINKAGE_COUNT))
    return spreads


def _likeness_lines(held_out: Positions, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and intercepts (k,) that turn a cosine into a likeness, near 1 for a phenotype's own.

    The likeness is the cosine as a share of the phenotype's usual one. The slope is gentler for
    a phenotype near the centre, whose cosines are mostly noise. One that is often mistaken for
    others is weaker evidence that an image is familiar.
    """
    count = held_out.cosines.shape[1]
    slopes, intercepts, weights = np.zeros(count), np.ones(count), np.ones(count)
    for code in np.unique(codes):
        cosines = held_out.cosines[codes == code, code]
        usual = np.median(cosines)
        slopes[code] = 1 / max(usual, LEAST_COSINE * cosines.std(), 0.01)
        intercepts[code] = 1 - slopes[code] * usual
        right = np.sum(held_out.squares[codes == code].argmin(axis=1) == code)
        weights[code] = max((right + 2) / (len(cosines) + 2), 0.5) ** 2
    return weights * slopes, weights * intercepts
