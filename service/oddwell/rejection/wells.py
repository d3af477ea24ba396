"""Deciding on wells from the decisions on their images, whatever method made those."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from oddwell.rejection.deciding import Decisions
from oddwell.terms import Outcome

MOST_SITES = 16  # larger wells use the calibration for this many images


def by_size(wells: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """From each image's well (n,), a number from 0: the wells (w,) of each size, and their rows."""
    order, sizes = np.argsort(wells, kind="stable"), np.bincount(wells)
    starts = np.cumsum(sizes) - sizes
    for size in sorted(set(sizes.tolist()) - {0}):
        alike = np.flatnonzero(sizes == size)
        yield alike, order[starts[alike, None] + np.arange(size)]


def members(wells: np.ndarray) -> list[np.ndarray]:
    """The rows of each well, in order of their names. An image in no well has ""."""
    rows = np.flatnonzero(wells != "")
    rows = rows[np.argsort(wells[rows], kind="stable")]
    return np.split(rows, np.unique(wells[rows], return_index=True)[1])[1:]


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
        own = [random.permutation(p_values[tested][rows]) for rows in members(wells[tested])]
        medians = [np.sort(p_values[tested])]
        for sites in range(2, MOST_SITES + 1):
            if false_reject * (sum(len(well) >= sites for well in own) + 1) < 1:
                break
            medians.append(np.sort([np.median(well[:sites]) for well in own]))
        return cls(false_reject, medians)

    def decide(self, images: Decisions, wells: np.ndarray) -> tuple[np.ndarray, Decisions]:
        """The sorted wells that `images` lie in, from each one's (n,), and a decision on each."""
        names, codes = np.unique(wells, return_inverse=True)
        sizes = np.bincount(codes)
        novelty, p_value = np.empty((2, len(names)))
        for alike, rows in by_size(codes):
            held_out = self.medians[min(rows.shape[1], len(self.medians)) - 1]
            as_novel = np.searchsorted(held_out, np.median(images.p_value[rows], axis=1), "right")
            p_value[alike] = (as_novel + 1) / (len(held_out) + 1)
            novelty[alike] = np.median(images.novelty[rows], axis=1)
        ambiguous, novel = (
            np.bincount(codes, images.outcome == kind)
            for kind in (Outcome.AMBIGUOUS, Outcome.NOVEL)
        )
        # A well of one image takes that image's outcome, so its p-value is not tested again.
        rejected = (ambiguous + novel > sizes / 2) | ((sizes > 1) & (p_value <= self.false_reject))
        rejection = np.where(ambiguous > novel, Outcome.AMBIGUOUS, Outcome.NOVEL)
        nearest, runner_up = _vote(images, codes, sizes)
        outcome = np.where(rejected, rejection, Outcome.KNOWN)
        return names, Decisions(outcome, nearest, runner_up, novelty, p_value)


def _vote(images: Decisions, wells: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each image votes for its nearest phenotype; the more familiar images break a tie."""
    names, choices = np.unique([images.nearest, images.runner_up], return_inverse=True)
    votes, tally = 1 + images.p_value / sizes[wells], np.zeros((len(sizes), max(len(names), 2)))
    np.add.at(tally, (np.tile(wells, 2), choices.ravel()), np.concatenate([votes, 1e-6 * votes]))
    return names.astype(str)[np.argsort(-tally, kind="stable")[:, :2].T]
