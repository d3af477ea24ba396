"""Counts and coverage, on drawn fields whose truth is known."""

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile

from oddwell.imaging.objects import measure_objects
from oddwell.imaging.reading import read_image
from oddwell.imaging.source import ImageSource
from oddwell.simulation.fields import draw_blank, draw_field

SIZE = 512
Y, X = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]


def discs(across, radius):
    """A shape of 0 and 1 with across² discs, each a little off its place in a grid."""
    rng = np.random.default_rng(0)
    shape = np.zeros((SIZE, SIZE), np.float32)
    for place in np.ndindex(across, across):
        centre = (np.add(place, 0.5) + rng.uniform(-0.1, 0.1, 2)) * SIZE / across
        cv2.circle(shape, centre.astype(int).tolist(), radius, 1, cv2.FILLED)
    return shape


def photograph(shape, *, bright=False, blur=1.0, noise=15.0, well=1.0):
    """Raw pixels (1, SIZE, SIZE) of a shape under an uneven lamp."""
    scene = 300 + 1500 * shape if bright else 2000 - 1000 * shape
    light = cv2.GaussianBlur(scene * well, (0, 0), blur) * (1 - 0.15 * (X**2 + Y**2) + 0.05 * X)
    return np.random.default_rng(1).normal(200 + light, noise).astype(np.uint16)[np.newaxis]


@pytest.mark.parametrize("bright", [False, True])
@pytest.mark.parametrize(("across", "radius"), [(1, 12), (1, 70), (3, 45), (6, 14), (10, 11)])
def test_discs_are_counted_and_measured(across, radius, bright):
    shape = discs(across, radius)
    count, coverage = measure_objects(photograph(shape, bright=bright))
    assert count == across**2
    assert coverage == pytest.approx(shape.mean(), rel=0.3)


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [("uint8", 0.1, 0), ("int16", 1, -3000), ("float32", 1e-6, 0), ("int64", 1000, 0)],
)
def test_type_and_exposure_do_not_matter(dtype, gain, offset):
    pixels = photograph(discs(6, 14))
    count, coverage = measure_objects((pixels.astype(float) * gain + offset).astype(dtype))
    assert count == 36
    assert coverage == pytest.approx(measure_objects(pixels).coverage, rel=0.03)


@pytest.mark.parametrize("change", [{"blur": 3}, {"noise": 150}])
def test_blur_and_noise_change_little(change):
    shape = discs(6, 14)
    count, coverage = measure_objects(photograph(shape, **change))
    assert count == 36
    assert coverage == pytest.approx(measure_objects(photograph(shape)).coverage, rel=0.12)


def test_empty_fields_hold_nothing():
    rng = np.random.default_rng(0)
    dark = draw_blank(rng, size=SIZE)[np.newaxis]
    hot = np.where(rng.random(dark.shape) < 0.001, 4095, dark)
    for pixels in (dark, hot, photograph(np.zeros((SIZE, SIZE)))):
        assert measure_objects(pixels) == (0, 0)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 2, 900), (1, 900, 2), (2, 64, 64)])
@pytest.mark.parametrize(("value", "dtype"), [(0, "bool"), (255, "uint8"), (0.3, "float32")])
def test_constant_frames_of_any_shape_hold_nothing(shape, value, dtype):
    assert measure_objects(np.full(shape, value, dtype)) == (0, 0)


def test_a_touching_pair_counts_as_two_and_a_speck_as_none():
    shape = discs(4, 20)
    shape[:128] = np.maximum(shape, np.roll(shape, 38, axis=1))[:128]
    shape[254:260, 254:260] = 1
    assert measure_objects(photograph(shape)).count == 20


def test_the_wall_of_a_well_is_no_object():
    shape = discs(8, 10) * (np.maximum(abs(X), abs(Y)) < 0.5)
    count, coverage = measure_objects(photograph(shape, well=np.hypot(X, Y) < 0.85))
    assert count == 16
    assert shape.mean() < coverage < shape.mean() * 1.2**2  # outlines lie up to 2 px outside


