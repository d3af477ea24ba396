import json

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from oddwell.errors import InputError
from oddwell.imaging.quality import QualityLimits, measure_quality
from oddwell.simulation.fields import draw_blank, draw_field

SIZE = 320


def field(seed=0, phenotype="normal growth", size=SIZE, **options):
    return draw_field(phenotype, np.random.default_rng(seed), size=size, **options)


def spots(count, size=SIZE, radius=6, softness=1.0, contrast=600, seed=0):
    rng = np.random.default_rng(seed)
    plane = np.full((size, size), 2000, np.float32)
    for x, y in rng.integers(20, size - 20, (count, 2)).tolist():
        cv2.circle(plane, (x, y), radius, 2000 - contrast, cv2.FILLED)
    noise = 20 * rng.standard_normal(plane.shape, np.float32)
    return (cv2.GaussianBlur(plane, (0, 0), softness) + noise).astype(np.uint16)


def with_hot_pixels(plane):
    plane[17::90, 23::70] = 4095
    return plane


def fit(*images):
    return QualityLimits.fit([measure_quality(np.array(image, ndmin=3)) for image in images])


def fault(limits, *planes):
    (reason,) = limits.judge([measure_quality(np.array(planes))])
    return reason and reason.split(":")[0]


@pytest.fixture(scope="module")
def fields():
    return [field(seed) for seed in range(12)]


@pytest.fixture(scope="module")
def limits(fields):
    return QualityLimits.from_json(json.loads(json.dumps(fit(*fields).to_json())))


@pytest.mark.parametrize(
    ("plane", "reason"),
    [
        (np.zeros((SIZE, SIZE), np.uint16), "blank"),
        (draw_blank(np.random.default_rng(0), size=SIZE), "blank"),
        (with_hot_pixels(draw_blank(np.random.default_rng(0), size=SIZE)), "blank"),
        (np.random.default_rng(0).integers(0, 2, (SIZE, SIZE), np.uint8), "blank"),
        (np.full((SIZE, SIZE), 4095, np.uint16), "saturated"),
        (np.minimum(2 * field(), 4095), "saturated"),
        (field(defocus=9), "blurred"),
        (with_hot_pixels(field(defocus=9)), "blurred"),
        (cv2.GaussianBlur(field(), (0, 0), 6), "blurred"),
        (field(phenotype="no germination"), None),
        (field(phenotype="beaded hyphae"), None),
        (field(defocus=2), None),
        (spots(1), None),
        (spots(1, contrast=150), None),
        (spots(8, radius=30, softness=1.5), None),
    ],
)
def test_failed_frames_are_named_and_sparse_or_smooth_ones_are_results(limits, plane, reason):
    assert fault(limits, plane) == reason


def test_one_small_spore_is_found_anywhere_in_a_large_frame():
    limits = fit(*[spots(300, 2160, radius=4)] * 5)
    assert [fault(limits, spots(1, 2160, radius=4, seed=seed)) for seed in range(4)] == [None] * 4


def test_bit_depth_and_offset_change_no_measure():
    plane = (field() // 16).astype(np.uint8)
    expected = measure_quality(plane[None])
    for copy in (plane * np.uint16(257), plane + np.uint16(32768), plane / np.float32(255)):
        assert measure_quality(copy[None]) == pytest.approx(expected, rel=0.05)


def test_a_few_failed_frames_in_training_do_not_widen_the_limits(fields, limits):
    failed = [field(defocus=9), np.zeros((SIZE, SIZE)), np.minimum(2 * field(), 4095)]
    tainted = fit(*fields, *failed)
    assert [fault(tainted, plane) for plane in failed] == ["blurred", "blank", "saturated"]
    assert tainted.sharpness == pytest.approx(limits.sharpness, rel=0.15)


def test_an_empty_or_soft_phenotype_of_the_assay_is_usable(fields):
    planes = [*fields, *(field(seed, defocus=9) for seed in range(3)), *[spots(0)] * 3]
    labels = ["grown"] * 12 + ["soft"] * 3 + ["empty"] * 3
    measures = [measure_quality(plane[None]) for plane in planes]
    assert QualityLimits.fit(measures, labels).judge(measures) == [None] * 18


def test_an_assay_too_noisy_to_show_focus_calls_nothing_blurred():
    planes = [spots(20, softness=1.5, contrast=90, seed=seed) for seed in range(30)]
    limits = fit(*planes[:10])
    assert {fault(limits, plane) for plane in planes} == {None}


def test_one_empty_or_soft_channel_is_a_result_but_one_saturated_channel_is_not(fields):
    limits = fit(*([plane, plane] for plane in fields))
    assert fault(limits, field(), spots(0)) is None
    assert fault(limits, field(), field(defocus=9)) is None
    assert fault(limits, spots(0), field(defocus=9)) == "blurred"
    assert fault(limits, field(), np.minimum(2 * field(), 4095)) == "saturated"
    with pytest.raises(InputError, match="the assay has 2"):
        fault(limits, field())


def test_with_too_few_images_only_a_constant_frame_is_unusable(fields):
    limits = fit(*fields[:2])
    assert fault(limits, field(defocus=9)) is None
    assert fault(limits, np.zeros((SIZE, SIZE))) == "blank"


@given(arrays(np.uint16, st.tuples(st.integers(1, 3), st.integers(1, 70), st.integers(1, 70))))
def test_any_frame_has_finite_measures(pixels):
    measures = measure_quality(pixels)
    assert measures.shape == (4 * len(pixels),)
    assert np.isfinite(measures).all()


@pytest.mark.parametrize("name", ["bbbc021", "defungi", "blood"])
def test_real_images_are_usable_though_their_class_is_new(real_data, name):
    table = pd.read_csv(real_data / name / "labels.csv").groupby("label").head(15)
    images = [cv2.imread(str(real_data / name / file)) for file in table["file"]]
    measures = np.array([measure_quality(np.moveaxis(image, 2, 0)) for image in images])
    labels = table["label"].to_numpy()
    for own in (labels == label for label in set(labels)):
        assert not any(QualityLimits.fit(measures[~own], labels[~own]).judge(measures[own]))
