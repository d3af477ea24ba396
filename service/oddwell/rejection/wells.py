"""Deciding on wells from the decisions on their images, whatever method made those."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddwell.rejection.deciding import Decisions
from oddwell.terms import Outcome

MOST_SITES = 16  # larger wells use the calibration for this many images


def members(wells: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The sorted names of the wells, and the rows of each. An image in no well has ""."""
    rows = np.flatnonzero(wells != "")
    rows = rows[np.argsort(wells[rows], kind="stable")]
    names, starts = np.unique(wells[rows], return_index=True)
    return names, np.split(rows, starts)[1:]


@dataclass(frozen=True)
class WellCalibration:
    """A well is as unfamiliar as its median image, so one spoilt field does not reject it."""

    false_reject: float
    medians: list[np.ndarray]  # sorted median p-values of held-out wells of 1, 2, ... images

    @classmethod
    def fit(cls, p_values: np.ndarray, wells: np.ndarray, false_reject: float) -> Self:
        """Learn from images' held-out p-values (n,), which are NaN where there is none.

        Without enough wells, a median is judged as one image would be, which rejects fewer.
        """
        tested = np.isfinite(p_values)
        random = np.random.default_rng(0)
        own = [random.permutation(p_values[tested][rows]) for rows in members(wells[tested])[1]]
        medians = [np.sort(p_values[tested])]
        for sites in range(2, MOST_SITES + 1):
            if false_reject * (sum(len(well) >= sites for well in own) + 1) < 1:
                break
            medians.append(np.sort([np.median(well[:sites]) for well in own]))
        return cls(false_reject, medians)

    def decide(self, images: Decisions, wells: list[np.ndarray]) -> Decisions:
        """Decide on each well, given the rows of its images."""
        decided = [self._decide(images, rows) for rows in wells]
        kinds = (str, str, str, float, float)
        return Decisions(*(np.array([d[i] for d in decided], k) for i, k in enumerate(kinds)))

    def _decide(self, images: Decisions, rows: np.ndarray) -> tuple[str, str, str, float, float]:
        outcomes, p_values = images.outcome[rows], images.p_value[rows]
        held_out = self.medians[min(len(rows), len(self.medians)) - 1]
        as_novel = np.searchsorted(held_out, np.median(p_values), side="right")
        p_value = (as_novel + 1) / (len(held_out) + 1)
        # A well of one image takes that image's outcome, so its p-value is not tested again.
        outcome = Outcome.KNOWN
        mostly_rejected = np.mean(outcomes != Outcome.KNOWN) > 0.5
        if mostly_rejected or (len(rows) > 1 and p_value <= self.false_reject):
            between = np.sum(outcomes == Outcome.AMBIGUOUS) > np.sum(outcomes == Outcome.NOVEL)
            outcome = Outcome.AMBIGUOUS if between else Outcome.NOVEL
        # Each image votes for its nearest phenotype; the more familiar images break a tie.
        names, choice = np.unique(
            [images.nearest[rows], images.runner_up[rows]], return_inverse=True
        )
        votes = 1 + p_values / len(rows)
        tally = np.bincount(choice.ravel(), np.concatenate([votes, 1e-6 * votes]))
        nearest, runner_up = names[np.argsort(-tally, kind="stable")[:2]]
        return outcome, nearest, runner_up, float(np.median(images.novelty[rows])), float(p_value)
