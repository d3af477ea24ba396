import numpy as np
import pytest

from oddwell.evaluation.comparison import allowance, compare
from oddwell.evaluation.held_out import Examples
from oddwell.evaluation.new_phenotypes import naming_faults
from oddwell.rejection.chow import ChowRejector
from oddwell.rejection.drift import NO_DRIFT
from oddwell.rejection.methods import DEFAULT_METHOD, make_rejector
from tests.support.clusters import clusters, fit, joined, tiled

ACTIVE = clusters([60] * 3)


@pytest.fixture(params=[DEFAULT_METHOD, "chow"])
def against_active(request):
    def run(examples, false_reject=0.05):
        active, candidate = (make_rejector(request.param, rate) for rate in (0.05, false_reject))
        return compare(active, ACTIVE, candidate, examples, NO_DRIFT)

    return run


def test_the_same_labels_are_no_worse(against_active):
    comparison = against_active(ACTIVE)
    assert comparison.no_worse
    assert comparison.reason == (
        "No worse on 180 held-out images in known accuracy, false rejects and left-out rejection."
    )


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_more_right_labels_are_promoted(against_active, seed):
    comparison = against_active(joined(ACTIVE, clusters([20] * 3, seed)))
    assert comparison.no_worse, comparison.reason
    assert "240 held-out images" in comparison.reason


def test_a_new_phenotype_is_promoted(against_active):
    comparison = against_active(joined(ACTIVE, clusters([0, 0, 0, 30], seed=1)))
    assert comparison.no_worse, comparison.reason
    assert "180 held-out images" in comparison.reason  # those of the shared phenotypes


def named(name, examples):
    return Examples(examples.X, [name] * len(examples), examples.groups)


def test_a_new_phenotype_is_promoted_although_it_would_take_in_a_missing_neighbour():
    rejector = make_rejector(DEFAULT_METHOD, 0.05)
    active = clusters([60] * 3, width=64, gap=12)
    neighbour = named("d", clusters([30], seed=1, width=64, gap=12))
    neighbour.X[:] = neighbour.X * 1.5 - 6 * np.eye(64)[0] + 9 * np.eye(64)[3]
    candidate = joined(active, neighbour)
    is_a = candidate.labels == "a"
    assert np.mean(fit(rejector, candidate[~is_a]).predict(candidate.X[is_a]) == "d") > 0.3
    comparison = compare(rejector, active, rejector, candidate, NO_DRIFT)
    assert comparison.no_worse, comparison.reason
    assert comparison.reason.endswith("and left-out rejection.")


@pytest.mark.parametrize("counts", [[0, 0, 0, 8], [0, 0, 0, 12, 12], [1, 0, 0, 20]])
def test_few_labels_two_new_names_or_a_stray_are_promoted(against_active, counts):
    new = clusters(counts, seed=1)
    new.labels[new.labels == "a"] = "d"
    comparison = against_active(joined(ACTIVE, new))
    assert comparison.no_worse, comparison.reason


@pytest.mark.parametrize(
    ("counts", "reason"),
    [
        ([0, 0, 0, 10, 10], "'new' show two different looks"),
        ([0, 0, 0, 18, 6], "'new' show two different looks"),
        ([0, 10, 0, 10], "'new' look like another phenotype, most often 'b'"),
        ([0, 0, 12], "'new' look like another phenotype, most often 'c'"),
        ([4, 4, 4], "'new' look like another phenotype"),
    ],
)
def test_a_new_name_for_a_mixture_or_a_known_phenotype_waits(against_active, counts, reason):
    comparison = against_active(joined(ACTIVE, named("new", clusters(counts, seed=1))))
    assert not comparison.no_worse
    assert reason in comparison.reason


def test_a_mixture_is_found_in_tiles_too():
    examples = joined(ACTIVE, named("new", clusters([0, 0, 0, 10, 10], seed=1)))
    tiles = Examples(tiled(examples.X), examples.labels, examples.groups)
    [fault] = naming_faults(tiles, np.array(["new"]), NO_DRIFT)
    assert "two different looks" in fault


def test_wrong_new_labels_wait(against_active):
    new = clusters([20] * 3, seed=1)
    comparison = against_active(
        joined(ACTIVE, Examples(new.X, np.roll(new.labels, 20), new.groups))
    )
    assert not comparison.no_worse
    assert "look like another known phenotype" in comparison.reason


def test_swapped_labels_wait_although_they_are_consistent(against_active):
    assert not against_active(
        Examples(ACTIVE.X, np.roll(ACTIVE.labels, 60), ACTIVE.groups)
    ).no_worse


def test_false_rejects_may_rise_as_far_as_the_rate_that_was_promised():
    class Lucky(ChowRejector):
        def fit(self, *examples):
            super().fit(*examples).max_novelty_ += 8
            return self

    comparison = compare(Lucky(0.1), ACTIVE, ChowRejector(0.1), ACTIVE, NO_DRIFT)
    assert comparison.no_worse, comparison.reason
    stricter = compare(Lucky(0.01), ACTIVE, ChowRejector(0.1), ACTIVE, NO_DRIFT)
    assert "False rejects rose from" in stricter.reason


def test_a_flood_of_false_rejects_waits(against_active):
    comparison = against_active(ACTIVE, false_reject=0.4)
    assert not comparison.no_worse
    assert "False rejects rose from" in comparison.reason


@pytest.mark.parametrize(
    ("examples", "reason"),
    [
        (clusters([60] * 3, width=9), "different features"),
        (clusters([0, 0, 0, 30, 30]), "no phenotype in common"),
        (clusters([1, 1, 1]), "too few labels"),
    ],
)
def test_versions_that_cannot_be_compared_wait(against_active, examples, reason):
    comparison = against_active(examples)
    assert not comparison.no_worse
    assert reason in comparison.reason


def test_losses_that_share_a_group_are_weaker_evidence():
    losses = (np.arange(1000) < 50).astype(float)
    assert allowance(losses, np.arange(1000)) == 0.02
    assert allowance(losses, np.arange(1000) // 5) == pytest.approx(2 * np.sqrt(0.05 * 0.95 / 200))
    assert allowance(losses, np.arange(1000) // 50) == 0.05
