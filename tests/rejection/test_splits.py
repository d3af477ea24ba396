import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oddwell.rejection.splits import NEVER_HELD_OUT, deal, folds, validation_split

images = st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("uvwxyz")), min_size=1)


@given(images, st.integers(0, 99))
def test_holding_out_a_fold_leaves_every_phenotype_to_learn_from(pairs, seed):
    labels, groups = np.array(pairs).T
    parts = folds(labels, groups, seed)
    assert all(set(labels[~part]) == set(labels) for part in parts)
    assert np.all(np.sum(parts, axis=0) == [np.sum(labels == label) > 1 for label in labels])


@given(images, st.integers(0, 99))
def test_a_group_stays_together_unless_it_is_a_phenotype_s_only_one(pairs, seed):
    labels, groups = np.array(pairs).T
    parts = deal(labels, groups, [5, 3, 2], seed)
    for label, group in pairs:
        own = labels == label
        assert len(set(groups[own])) == 1 or len(set(parts[own & (groups == group)])) == 1


def test_a_plate_that_holds_every_phenotype_stays_whole():
    labels, plates = np.tile(list("abc"), 12), np.arange(36) // 6
    assert np.all(np.ptp(deal(labels, plates, [1, 1, 1]).reshape(6, 6), axis=1) == 0)


@given(st.integers(0, 99))
def test_a_phenotype_that_shares_all_its_plates_is_still_validated(seed):
    labels, plates = np.array(list("aabbcc")), np.array([1, 2, 3, 4, 1, 3])
    assert sorted(labels[validation_split(labels, plates, seed)]) == ["a", "b", "c"]


def test_every_phenotype_gets_its_shares():
    labels, groups = np.repeat(["a", "b"], [160, 80]), np.arange(240) // 2
    parts = deal(labels, groups, [50, 30, 20])
    assert np.bincount(parts[labels == "a"]).tolist() == [80, 48, 32]
    assert np.bincount(parts[labels == "b"]).tolist() == [40, 24, 16]
    assert validation_split(labels, groups, 0).sum() == 90


def test_the_seed_decides_the_split():
    labels, groups = np.repeat("a", 40), np.arange(40)
    first, again, other = (deal(labels, groups, [1, 1], seed).tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_one_group_is_split_by_image_and_one_image_is_never_held_out():
    parts = deal(np.array(list("aaaab")), np.array(list("xxxxy")), [1, 1])
    assert sorted(parts[:4]) == [0, 0, 1, 1]
    assert parts[4] == NEVER_HELD_OUT
