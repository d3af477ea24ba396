import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from oddwell.rejection.mixtures import Mixture, symmetrised


def softmax_outputs(classes, count=200):
    return np.random.default_rng(0).dirichlet([30] + [1 / 2] * (classes - 1), count)


def mirrored_as_in_the_paper(outputs):
    samples = [list(sample) for sample in outputs]
    for i in range(outputs.shape[1]):
        samples += [[*s[:i], 2 - s[i] if s[i] >= 0.5 else -s[i], *s[i + 1 :]] for s in samples]
    return np.array(samples)


@pytest.mark.parametrize("covariance", ["spherical", "diagonal", "full"])
def test_one_component_is_the_gaussian_of_the_samples(covariance):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 4)) @ random.normal(size=(4, 4))
    spread = np.cov(X.T, bias=True)
    spread = {
        "spherical": np.trace(spread) / 4 * np.eye(4),
        "diagonal": np.diag(np.diag(spread)),
        "full": spread,
    }[covariance]
    expected = multivariate_normal(X.mean(axis=0), spread + 0.1 * np.eye(4)).logpdf(X)
    np.testing.assert_allclose(Mixture.fit(X, 1, covariance, 0.1, 0).log_density(X), expected)


def test_two_components_find_two_modes():
    X = np.random.default_rng(0).normal(size=(90, 2)) + np.repeat([[0, 0], [20, 0]], [30, 60], 0)
    twin = GaussianMixture(2, reg_covar=0.1, random_state=0).fit(X)
    found = Mixture.fit(X, 2, "full", 0.1, 0).log_density(X)
    np.testing.assert_allclose(found, twin.score_samples(X), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_few_classes_are_mirrored_exactly_as_in_the_paper(classes):
    outputs = np.random.default_rng(0).dirichlet([1] * classes, 20)
    ours, theirs = symmetrised(outputs, 0), mirrored_as_in_the_paper(outputs)
    assert sorted(ours.round(9).tolist()) == sorted(theirs.round(9).tolist())


@pytest.mark.parametrize("classes", [5, 7, 8])
def test_more_classes_keep_the_mean_and_covariance_of_all_the_mirrors(classes):
    outputs = np.random.default_rng(0).dirichlet([0.3] * classes, 20)
    ours, theirs = symmetrised(outputs, 0), mirrored_as_in_the_paper(outputs)
    np.testing.assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(np.cov(ours.T, bias=True), np.cov(theirs.T, bias=True), atol=1e-12)


def test_twenty_classes_need_32_mirrors_rather_than_a_million():
    assert symmetrised(softmax_outputs(20), 0).shape == (32 * 200, 20)


def test_figure_4_a_gaussian_fits_the_outputs_better_once_they_are_mirrored():
    wrong = np.abs(np.random.default_rng(0).normal(0, 0.1, 3000))
    outputs = np.column_stack([1 - wrong, wrong])
    heights, edges = np.histogram(wrong, 10, (0, 0.3), density=True)

    def misfit(samples):
        gaussian = Mixture.fit(samples, 1, "diagonal", 1e-9, 0)
        curve = multivariate_normal(gaussian.means[0, 1], gaussian.whiteners[0, 1] ** -2)
        fitted = curve.pdf(edges[:-1] + 0.015)
        return np.abs(fitted / fitted.sum() - heights / heights.sum()).sum()

    assert misfit(symmetrised(outputs, 0)) < misfit(outputs) / 3
