import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddwell.imaging.scaling import grey_step, scale

SPAN, LIMIT = 4, 8


def scaled(plane):
    return scale(plane.astype(np.float32), grey_step(plane), SPAN)


def field(noise=2.0, signal=150):
    plane = np.random.default_rng(0).normal(30, noise, (448, 448))
    plane[20:90, 20:90] += signal
    return plane.round()


@given(gain=st.floats(0.25, 250), offset=st.sampled_from([0, 100, 32768]))
def test_gain_and_offset_do_not_matter(gain, offset):
    np.testing.assert_allclose(scaled(field() * gain + offset), scaled(field()), atol=2e-3)


def test_an_empty_tile_stays_flat_beside_a_full_one():
    canvas = scaled(field())
    assert canvas[20:90, 20:90].mean() > 0.8 * SPAN
    assert canvas[224:, 224:].std() < 0.02 * SPAN


@pytest.mark.parametrize("noise", [0, 0.3, 2, 200])
def test_an_empty_channel_is_not_stretched(noise):
    assert scaled(field(noise, signal=0)).std() < 0.07 * SPAN


def test_a_black_channel_is_zero():
    assert not scaled(np.zeros((224, 224), np.uint8)).any()


def test_a_hot_pixel_is_clipped_and_leaves_the_rest_alone():
    hot = field()
    hot[300, 300] = 65535
    assert scaled(hot).max() == LIMIT
    np.testing.assert_allclose(scaled(hot)[:200], scaled(field())[:200], atol=0.03)
