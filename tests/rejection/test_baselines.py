import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from oddwell.errors import InputError
from oddwell.rejection import training
from oddwell.rejection.baselines import (
    AbsoluteRejector,
    CostRejector,
    ForcedChoice,
    RelativeRejector,
    best_threshold,
)
from oddwell.rejection.head import Head
from tests.support.clusters import clusters, fit


def test_an_image_s_outputs_are_the_normalised_medians_of_its_tiles():
    random = np.random.default_rng(0)
    head = Head(random.normal(size=(5, 3)), random.normal(size=3))
    tiles = random.normal(size=(1500, 3, 5))  # more than one batch
    for image, outputs in zip(tiles[::100], head(tiles)[::100], strict=True):
        medians = np.median([softmax(tile @ head.kernel + head.bias) for tile in image], axis=0)
        np.testing.assert_allclose(outputs, medians / medians.sum())


def test_heads_of_any_shape_share_one_graph():
    for counts, width in (([8, 8], 4), ([5, 6, 7], 9)):
        fit(ForcedChoice(), clusters(counts, width=width))
    assert training._graph(training._softmax_loss, layers=1).experimental_get_tracing_count() == 1


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from([-1, 3])), max_size=12))
def test_no_threshold_gains_more_than_the_chosen_one(pairs):
    scores, gains = np.array(pairs, float).reshape(-1, 2).T
    best = max(gains[scores < threshold].sum() for threshold in range(11))
    assert gains[scores / 10 < best_threshold(scores / 10, gains)].sum() == best


def test_dearer_errors_buy_more_rejections_and_fewer_errors():
    examples, fresh = clusters([100] * 3, gap=2), clusters([200] * 3, seed=1, gap=2)
    rejected, wrong = [], []
    for rejector in (ForcedChoice(), CostRejector(normalised_cost=3), CostRejector()):
        decisions = fit(rejector, examples).decide(fresh.X)
        rejected.append(np.mean(decisions.outcome != "known"))
        wrong.append(np.mean((decisions.outcome == "known") & (decisions.nearest != fresh.labels)))
    assert 0 == rejected[0] < rejected[1] < rejected[2]
    assert wrong[0] > wrong[1] > wrong[2]


@pytest.mark.parametrize("kind", [AbsoluteRejector, RelativeRejector])
def test_leaving_out_each_class_teaches_the_rejection_of_a_new_one(kind):
    fresh = clusters([40] * 5, seed=1)
    calls = fit(kind(), clusters([40] * 4)).predict(fresh.X)
    assert np.mean(calls == np.where(fresh.labels == "e", "novel", fresh.labels)) > 0.93


def test_leaving_out_a_class_needs_three():
    with pytest.raises(InputError, match="at least 3 phenotypes, and there are 2"):
        fit(AbsoluteRejector(), clusters([10, 10]))
