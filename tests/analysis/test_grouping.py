import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from oddwell.analysis import grouping
from oddwell.analysis.grouping import NO_GROUP, Space, Support, find_groups, reproducibility

NONE_KNOWN = (np.empty((0, 0), np.float32), np.empty(0))


def looks(sizes, width=64, noise=0.5, seed=0):
    random = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    vectors = random.normal(size=(len(sizes), width))[truth]
    return (vectors + noise * random.normal(size=vectors.shape)).astype(np.float32), truth


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def grouped(points, **options):
    return find_groups(points, points[:0], np.ones(len(points), bool), **options)


@given(st.integers(0, 10_000))
def test_groups_are_those_of_average_linkage(seed):
    points = unit(looks([12, 9, 6], width=24, noise=0.4, seed=seed)[0])
    tree = linkage(points, "average", "cosine")
    if np.abs(tree[:, 2] - (1 - grouping.ALIKE)).min() > 0.01:
        expected = fcluster(tree, 1 - grouping.ALIKE, "distance")
        assert adjusted_rand_score(expected, grouped(points).member_of) == 1


def test_variation_within_known_phenotypes_does_not_split_a_new_one():
    vectors, truth = looks([60, 60, 60, 30, 30])
    random = np.random.default_rng(1)
    vectors += 3 * random.choice([-1, 1], (len(truth), 1)) * random.normal(size=64)  # two batches
    queue = truth >= 3
    space = Space.fit(vectors[queue], vectors[~queue], truth[~queue])
    assert adjusted_rand_score(truth[queue], grouped(space.points(vectors[queue])).member_of) == 1


def test_one_new_phenotype_that_fills_the_queue_is_one_group():
    vectors, truth = looks([20, 20, 600])
    queue = truth == 2
    space = Space.fit(vectors[queue], vectors[~queue], truth[~queue])
    assert set(grouped(space.points(vectors[queue])).member_of) == {0}


def test_looks_are_found_with_no_known_phenotype():
    vectors, truth = looks([300, 40, 30, 10])
    space = Space.from_bytes(Space.fit(vectors, *NONE_KNOWN).to_bytes())
    member_of = grouped(space.points(vectors), by_gaps=True).member_of
    placed = member_of != NO_GROUP
    assert placed.mean() > 0.8
    assert adjusted_rand_score(truth[placed], member_of[placed]) > 0.9


def test_a_look_too_rare_for_the_sample_is_still_found():
    vectors, truth = looks([30_000, 20_000, 6])
    member_of = grouped(unit(vectors)).member_of
    assert adjusted_rand_score(truth, member_of) == 1
    assert NO_GROUP not in member_of


def test_later_images_join_earlier_groups_or_found_their_own():
    vectors, truth = looks([20, 20, 20])
    points = unit(vectors)
    earlier = grouped(points[:30])
    later = find_groups(points[30:], earlier.centres, np.ones(30, bool))
    assert np.array_equal([*earlier.member_of, *later.member_of], truth)


def test_labelled_images_found_no_group():
    vectors, truth = looks([10, 10])
    found = find_groups(unit(vectors), vectors[:0], truth == 0)
    assert found.member_of.tolist() == [0] * 10 + [NO_GROUP] * 10


@pytest.mark.parametrize("images", [1, 2, 500])
@pytest.mark.parametrize("known", [0, 1, 10])
def test_few_or_equal_vectors_are_no_trouble(images, known):
    queue = np.ones((images, 16), np.float32)
    space = Space.fit(queue, np.zeros((known, 16), np.float32), np.zeros(known))
    points = space.points(queue)
    assert np.isfinite(points @ space.plane).all()
    assert len(set(grouped(points, by_gaps=not known).member_of)) == 1


def test_a_look_that_repeats_outranks_a_larger_one_that_does_not():
    series = [Support("a", False, images=8, wells=4, doses=2, plates=2)]
    two_series = [*series, series[0]._replace(compound="b")]
    one_well = [Support("a", False, images=9, wells=1, doses=1, plates=1)]
    scattered = [Support(str(name), False, 1, 1, 1, 1) for name in range(200)]
    solvent = [Support("DMSO", True, images=60, wells=30, doses=0, plates=9)]
    scores = [reproducibility(group) for group in (two_series, series, one_well, scattered)]
    assert scores == sorted(set(scores), reverse=True)
    assert reproducibility(solvent) == 0


def test_the_grouping_job_needs_no_slow_import():
    script = "import sys, oddwell.review.grouping; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "scipy", "sklearn", "tensorflow"} & set(loaded)
