import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddwell.errors import InputError
from oddwell.imaging.tiling import TILE, Tiling


@pytest.mark.parametrize(
    ("height", "width", "side", "rows", "columns"),
    [
        (2160, 2160, 500, 4, 4),
        (1024, 1280, 500, 2, 3),
        (1080, 1080, 500, 2, 2),
        (256, 256, 128, 2, 2),
        (64, 64, 64, 1, 1),
    ],
)
def test_the_default_grid(height, width, side, rows, columns):
    assert Tiling.suggest(height, width) == Tiling(height, width, side, rows, columns)


@given(st.integers(32, 1500), st.floats(0.6, 1.7), st.sampled_from([None, 1, 2]))
def test_tiles_show_what_their_boxes_say(height, aspect, grid):
    width = max(32, round(height * aspect))
    tiling = Tiling.suggest(height, width, grid)
    boxes = np.array(tiling.boxes())
    assert 0 <= boxes.min() < boxes.max() <= 1
    for axis, position in enumerate(np.indices((height, width), np.uint16)):
        tiles = np.array(tiling.cut(tiling.resample(position)))
        assert tiles.shape == (len(boxes), TILE, TILE)
        middles = (boxes[:, axis] + boxes[:, axis + 2]) / 2 * position.shape[axis]
        np.testing.assert_allclose(tiles.mean(axis=(1, 2)), middles, atol=2 + tiling.side / 100)


def test_shrinking_averages_noise_away():
    noise = np.random.default_rng(0).normal(size=(2160, 2160))
    assert Tiling.suggest(2160, 2160).resample(noise).std() < 0.45


@pytest.mark.parametrize(("height", "width", "grid"), [(256, 256, 0), (64, 64, 9), (200, 90000, 2)])
def test_a_hopeless_grid_is_refused(height, width, grid):
    with pytest.raises(InputError, match=f"{width} × {height} px"):
        Tiling.suggest(height, width, grid)
