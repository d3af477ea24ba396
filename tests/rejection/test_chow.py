import numpy as np
import pytest
from scipy.spatial.distance import cdist

from oddwell.rejection.arrays import rate_threshold
from oddwell.rejection.chow import ChowRejector, novelty_and_doubt
from oddwell.rejection.gaussians import SharedGaussians
from tests.support.clusters import clusters, fit


def test_distances_are_those_of_the_pooled_covariance():
    random, targets = np.random.default_rng(0), np.repeat([0, 1], [30, 70])
    X = (random.normal(size=(100, 4)) + targets[:, None]) @ random.normal(size=(4, 4))
    means = np.array([X[targets == k].mean(axis=0) for k in (0, 1)])
    pooled = np.cov((X - means[targets]).T, bias=True)
    expected = cdist(X, means, "mahalanobis", VI=np.linalg.inv(pooled)) ** 2
    np.testing.assert_allclose(SharedGaussians.fit(X, targets, 3, 0).squared_distances(X), expected)


def test_novelty_and_doubt_follow_their_definitions():
    novelty, doubt = novelty_and_doubt(np.log([[0.03, 0.01], [0.2, 0.2]]))
    np.testing.assert_allclose(novelty, -np.log([0.04, 0.4]))
    np.testing.assert_allclose(doubt, [0.25, 0.5])


def test_between_is_ambiguous_and_far_is_novel_however_sure_the_posterior():
    model = fit(ChowRejector(0.2, reject_cost=0.2), clusters([200, 200], width=2, gap=2.5))
    calls = model.predict([[2.5, 0], [1.25, 1.25], [0, 2.5], [30, 0]])
    assert calls.tolist() == ["a", "ambiguous", "b", "novel"]


@pytest.mark.parametrize("rate", [0.03, 0.15])
def test_false_rejects_come_near_the_rate(rate):
    model = fit(ChowRejector(rate), clusters([400] * 3, gap=4))
    rejected = model.decide(clusters([1000] * 3, seed=1, gap=4).X).outcome != "known"
    assert rejected.mean() == pytest.approx(rate, abs=3 * np.sqrt(rate * (1 - rate) / 1200))


def test_promises_that_cannot_be_kept_are_reported():
    costly = fit(ChowRejector(reject_cost=0.01), clusters([50, 50], gap=1))
    assert "more than the false-reject share" in costly.cautions_[0]
    few = fit(ChowRejector(0.01), clusters([10, 10]))
    assert few.cautions_ == ["A false-reject share of 0.01 needs 99 held-out images, not 20."]


def test_a_new_score_passes_the_rate_threshold_at_that_rate():
    draws = np.random.default_rng(0).random((3000, 40))
    passed = [row[0] > rate_threshold(row[1:], 0.1) for row in draws]
    assert np.mean(passed) == pytest.approx(0.1, abs=0.015)
