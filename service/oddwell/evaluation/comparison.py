"""Whether a refitted candidate is no worse than the active model version."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binom

from oddwell.evaluation.held_out import Examples, HeldOutCalls, cross_validate, thinned
from oddwell.evaluation.metrics import average, is_rejected
from oddwell.evaluation.new_phenotypes import naming_faults
from oddwell.rejection.base import Rejector
from oddwell.rejection.drift import Drift, fingerprints
from oddwell.rejection.splits import FOLDS, deal, held_out_units

# A loss within two standard errors is sampling noise, but only between these bounds.
LEAST_ALLOWANCE, MOST_ALLOWANCE = 0.02, 0.05
# New labels come from the hard cases, so they may be contradicted this much more often.
CONTRADICTION_MARGIN, CONTRADICTION_LEVEL = 0.2, 0.01


@dataclass(frozen=True)
class Comparison:
    no_worse: bool
    reason: str


def compare(
    active_rejector: Rejector,
    active_examples: Examples,
    candidate_rejector: Rejector,
    candidate_examples: Examples,
    drift: Drift,
) -> Comparison:
    """Refit both under the same grouped folds, and score both against the current labels."""
    if active_examples.X.shape[1:] != candidate_examples.X.shape[1:]:
        return Comparison(False, "The versions read different features.")
    tested = thinned(candidate_examples, candidate_examples, drift)
    earlier = thinned(active_examples, candidate_examples, drift)
    shared = np.intersect1d(earlier.labels, tested.labels)
    if not len(shared):
        return Comparison(False, "The versions have no phenotype in common.")

    folds = deal(tested.labels, tested.groups, [1] * FOLDS)
    active = cross_validate(active_rejector, earlier, tested, folds, shared, drift)
    candidate = cross_validate(candidate_rejector, tested, tested, folds, shared, drift)
    active, candidate = _where_both_called(active, candidate), _where_both_called(candidate, active)
    called = candidate.as_known != ""
    if not called.any():
        return Comparison(False, "There are too few labels to compare the versions.")

    # A rise in false rejects up to the target share is allowed, since both versions aim at it.
    target = getattr(active_rejector, "false_reject", 0)
    before, after = (is_rejected(calls.as_known[called]).mean() for calls in (active, candidate))
    headroom = max(min(after, target) - before, 0)
    faults = naming_faults(tested, np.setdiff1d(tested.labels, shared), drift)
    faults += _losses(tested, active, candidate, headroom)
    faults += _contradictions(active_examples, tested, active)
    if faults:
        return Comparison(False, " ".join(faults))
    measures = "known accuracy, false rejects and left-out rejection"
    if (candidate.as_unknown == "").all():
        measures = "known accuracy and false rejects; left-out rejection could not be measured"
    return Comparison(True, f"No worse on {called.sum():,} held-out images in {measures}.")


def allowance(losses: np.ndarray, units: np.ndarray) -> float:
    """How much of the mean of paired losses (n,) may be noise, with errors clustered by unit."""
    totals = np.bincount(units, losses - losses.mean())
    standard_error = np.sqrt(np.sum(totals**2)) / len(losses)
    return float(np.clip(2 * standard_error, LEAST_ALLOWANCE, MOST_ALLOWANCE))


def _where_both_called(calls: HeldOutCalls, other: HeldOutCalls) -> HeldOutCalls:
    return replace(
        calls,
        as_known=np.where(other.as_known == "", "", calls.as_known),
        as_unknown=np.where(other.as_unknown == "", "", calls.as_unknown),
    )


def _losses(
    tested: Examples, active: HeldOutCalls, candidate: HeldOutCalls, headroom: float
) -> list[str]:
    units = held_out_units(tested.labels, tested.groups)
    as_known = np.stack([active.as_known, candidate.as_known])
    as_unknown = np.stack([active.as_unknown, candidate.as_unknown])
    faults = []
    for change, worse, calls, events, excused in (
        ("Known accuracy fell", -1, as_known, as_known == tested.labels, headroom),
        ("False rejects rose", +1, as_known, is_rejected(as_known), headroom),
        ("Left-out rejection fell", -1, as_unknown, is_rejected(as_unknown), 0),
    ):
        if not (rows := calls[0] != "").any():
            continue
        before, after = events[:, rows].astype(float)
        losses = worse * (after - before)
        if losses.mean() > (allowed := excused + allowance(losses, units[rows])):
            faults.append(
                f"{change} from {before.mean():.1%} to {after.mean():.1%}, "
                f"where {100 * allowed:.1f} points are allowed."
            )
    return faults


def _contradictions(earlier: Examples, tested: Examples, active: HeldOutCalls) -> list[str]:
    """Catch wrong labels, which the three figures can miss because they count against both."""
    unchanged = set(zip(fingerprints(earlier.X), earlier.labels, strict=True))
    pairs = zip(fingerprints(tested.X), tested.labels, strict=True)
    fresh = np.array([pair not in unchanged for pair in pairs])
    called = active.as_known != ""
    contradicted = ~is_rejected(active.as_known) & (active.as_known != tested.labels)
    usual = average(contradicted[called & ~fresh]) or 0.0
    count, total = np.sum(contradicted & called & fresh), np.sum(called & fresh)
    if binom.sf(count - 1, total, min(usual + CONTRADICTION_MARGIN, 1)) >= CONTRADICTION_LEVEL:
        return []
    return [
        f"{count} of {total} new or changed labels look like another known phenotype, "
        f"against {usual:.0%} of the others. Check them."
    ]
