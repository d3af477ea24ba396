import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from oddwell.rejection.thresholds import PENALTY, by_balance, by_regression, class_threshold

seeds, sizes = st.integers(0, 10**6), st.integers(1, 30)


@given(seeds, sizes, sizes, st.sampled_from([0.1, 1, 50]))
def test_regression_agrees_with_scikit_learn(seed, own_count, other_count, scale):
    random = np.random.default_rng(seed)
    own, others = scale * random.normal(4, 1, own_count), scale * random.normal(0, 1, other_count)
    scores, tags = np.append(own, others), np.repeat([1, 0], [own_count, other_count])
    twin = LogisticRegression(
        C=1 / (PENALTY * len(tags)), class_weight="balanced", solver="newton-cholesky", tol=1e-12
    ).fit(scores[:, None], tags)
    crossing = -twin.intercept_[0] / twin.coef_[0, 0]
    assert by_regression(own, others) == pytest.approx(crossing, abs=1e-3 * scale)


def test_a_sigmoid_that_falls_keeps_half_of_the_class():
    assert by_regression(np.array([0.1, 0.2, 0.3]), np.array([0.8, 0.9])) == 0.2


@given(seeds, sizes, sizes)
def test_the_balance_is_the_middle_of_the_interval_that_minimises_eq_5(seed, own_count, others):
    scores = np.random.default_rng(seed).permutation(100)[: own_count + others].astype(float)
    own, others = scores[:own_count], scores[own_count:]
    tried = np.arange(-1, 101) + 0.5
    imbalance = np.array([abs(np.sum(own < t) - np.sum(others >= t)) for t in tried])
    best = tried[imbalance == imbalance.min()]
    assert by_balance(own, others) == (best.min() + best.max()) / 2


@pytest.mark.parametrize("rule", [by_regression, by_balance])
def test_candidates_solved_together_get_what_each_gets_alone(rule):
    own, others = np.random.default_rng(0).normal(size=(2, 5, 20))
    own += np.arange(1, 6)[:, None]
    alone = [rule(*pair) for pair in zip(own, others, strict=True)]
    np.testing.assert_allclose(rule(own, others), alone, rtol=1e-6)


def three_gaussians(centres):
    targets = np.repeat(range(3), 500)
    x = np.random.default_rng(0).normal(np.array(centres)[targets])
    return [norm(centre).logpdf(x) for centre in centres], targets


@pytest.mark.parametrize("rule", [by_regression, by_balance])
@pytest.mark.parametrize("membership", ["tempered", "density", "log"])
def test_figure_1_a_class_with_a_close_neighbour_demands_more(rule, membership):
    densities, targets = three_gaussians([0, 2.5, 9])
    left, middle, lonely = (
        class_threshold(densities[own], targets, own, rule, membership, True) for own in range(3)
    )
    assert left == pytest.approx(middle, abs=0.15)
    assert lonely < left - 0.15


def test_one_against_one_heeds_the_nearest_class_alone():
    densities, targets = three_gaussians([0, 2.5, 9])
    near = targets < 2
    pair = class_threshold(densities[0][near], targets[near], 0, by_regression, "tempered", False)
    assert class_threshold(densities[0], targets, 0, by_regression, "tempered", True) == pair
    assert class_threshold(densities[0], targets, 0, by_regression, "tempered", False) < pair


def test_figure_2_an_outlier_drags_the_regression_but_not_the_balance():
    own, others = np.linspace(0.6, 1, 12), np.linspace(0, 0.4, 12)
    with_outlier = [np.append(own, position) for position in (0.02, 0.15, 0.3)]
    dragged = [by_regression(scores, others) for scores in with_outlier]
    assert np.all(np.diff(dragged) > 0.003)
    assert len({by_balance(scores, others) for scores in with_outlier}) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rule", [by_regression, by_balance])
@pytest.mark.parametrize("membership", ["tempered", "density", "log"])
def test_densities_too_large_for_a_float_do_no_harm(rule, membership):
    densities, targets = three_gaussians([0, 3, 90])
    plain = class_threshold(densities[0], targets, 0, rule, membership, False)
    huge = class_threshold(densities[0] + 5000, targets, 0, rule, membership, False)
    assert huge - 5000 == pytest.approx(plain, abs=1e-6)
