"""From an image's pixels to its features."""

from collections.abc import Sequence

import cv2
import numpy as np

from oddwell.errors import ImageError
from oddwell.features.network import Network
from oddwell.features.pooling import Features, pool
from oddwell.features.recipes import RECIPES
from oddwell.features.runtimes import choose_runtime
from oddwell.imaging.light import flatten
from oddwell.imaging.scaling import grey_step, scale
from oddwell.imaging.source import Header
from oddwell.imaging.tiling import TILE


class Extractor:
    """Runs one network. Any number of threads may call `prepare` at once."""

    def __init__(self, network: Network, threads: int = 1) -> None:
        cv2.setNumThreads(threads)
        self.network, self.recipe = network, RECIPES[network.recipe]
        self._runtime = choose_runtime(network, threads)
        self.on_gpu = self._runtime.on_gpu

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        """Scale and tile an image (channels, height, width) for `extract`."""
        preprocessing = self.network.preprocessing
        names, tiling = preprocessing.channels, preprocessing.tiling
        if len(pixels) != len(names):
            raise ImageError(f"it has {len(pixels)} channels, but the assay needs {len(names)}")
        preprocessing.check(Header(pixels.shape[1], pixels.shape[2], names))
        depth = self.network.weights["stem.kernel"].shape[2]
        passes = -(-len(names) // depth)
        tiles = np.zeros((tiling.rows * tiling.columns, passes, TILE, TILE, depth), np.float32)
        for index, plane in enumerate(pixels):
            canvas = tiling.resample(plane)
            canvas = scale(
                flatten(canvas) if self.recipe.flat_field else canvas,
                grey_step(plane),
                self.recipe.span,
            )
            for number, tile in enumerate(tiling.cut(canvas)):
                tiles[number, index // depth, :, :, index % depth] = tile
        return tiles

    def extract(self, prepared: Sequence[np.ndarray]) -> list[Features]:
        """The features of prepared images. On a GPU, the more images in a call the better."""
        if not len(prepared):
            return []
        moments = self._runtime.run([tiles.reshape(-1, *tiles.shape[2:]) for tiles in prepared])
        return [pool(each) for each in moments.reshape(len(prepared), *prepared[0].shape[:2], -1)]
