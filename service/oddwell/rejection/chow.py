"""Chow's (1970) ambiguity rule, with the distance rule of Dubuisson and Masson (1993)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Lt
from scipy.special import logsumexp

from oddwell.rejection import arrays
from oddwell.rejection.base import Rejector
from oddwell.rejection.deciding import Decisions
from oddwell.rejection.drift import Drift
from oddwell.rejection.gaussians import cross_fitted
from oddwell.rejection.splits import folds

AMBIGUOUS_SHARE = 0.2  # of the false rejects, when no cost is given
LEAST_COST = 0.01  # so that separate classes do not make near-certain calls ambiguous


@dataclass(eq=False, repr=False)
class ChowRejector(Rejector):
    """Novel where the mixture density is low; ambiguous where no posterior reaches 1 - t.

    `reject_cost` is Chow's t, the cost of a rejection over that of an error. Without it, t is set
    on held-out groups. The density threshold takes what remains of `false_reject`.
    """

    false_reject: float = 0.05
    reject_cost: Annotated[float, Gt(0), Lt(1)] | None = None
    axes: Annotated[int, Ge(1)] = 64
    seed: arrays.Seed = 0

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray, drift: Drift) -> None:
        self.log_priors_ = np.log(np.bincount(targets) / len(targets))
        parts = folds(targets, groups, self.seed)
        self.gaussians_, distances = cross_fitted(X, targets, parts, self.axes, self.seed)
        novelty, doubt = novelty_and_doubt(self.log_priors_ - distances / 2)
        self.max_doubt_ = self.reject_cost or max(
            arrays.rate_threshold(doubt, AMBIGUOUS_SHARE * self.false_reject), LEAST_COST
        )
        ambiguous = doubt > self.max_doubt_
        # Images that are already ambiguous count towards the false-reject share.
        self.max_novelty_ = min(
            arrays.rate_threshold(np.where(ambiguous, np.inf, novelty), self.false_reject),
            float(novelty.max()),
        )
        self.held_out_novelty_ = np.sort(novelty)
        self.cautions_ += arrays.rate_cautions(len(novelty), self.false_reject)
        if ambiguous.mean() > self.false_reject:
            self.cautions_.append(
                f"At this reject cost {ambiguous.mean():.0%} of held-out images are ambiguous, "
                "which is more than the false-reject share."
            )

    def _decide(self, X: np.ndarray) -> Decisions:
        distances = np.mean([part.squared_distances(X) for part in self.gaussians_], axis=0)
        joint = self.log_priors_ - distances / 2
        novelty, doubt = novelty_and_doubt(joint)
        return self._decisions(joint, novelty, novelty > self.max_novelty_, doubt > self.max_doubt_)


def novelty_and_doubt(log_joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (n, classes): minus the log of the mixture density, and 1 - the largest posterior."""
    log_density = logsumexp(log_joint, axis=1)
    return -log_density, -np.expm1(log_joint.max(axis=1) - log_density)
