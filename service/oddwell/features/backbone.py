"""MobileNetV3-Large in TensorFlow, cut after its fourth stage.

Run as a program, this converts the weights in one file to a LiteRT graph in another.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from oddwell.features.pooling import COARSE, FINE
from oddwell.features.weights import BLOCKS, LAST, Weights
from oddwell.imaging.tiling import TILE

LANES = 16  # floats in the widest vector register; a layer that leaves one part-filled is slower


def activations(weights: Weights, tiles: tf.Tensor) -> dict[str, tf.Tensor]:
    """The depthwise activation of each block, for tiles (n, TILE, TILE, channels).

    Its units are followed by zeros, up to a multiple of LANES.
    """
    weights = {name: _widened(name, array) for name, array in weights.items()}

    def convolve(name: str, x: tf.Tensor, stride: int = 1) -> tf.Tensor:
        kernel, padding = weights[f"{name}.kernel"], "SAME"
        if stride == 2:  # the weights were trained with even padding, which SAME is not here
            rim = [len(kernel) // 2] * 2
            x, padding = tf.pad(x, [[0, 0], rim, rim, [0, 0]]), "VALID"
        if name.endswith("depthwise"):
            x = tf.nn.depthwise_conv2d(x, kernel.swapaxes(2, 3), [1, stride, stride, 1], padding)
        else:
            x = tf.nn.conv2d(x, kernel, stride, padding)
        return x + weights[f"{name}.bias"]

    x = _hard_swish(convolve("stem", tiles, 2))
    x += convolve("0.0.project", tf.nn.relu(convolve("0.0.depthwise", x)))
    found = {}
    for stage, count in BLOCKS.items():
        activate = tf.nn.relu if stage < 3 else _hard_swish
        for index in range(count):
            block, stride = f"{stage}.{index}", 2 if index == 0 and stage != 4 else 1
            y = activate(convolve(f"{block}.expand", x))
            y = found[block] = activate(convolve(f"{block}.depthwise", y, stride))
            if block == LAST:
                break
            if f"{block}.squeeze.kernel" in weights:
                gate = convolve(f"{block}.squeeze", tf.reduce_mean(y, [1, 2], keepdims=True))
                y *= tf.nn.relu6(convolve(f"{block}.excite", tf.nn.relu(gate)) + 3) * (1 / 6)
            y = convolve(f"{block}.project", y)
            x = x + y if index else y
    return found


def tile_moments(weights: Weights, tiles: tf.Tensor) -> tf.Tensor:
    """What `pooling.pool` takes (n, moments), for tiles (n, TILE, TILE, channels)."""
    found = activations(weights, tiles)
    maps = [(found[block], units) for block, units in (FINE | COARSE).items()]
    maps += [(found[block] * found[block], units) for block, units in FINE.items()]
    return tf.concat([tf.reduce_mean(each, [1, 2])[:, :units] for each, units in maps], 1)


def traced(weights: Weights, batch: int | None) -> tf.types.experimental.ConcreteFunction:
    """`tile_moments` as a graph, for a fixed number of tiles or for any."""
    shape = [batch, TILE, TILE, weights["stem.kernel"].shape[2]]
    function = tf.function(lambda tiles: tile_moments(weights, tiles), autograph=False)
    return function.get_concrete_function(tf.TensorSpec(shape, tf.float32))


def _widened(name: str, array: np.ndarray) -> np.ndarray:
    """A weight with zeros added along the axis, if any, that counts a block's expanded units."""
    layer, part = name.split(".")[-2:]
    is_output = layer in ("expand", "depthwise", "excite")
    if not is_output and (layer == "stem" or part == "bias"):
        return array
    margins = [(0, 0)] * array.ndim
    axis = -1 if is_output else -2
    margins[axis] = 0, -array.shape[axis] % LANES
    return np.pad(array, margins)


def _hard_swish(x: tf.Tensor) -> tf.Tensor:
    return x * tf.nn.relu6(x + 3) * (1 / 6)  # the form that the converter fuses


def _convert(source: Path, target: Path) -> None:
    # One tile at a time keeps the activations in the processor's cache.
    function = traced(dict(np.load(source)), batch=1)
    target.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([function]).convert())


if __name__ == "__main__":
    _convert(*map(Path, sys.argv[1:]))
