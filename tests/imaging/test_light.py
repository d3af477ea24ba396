import numpy as np
import pytest

from oddwell.imaging.light import flatten, measure_levels

Y, X = np.meshgrid(*[np.linspace(-1, 1, 448, dtype=np.float32)] * 2, indexing="ij")


def spots(seed=0):
    random = np.random.default_rng(seed)
    field = random.normal(170, 1, X.shape).astype(np.float32)
    for row, column in random.integers(430, size=(60, 2)):
        field[row : row + 14, column : column + 14] -= 80
    return field


@pytest.mark.parametrize("light", [15 * X, -10 * Y + 5 * X, -20 * (X**2 + Y**2)])
def test_a_slope_or_bowl_of_light_goes_and_the_specimen_stays(light):
    assert np.ptp(flatten(spots() + light) - spots()) < 1.5


def test_a_frame_full_of_specimen_or_of_nothing_is_left_alone():
    cells = np.kron(np.random.default_rng(0).random((14, 14)), np.ones((32, 32), np.float32))
    for field in (cells.astype(np.float32), np.zeros_like(X)):
        assert np.array_equal(flatten(field.copy()), field)


def test_levels_follow_the_exposure_and_ignore_a_hot_pixel():
    pixels = np.stack([spots(), spots() / 5])
    pixels[:, 0, 0] = 1000
    bright, dim = measure_levels(pixels)
    assert bright == pytest.approx(5 * dim, rel=0.01)
    assert bright[2] < 175
