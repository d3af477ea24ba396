import itertools

import numpy as np
import pytest

from oddwell.errors import InputError
from oddwell.rejection.bottleneck import ImportantFeatures, PrincipalComponents
from oddwell.rejection.gmm import MixtureRejector
from tests.support.clusters import clusters, fit, tiled

TRAINING, FRESH = clusters([60, 60, 60]), clusters([60, 60, 60, 60], seed=1)
KNOWN = FRESH.labels != "d"


@pytest.mark.parametrize(
    ("features", "covariance"),
    [("importance", "full"), ("pca", "spherical"), ("outputs", "diagonal")],
)
def test_every_way_to_learn_thresholds_keeps_the_known_and_rejects_the_new(features, covariance):
    model = MixtureRejector(features, covariance, components=1)
    candidates = model.candidates(TRAINING.X, TRAINING.labels, TRAINING.groups)
    for rule, contrast in itertools.product(["regression", "balance"], ["1-vs-all", "1-vs-1"]):
        model.set_params(threshold=rule, contrast=contrast).choose(candidates)
        calls = model.predict(FRESH.X)
        assert np.mean(calls[KNOWN] == FRESH.labels[KNOWN]) > 0.7
        assert np.mean(calls[~KNOWN] == "novel") > 0.9


def test_choosing_again_equals_fitting_afresh():
    shared = MixtureRejector("pca", components=2, validation="split")
    candidates = shared.candidates(TRAINING.X, TRAINING.labels, TRAINING.groups)
    shared.choose(candidates).set_params(threshold="balance").choose(candidates)
    afresh = fit(MixtureRejector(**shared.get_params()), TRAINING)
    np.testing.assert_array_equal(shared.decide(FRESH.X).novelty, afresh.decide(FRESH.X).novelty)


def test_decisions_follow_eq_3():
    model = fit(MixtureRejector(dimension=3, components=1), clusters([40] * 3, gap=2))
    X = clusters([100] * 3, seed=1, gap=1).X
    densities = np.mean([part.log_densities(X[:, None]) for part in model.models_], axis=0)
    expected, contested = [], 0
    for row in densities:
        accepting = [k for k in range(3) if row[k] >= model.thresholds_[k]]
        expected.append("abc"[max(accepting, key=row.__getitem__)] if accepting else "novel")
        contested += len(accepting) > 1
    assert model.predict(X).tolist() == expected
    assert contested and "novel" in expected


def test_the_head_may_name_what_the_mixtures_accept():
    examples, X = clusters([40] * 3, gap=2), clusters([100] * 3, seed=1, gap=1).X
    plain = fit(MixtureRejector("pca", components=1), examples).decide(X)
    model = fit(MixtureRejector("pca", components=1, naming="head"), examples)
    decisions = model.decide(X)
    np.testing.assert_array_equal(decisions.outcome, plain.outcome)
    np.testing.assert_array_equal(
        decisions.nearest, model.classes_[model.head_(X[:, None]).argmax(1)]
    )
    assert np.any(decisions.nearest != plain.nearest)


def surrounded():
    """A round class between the two lobes of another, which one Gaussian cannot describe."""
    centres = np.repeat([[-12, 0], [12, 0], [0, 0], [0, 0]], 40, axis=0)
    return centres + np.random.default_rng(0).normal(size=(160, 2)), np.repeat(["a", "b"], 80)


def test_the_search_finds_that_one_component_is_too_few():
    model = MixtureRejector("pca", "spherical", validation="split").fit(*surrounded())
    assert model.components_[0] == model.components_[1] > 1


def test_the_search_per_class_gives_each_its_own_count():
    options = {"search": "per-class", "threshold": "balance", "validation": "split"}
    lobed, round_ = MixtureRejector("pca", "spherical", **options).fit(*surrounded()).components_
    assert lobed > round_


def test_the_search_drops_dimensions_that_hold_only_noise():
    examples = clusters([60, 60], width=200, gap=3)
    model = fit(MixtureRejector(covariance="diagonal", components=1), examples)
    assert model.dimensions_[0] == model.dimensions_[1] <= 30


def test_a_ranking_puts_what_matters_first():
    targets = np.unique(TRAINING.labels, return_inverse=True)[1]
    assert set(ImportantFeatures.fit(TRAINING.X, targets, 3, 0).columns) == {0, 1, 2}
    components = PrincipalComponents.fit(TRAINING.X, 5, 0)(TRAINING.X[:, None])
    assert np.all(np.diff(components.var(axis=0)) < 0)
    np.testing.assert_allclose(np.corrcoef(components.T), np.eye(5), atol=1e-3)


def test_symmetrised_outputs_serve_twenty_phenotypes():
    examples, fresh = clusters([16] * 20, width=24), clusters([5] * 20, seed=1, width=24)
    model = MixtureRejector("symmetrised", "diagonal", components=2, validation="split")
    model.fit(tiled(examples.X), examples.labels, examples.groups)
    assert model.dimensions_ == [20] * 20
    assert np.mean(model.decide(tiled(fresh.X)).nearest == fresh.labels) > 0.9


def test_outputs_have_no_dimension_to_choose():
    with pytest.raises(InputError, match="one dimension a phenotype"):
        fit(MixtureRejector("outputs", dimension=2), TRAINING)
