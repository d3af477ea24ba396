"""Uneven light, and how bright each channel is."""

import numpy as np

BLOCKS, BLOCK_SIDE = 16, 5  # the background is seen through the medians of 16 × 16 sparse blocks
LEVEL_SIDE = 128  # levels are measured on about this many pixels a side

_Y, _X = (np.indices((BLOCKS, BLOCKS)).reshape(2, -1) + 0.5) * 2 / BLOCKS - 1
_SURFACES = np.column_stack([np.ones(BLOCKS**2), _Y, _X, _Y**2 + _X**2])  # tilt and vignetting


def flatten(canvas: np.ndarray) -> np.ndarray:
    """Take a smooth slope or bowl of light off a channel (height, width), in place.

    Where the specimen fills the frame no such surface fits, and the channel is left as it is.
    """
    rows, columns = (
        ((np.arange(BLOCKS * BLOCK_SIDE) + 0.5) * length / (BLOCKS * BLOCK_SIDE)).astype(int)
        for length in canvas.shape
    )
    blocks = canvas[rows][:, columns].reshape(BLOCKS, BLOCK_SIDE, BLOCKS, BLOCK_SIDE)
    medians = np.sort(blocks.swapaxes(1, 2).reshape(BLOCKS**2, -1))[:, BLOCK_SIDE**2 // 2]
    medians = medians.astype(float) - _middle(medians)
    if not (unevenness := _middle(np.abs(medians))) > 0:
        return canvas
    weighted = _SURFACES.T
    for _ in range(4):  # each round discounts the blocks that hold a specimen
        terms = np.linalg.solve(weighted @ _SURFACES + 1e-9 * np.eye(4), weighted @ medians)
        misses = np.abs(medians - _SURFACES @ terms)
        weighted = _SURFACES.T / (1 + (misses / (2 * _middle(misses) + 1e-6 * unevenness)) ** 4)
    if trust := np.clip(1.5 - 3 * _middle(misses) / unevenness, 0, 1):
        y, x = (np.linspace(-1, 1, length, dtype=np.float32) for length in canvas.shape)
        _, down, across, bowl = (trust * terms).astype(np.float32)
        canvas -= (down * y + bowl * y**2)[:, None]
        canvas -= across * x + bowl * x**2
    return canvas


def measure_levels(pixels: np.ndarray) -> np.ndarray:
    """Each channel's darkest, mean and brightest values (channels, 3), less the 0.2% tails."""
    stride = max(1, min(pixels.shape[1:]) // LEVEL_SIDE)
    samples = np.sort(pixels[:, ::stride, ::stride].reshape(len(pixels), -1).astype(np.float32))
    tail = samples.shape[1] // 500
    return np.column_stack([samples[:, tail], samples.mean(axis=1), samples[:, -1 - tail]])


def _middle(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 2])
