import numpy as np
import pytest

from oddwell.errors import ImageError
from oddwell.features.augmentation import Original, add_noise, defocus, drift_shifts
from oddwell.rejection.drift import Drift
from oddwell.rejection.prototype import PrototypeRejector


def features(extractor, pixels):
    return extractor.extract([extractor.prepare(pixels)])[0]


def test_a_full_frame_gives_sixteen_small_tile_vectors(extractor_for, spots):
    found = features(extractor_for(1, 2160), spots(side=2160))
    assert (found.vector.shape, found.vector.dtype) == ((1488,), np.float32)
    assert (found.tiles.shape, found.tiles.dtype) == ((16, 304), np.float16)


@pytest.mark.parametrize(
    "record",
    [
        lambda x: x.astype(np.uint16) * 257,
        lambda x: x.astype(np.uint16) * 16 + 32768,
        lambda x: x.astype(np.float32) / 255,
        lambda x: x * np.array([0.5, 1, 3])[:, None, None],
    ],
    ids=["16 bits", "offset", "floats", "exposure of each channel"],
)
def test_the_recording_does_not_change_the_features(extractor_for, spots, record):
    extractor, pixels = extractor_for(3), spots(3)
    plain, other = features(extractor, pixels), features(extractor, record(pixels))
    np.testing.assert_allclose(other.vector, plain.vector, atol=2e-3)


@pytest.mark.parametrize("channels", [2, 3, 5])
def test_every_channel_counts(extractor_for, spots, channels):
    extractor, pixels = extractor_for(channels), spots(channels)
    plain = features(extractor, pixels).vector
    for channel in range(channels):
        changed = pixels.copy()
        changed[channel] = 0
        assert 0.1 < np.abs(features(extractor, changed).vector - plain).max() < 100


def test_a_batch_keeps_its_images_apart(extractor_for, spots):
    extractor, images = extractor_for(5), [spots(5, seed=seed) for seed in range(2)]
    together = extractor.extract([extractor.prepare(pixels) for pixels in images])
    np.testing.assert_array_equal(together[1].tiles, features(extractor, images[1]).tiles)
    assert extractor.extract([]) == []


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (np.zeros((3, 256, 256)), "3 channels"),
        (np.zeros((1, 20, 30)), "30 × 20 px"),
        (np.full((1, 256, 256), np.nan), "NaN"),
    ],
)
def test_an_image_that_does_not_fit_is_refused(extractor_for, pixels, cause):
    with pytest.raises(ImageError, match=cause):
        extractor_for().prepare(pixels)


def test_drift_shifts_let_defocus_pass_but_not_a_new_phenotype(extractor_for, spots):
    extractor = extractor_for(1, 100)

    def vectors(images):
        return [features(extractor, pixels).vector for pixels in images]

    training = [spots(1, 100, 3 + seed // 30, seed) for seed in range(60)]
    X, y = vectors(training), ["small"] * 30 + ["large"] * 30
    blurred = vectors(defocus(spots(1, 100, 4, seed), 0.45) for seed in range(100, 140))
    new = vectors(spots(1, 100, 9, seed) for seed in range(140, 150))
    shifts = drift_shifts(extractor, map(Original, training[6:54], X[6:54]))
    naive = PrototypeRejector().fit(X, y)
    model = PrototypeRejector().fit(X, y, drift=Drift.of(shifts, X[6:54]))
    assert np.mean(naive.predict(blurred) == "large") < 0.5
    assert np.mean(model.predict(blurred) == "large") >= 0.8
    assert set(model.predict(new)) == {"novel"}


def test_images_of_several_sizes_share_a_batch(extractor_for, spots):
    extractor = extractor_for()
    images = [spots(), np.tile(spots(), 2), spots()[:, :100]]
    together = extractor.extract([extractor.prepare(pixels) for pixels in images])
    for found, pixels in zip(together, images, strict=True):
        assert found.tiles.shape == (4, 304)
        np.testing.assert_array_equal(found.vector, features(extractor, pixels).vector)


def test_drift_is_measured_at_the_assays_scale_on_any_number_of_threads(extractor_for, spots):
    extractor, pixels = extractor_for(1, 100), spots(1, 100)
    finer = pixels.repeat(3, 1).repeat(3, 2)
    vector = features(extractor, pixels).vector
    np.testing.assert_array_equal(
        drift_shifts(extractor, [Original(finer, vector)] * 3, threads=3),
        drift_shifts(extractor, [Original(pixels, vector)] * 3),
    )


def test_noise_reaches_every_part_of_a_frame_larger_than_its_patch():
    pixels = np.random.default_rng(0).normal(0, 10, (2, 1100, 2100)).astype(np.float32)
    added = add_noise(pixels, 0.5, np.random.default_rng(1)) - pixels
    np.testing.assert_allclose(added.reshape(2, 11, 100, 21, 100).std(axis=(2, 4)), 5, rtol=0.05)
