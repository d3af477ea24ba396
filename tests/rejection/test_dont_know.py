"""Run with -s to print the figures that docs/accuracy.md gives for the plane."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from oddwell.rejection.dont_know import DontKnowRejector, Perceptron
from oddwell.rejection.support import Support
from tests.support.clusters import clusters, fit

TARGETS = np.repeat(range(3), 100)
GRID = np.stack(np.meshgrid(*[np.linspace(-15, 15, 61)] * 2), axis=-1).reshape(-1, 2)


def three_blobs(seed):
    centres = np.array([[0, 4], [-4, -2], [4, -2]])
    return np.random.default_rng(seed).normal(centres[TARGETS], 0.6)


def on_the_plane(outside_points, penalty):
    """Shares, over five sets: new points named rightly; far points declined; far points named."""
    figures = []
    for seed in range(5):
        X = three_blobs(seed)
        network = Perceptron.train(X, TARGETS, outside_points, penalty, seed)
        far = softmax(network.logits(GRID[KDTree(X).query(GRID)[0] > 2]), axis=1)
        named = network.logits(three_blobs(99 + seed)).argmax(axis=1) == TARGETS
        figures.append(
            [named.mean(), np.mean(far.argmax(1) == 3), np.mean(far[:, :3].max(1) > 0.9)]
        )
    shares = np.mean(figures, axis=0)
    print(f"{outside_points} outside points, penalty {penalty}: {(100 * shares).round(1)}")
    return dict(zip(["right", "declined", "confident"], shares, strict=True))


def test_it_declines_far_from_the_data_where_a_plain_perceptron_is_confident():
    plain, ours = on_the_plane(0, 0), on_the_plane(2000, 0.2)
    assert plain["declined"] == 0 and plain["confident"] > 0.8
    assert ours["declined"] > 0.999 and ours["confident"] == 0
    assert ours["right"] > 0.98


def test_with_few_outside_points_the_penalty_prevents_confident_calls_between_them():
    assert on_the_plane(50, 0.2)["confident"] < on_the_plane(50, 0)["confident"] / 3


def test_without_the_penalty_the_boundary_cuts_into_the_classes():
    assert on_the_plane(2000, 0)["right"] < 0.97


def test_the_gap_between_classes_and_the_far_distance_are_both_declined():
    model = DontKnowRejector().fit(three_blobs(0), np.array(list("abc"))[TARGETS])
    assert model.predict([[0, 4], [-4, -2], [4, -2]]).tolist() == ["a", "b", "c"]
    assert set(model.predict([[0, 0], *(1000 * GRID[GRID.any(axis=1)])])) == {"novel"}


def test_wide_features_reject_what_is_new_along_an_axis_that_no_class_uses():
    fresh = clusters([80] * 4, seed=1, width=40, gap=10)
    calls = fit(DontKnowRejector(), clusters([80] * 3, width=40, gap=10)).predict(fresh.X)
    assert np.mean(calls[:240] == fresh.labels[:240]) > 0.9
    assert np.mean(calls[240:] == "novel") > 0.95


def test_overlapping_classes_do_not_flood_the_review():
    model = fit(DontKnowRejector(0.1), clusters([100] * 4, gap=1))
    assert 0.04 < np.mean(model.predict(clusters([200] * 4, seed=1, gap=1).X) == "novel") < 0.15


def test_the_support_holds_most_new_points_and_no_generated_one():
    random = np.random.default_rng(0)
    support = Support.estimate(three_blobs(0), random)
    outside = support.outside(500, random)
    gaps = np.linalg.norm(outside[:, None] - support.points, axis=2).min(axis=1)
    assert len(outside) == 500
    assert gaps.min() >= support.radius
    assert np.mean(gaps < 3 * support.radius) >= 0.5
    assert support.contains(three_blobs(1)).mean() > 0.9
