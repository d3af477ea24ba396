import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddwell.evaluation.metrics import auroc, average, confusion, known_at_rejection

novelties = st.lists(st.integers(0, 6), min_size=1, max_size=10).map(np.array)


@given(novelties, novelties)
def test_auroc_is_the_share_of_pairs_in_the_right_order(known, unknown):
    pairs = [(u > k) + (u == k) / 2 for k in known for u in unknown]
    assert auroc(known, unknown) == pytest.approx(np.mean(pairs))


@given(novelties, novelties)
def test_the_curve_is_the_best_that_any_cut_achieves(known, unknown):
    right, rejections = np.arange(len(known)) % 3 > 0, np.arange(11) / 10
    cuts = [(np.mean(unknown >= cut), np.mean(right & (known < cut))) for cut in range(8)]
    expected = [max(kept for rejected, kept in cuts if rejected >= share) for share in rejections]
    assert known_at_rejection(known, right, unknown, rejections) == pytest.approx(expected)


def test_confusion_counts_the_calls_of_each_label():
    counts = confusion(np.array(["a", "a", "b"]), np.array(["a", "novel", "a"]))
    assert counts == {"a": {"a": 1, "novel": 1}, "b": {"a": 1}}


def test_nothing_measured_has_no_average():
    assert (average([]), average([True, False])) == (None, 0.5)
