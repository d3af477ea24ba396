"""The figures stored with each model version, from a few refits on its own labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from oddwell.errors import InputError
from oddwell.evaluation.metrics import auroc, average, confusion, is_rejected
from oddwell.rejection.base import Rejector
from oddwell.rejection.drift import Drift, fingerprints
from oddwell.rejection.splits import FOLDS, deal, single_group_phenotypes

MAX_LEFT_OUT_FITS = 6
MAX_IMAGES = 3000


@dataclass(frozen=True)
class Examples:
    """Labelled images: X (n, D) or (n, tiles, d), labels (n,) and groups (n,)."""

    X: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", np.asarray(self.labels, dtype=str))
        object.__setattr__(self, "groups", np.asarray(self.groups, dtype=str))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.X[rows], self.labels[rows], self.groups[rows])


@dataclass(frozen=True)
class HeldOutCalls:
    """What refitted models called each image (n,), or "" where none could be fitted."""

    as_known: np.ndarray  # by a model that knew its phenotype but not its group
    as_unknown: np.ndarray  # by a model that did not know its phenotype
    aurocs: list[float]  # one for each phenotype left out


def held_out_figures(rejector: Rejector, examples: Examples, drift: Drift) -> dict[str, Any]:
    """Measure a method on its own training set, in at most nine refits of bounded size."""
    sample = thinned(examples, examples, drift)
    folds = deal(sample.labels, sample.groups, [1] * FOLDS)
    phenotypes = np.unique(sample.labels)
    calls = cross_validate(rejector, sample, sample, folds, phenotypes, drift)
    called = calls.as_known != ""
    labels, as_known = sample.labels[called], calls.as_known[called]
    return {
        "known": average(as_known == labels),
        "false_reject": average(is_rejected(as_known)),
        "left_out_rejection": average(is_rejected(calls.as_unknown[calls.as_unknown != ""])),
        "auroc": average(calls.aurocs),
        "confusion": confusion(labels, as_known),
        "images": len(labels),
        "method": _describe(sample, phenotypes, len(examples)),
    }


def thinned(examples: Examples, like: Examples, drift: Drift) -> Examples:
    """Thin the large phenotypes by the rates that bring `like` down to about MAX_IMAGES.

    Images are drawn by their fingerprints, so two sets keep the same ones. The origins of `drift`
    stay, so that their shifts can be held out with their groups and phenotypes.
    """
    if max(len(examples), len(like)) <= MAX_IMAGES:
        return examples
    counts: dict[str, int] = {}
    for labels in (examples.labels, like.labels):
        counts.update(zip(*np.unique(labels, return_counts=True), strict=True))
    rates = np.array([MAX_IMAGES / len(counts) / counts[name] for name in examples.labels])
    ids = fingerprints(examples.X)
    return examples[(ids / 2.0**64 < rates) | np.isin(ids, drift.origins)]


def cross_validate(
    rejector: Rejector,
    training: Examples,
    tested: Examples,
    folds: np.ndarray,
    phenotypes: np.ndarray,
    drift: Drift,
) -> HeldOutCalls:
    """Call the tested images of `phenotypes` with refits that saw neither them nor their groups.

    While one of `phenotypes` is left out, so are all that are not among them. Any further class
    takes in the images of a missing neighbour, which says nothing of how well a model rejects.
    """
    training_ids, tested_ids = fingerprints(training.X), fingerprints(tested.X)
    # A phenotype with one group is split inside it, so its group cannot be withheld.
    divided = np.isin(training.labels, single_group_phenotypes(tested.labels, tested.groups))

    def refit(held_out: np.ndarray, unknown: np.ndarray) -> Rejector | None:
        hidden = held_out | np.isin(tested.labels, unknown)
        whole_groups = np.setdiff1d(tested.groups[held_out], tested.groups[~hidden])
        withheld = (
            np.isin(training_ids, tested_ids[hidden])
            | np.isin(training.labels, unknown)
            | (~divided & np.isin(training.groups, whole_groups))
        )
        kept = training[~withheld]
        allowed = drift.without(tested.X[hidden]).without(training.X[withheld])
        try:
            return clone(rejector).fit(kept.X, kept.labels, kept.groups, allowed) if kept else None
        except InputError:  # too little is left for this method
            return None

    scored = np.isin(tested.labels, phenotypes)
    as_known, as_unknown = np.full((2, len(tested)), "", dtype=object)
    for fold in range(FOLDS):
        rows = scored & (folds == fold)
        if rows.any() and (model := refit(folds == fold, phenotypes[:0])) is not None:
            as_known[rows] = model.predict(tested.X[rows])

    aurocs, unscored = [], np.setdiff1d(np.union1d(training.labels, tested.labels), phenotypes)
    for turn in range(min(len(phenotypes), MAX_LEFT_OUT_FITS)):
        unknown, held_out = phenotypes[turn::MAX_LEFT_OUT_FITS], folds == turn % FOLDS
        if (model := refit(held_out, np.union1d(unknown, unscored))) is None:
            continue
        rows = np.isin(tested.labels, unknown)
        decisions = model.decide(tested.X[rows])
        as_unknown[rows] = decisions.calls
        if (familiar := scored & held_out & ~rows).any():
            novelty = model.decide(tested.X[familiar]).novelty
            aurocs += [auroc(novelty, decisions.novelty[tested.labels[rows] == u]) for u in unknown]
    return HeldOutCalls(as_known.astype(str), as_unknown.astype(str), aurocs)


def _describe(sample: Examples, phenotypes: np.ndarray, total: int) -> str:
    images = f"{total:,}" if len(sample) == total else f"a sample of {len(sample):,} of {total:,}"
    turns = "one phenotype at a time"
    if len(phenotypes) > MAX_LEFT_OUT_FITS:
        turns = f"each phenotype in one of {MAX_LEFT_OUT_FITS} turns"
    sentence = f"{FOLDS}-fold cross-validation by group on {images} images, leaving out {turns}"
    if alone := single_group_phenotypes(sample.labels, sample.groups):
        sentence += f"; optimistic for {', '.join(alone)}, whose one group was split by image"
    return sentence + "."
