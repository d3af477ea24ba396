"""The protocol of Laroui et al. (3.6): repeated splits, with classes that only the test sees."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from oddwell.errors import InputError
from oddwell.evaluation.results import Evaluation, Result, Setting, Trial
from oddwell.rejection.base import Rejector
from oddwell.rejection.drift import NO_DRIFT, Drift
from oddwell.rejection.gmm import Contrast, MixtureRejector, Threshold
from oddwell.rejection.methods import METHODS, make_rejector
from oddwell.rejection.mixtures import Covariance
from oddwell.rejection.search import Features
from oddwell.rejection.splits import deal, single_group_phenotypes

MIN_IMAGES = 8  # of a phenotype that has to be trained on, validated and tested
MAX_ROUNDS = 1000
TABLE_2: dict[Features, Covariance] = {
    "importance": "spherical",
    "pca": "spherical",
    "outputs": "diagonal",
    "symmetrised": "diagonal",
}


@dataclass(frozen=True)
class Round:
    """One split. Each method sets its own validation images aside from the `training` ones."""

    vectors: np.ndarray
    tiles: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    training: np.ndarray  # a mask (n,)
    tested: np.ndarray  # a mask (n,)
    drift: Drift

    def features(self, rejector: Rejector) -> np.ndarray:
        return self.tiles if rejector.reads_tiles else self.vectors

    def examples(self, rejector: Rejector) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = self.training
        return self.features(rejector)[rows], self.labels[rows], self.groups[rows]

    def test(self, fitted: Rejector) -> Trial:
        decisions = fitted.decide(self.features(fitted)[self.tested])
        labels = self.labels[self.tested]
        return Trial.of(labels, np.isin(labels, fitted.classes_), decisions)


def evaluate(
    vectors: ArrayLike,
    tiles: ArrayLike,
    labels: ArrayLike,
    groups: ArrayLike,
    *,
    drift: Drift = NO_DRIFT,
    unknown: Sequence[str] = (),
    rounds: int = 10,
    false_reject: float = 0.05,
    methods: Sequence[str] | None = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Score `methods` (by default all) on image vectors (n, D) and tiles (n, tiles, d).

    The phenotypes `unknown` are never trained on; without any, the phenotypes take turns. `gmm`
    brings the 16 settings of the paper's Table 2 with it.
    """
    vectors, tiles = np.asarray(vectors), np.asarray(tiles)
    labels, groups = np.asarray(labels, str), np.asarray(groups, str)
    if not len(vectors) == len(tiles) == len(labels) == len(groups):
        raise InputError("Every image needs one vector, one set of tiles, a label and a group.")
    if not 1 <= rounds <= MAX_ROUNDS:
        raise InputError(f"The number of rounds must be from 1 to {MAX_ROUNDS}, not {rounds}.")
    results = {name: Result() for name in methods or METHODS}
    for name in results:
        make_rejector(name, false_reject)  # refuse a wrong name before any work is done
    settings: dict[Setting, Result] = {}
    unknown = sorted(set(unknown))
    eligible, scarce = _phenotypes(labels, unknown)

    random = np.random.default_rng(seed)
    turns = itertools.repeat(unknown) if unknown else rotation(eligible, random)
    unknown_by_round = list(itertools.islice(turns, rounds))
    tables = TABLE_2 if "gmm" in results else {}
    steps, done = rounds * (len(results) + len(tables)), itertools.count(1)
    report = progress or (lambda done, total: None)
    report(0, steps)
    for hidden in unknown_by_round:
        known = np.isin(labels, np.setdiff1d(eligible, hidden))
        training = known.copy()
        parts = deal(labels[known], groups[known], [80, 20], int(random.integers(2**32)))
        training[known] = parts != 1
        tested = (known & ~training) | np.isin(labels, hidden)
        own_drift = drift.without(vectors[~training])
        split = Round(vectors, tiles, labels, groups, training, tested, own_drift)
        for name, result in results.items():
            _try_method(make_rejector(name, false_reject), split, result)
            report(next(done), steps)
        for features in tables:
            _try_settings(features, split, settings)
            report(next(done), steps)

    if not any(result.trials for result in results.values()):
        reasons = (f"{name}: {result.failures[0]}" for name, result in results.items())
        raise InputError(f"No method could be evaluated. {' '.join(reasons)}")
    cautions = [f"{name} has fewer than {MIN_IMAGES} images and was left out." for name in scarce]
    cautions += [
        f"All images of {name} are in one group, which was split, so its figures are optimistic."
        for name in single_group_phenotypes(labels, groups)
        if name in eligible
    ]
    if never := sorted(set(unknown or eligible).difference(*unknown_by_round)):
        cautions.append(f"Too few rounds for {', '.join(never)} to take a turn as unknown.")
    return Evaluation(
        images={name: int(np.sum(labels == name)) for name in sorted([*eligible, *unknown])},
        groups=len(set(groups[~np.isin(labels, scarce)])),
        unknown_by_round=unknown_by_round,
        false_reject=false_reject,
        seed=seed,
        methods=results,
        settings=settings,
        cautions=cautions,
    )


def rotation(phenotypes: list[str], random: np.random.Generator) -> Iterator[list[str]]:
    """Yield a third of the phenotypes a round, always those that have had the fewest turns."""
    turns = np.zeros(len(phenotypes))
    while True:
        chosen = np.argsort(turns + random.random(len(turns)))[: max(1, len(turns) // 3)]
        turns[chosen] += 1
        yield sorted(phenotypes[index] for index in chosen)


def _phenotypes(labels: np.ndarray, unknown: list[str]) -> tuple[list[str], list[str]]:
    """Those that may be known, and those with too few images for it."""
    names = np.unique(labels).tolist()
    if absent := [name for name in unknown if name not in names]:
        raise InputError(f"No image is labelled {absent[0]!r}. The labels are {', '.join(names)}.")
    others = [name for name in names if name not in unknown]
    eligible = [name for name in others if np.sum(labels == name) >= MIN_IMAGES]
    if len(eligible) < (1 if unknown else 2):
        raise InputError(
            "An evaluation needs one phenotype to treat as unknown and one to be known, "
            f"with at least {MIN_IMAGES} images each."
        )
    return eligible, [name for name in others if name not in eligible]


def _try_method(rejector: Rejector, split: Round, result: Result) -> None:
    try:
        result.trials.append(split.test(rejector.fit(*split.examples(rejector), split.drift)))
    except InputError as error:  # such as too few phenotypes for this method
        result.failures.append(str(error))


def _try_settings(features: Features, split: Round, results: dict[Setting, Result]) -> None:
    """Fill one row of Table 2, whose four ways to learn thresholds share their mixtures."""
    rules = itertools.product(get_args(Threshold), get_args(Contrast))
    settings = [Setting(features, TABLE_2[features], *rule) for rule in rules]
    row = {setting: results.setdefault(setting, Result()) for setting in settings}
    rejector = MixtureRejector(features, TABLE_2[features], validation="split")
    try:
        candidates = rejector.candidates(*split.examples(rejector))
        for setting, result in row.items():
            rejector.set_params(**setting._asdict()).choose(candidates)
            found = {"dimension": rejector.dimensions_[0], "components": max(rejector.components_)}
            result.trials.append(replace(split.test(rejector), found=found))
    except InputError as error:
        for result in row.values():
            result.failures.append(str(error))