@pytest.mark.parametrize("hyphae", [150, 600])
def test_a_mat_has_coverage_but_no_count(hyphae):
    rng = np.random.default_rng(0)
    shape = np.zeros((SIZE, SIZE), np.float32)
    for start in rng.integers(0, SIZE, (hyphae, 2)):
        cv2.line(shape, start.tolist(), (start + rng.integers(-120, 120, 2)).tolist(), 1, 3)
    count, coverage = measure_objects(photograph(shape))
    assert count is None
    assert coverage > 0.8 * shape.mean()


def test_nuclei_give_the_count_and_cells_the_coverage():
    nuclei = discs(5, 12)
    cells = cv2.dilate(nuclei, np.ones((20, 110), np.uint8))  # they touch along each row
    stains = [photograph(shape, bright=True) for shape in (cells, nuclei, 0 * cells)]
    pixels = np.concatenate(stains)
    count, coverage = measure_objects(pixels)
    assert count == 25
    assert coverage == pytest.approx(cells.mean(), rel=0.2)
    assert measure_objects(pixels[::-1]) == (count, coverage)


def test_the_bright_pieces_of_a_patchy_stain_are_not_counted():
    bodies = cv2.dilate(discs(3, 8), np.ones((5, 110), np.uint8))
    patches = np.arange(SIZE) % 50 < 15
    stain = photograph(bodies * np.where(patches, 1, 0.13), bright=True)
    assert measure_objects(stain).count > 20
    pixels = np.concatenate([stain, photograph(bodies)])
    assert measure_objects(pixels).count == measure_objects(pixels[::-1]).count == 9


def test_nuclei_give_the_count_though_some_are_dim():
    nuclei, cells = discs(5, 18), discs(2, 80)
    nuclei[: SIZE // 5] *= 0.25
    pixels = np.concatenate([photograph(shape, bright=True) for shape in (cells, nuclei)])
    assert measure_objects(pixels).count in range(20, 26)


@pytest.mark.parametrize("well", ["C05", "D11", "C23", "D19"])
def test_real_worms_are_counted_alive_or_dead(real_data, well):
    """Only dead ones take up the stain. The brightfield shows a dozen or so in each well."""
    files = sorted((real_data / "bbbc010" / "images").glob(f"*_{well}_w*"))
    count, _ = measure_objects(np.stack([tifffile.imread(file) for file in files]))
    assert 10 <= count <= 17


def test_a_stain_does_not_cancel_brightfield():
    shape = discs(5, 16)
    pixels = np.concatenate([photograph(shape), photograph(shape * 2 / 3, bright=True)])
    assert measure_objects(pixels).count == 25


def test_simulated_growth_covers_more_than_spores():
    spores, hyphae = (
        measure_objects(draw_field(name, np.random.default_rng(0), size=896)[np.newaxis])
        for name in ("no germination", "normal growth")
    )
    assert 28 <= spores.count <= 55  # the simulator sows about 38 in view
    assert hyphae.coverage > 5 * spores.coverage


def test_real_spores_are_counted_to_within_a_fifth(real_data):
    errors = []
    for row in pd.read_csv(real_data / "spores" / "counts.csv").itertuples():
        source = ImageSource.of(real_data / "spores" / row.file)
        count, _ = measure_objects(read_image(source, ("red", "green", "blue"), "max"))
        errors.append(abs(count / row.spores - 1))
    assert np.median(errors) <= 0.2


@pytest.mark.parametrize("noise", [1.5, 3, 4, 7])
@pytest.mark.parametrize("spots", [0, 1])
def test_the_noise_of_a_nearly_empty_eight_bit_field_covers_nothing(noise, spots):
    for seed in range(4):
        field = np.tile(170 + 10 * np.linspace(-1, 1, 896), (896, 1))
        field[400 : 400 + 12 * spots, 400:450] -= 50
        field += np.random.default_rng(seed).normal(0, noise, field.shape)
        found = measure_objects(field.astype(np.uint8)[None])
        assert found.count == spots and found.coverage < 0.003
