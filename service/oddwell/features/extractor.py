"""From an image's pixels to its features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from oddwell.errors import ImageError
from oddwell.features.network import Network
from oddwell.features.pooling import Features, pool
from oddwell.features.recipes import RECIPES
from oddwell.features.runtimes import choose_runtime
from oddwell.imaging.crops import TURNS, crop_views
from oddwell.imaging.framing import Framing
from oddwell.imaging.light import flatten
from oddwell.imaging.scaling import grey_step, scale
from oddwell.imaging.source import Header
from oddwell.imaging.tiling import TILE


@dataclass(frozen=True)
class Prepared:
    """An image as the network takes it. A tile's parts are averaged, and its passes kept apart."""

    inputs: np.ndarray  # (tiles, parts, passes, TILE, TILE, depth)
    filled: np.ndarray | None = None  # (passes,) the share of a tile that a crop takes up


class Extractor:
    """Runs one network. Any number of threads may use it at once."""

    def __init__(self, network: Network, threads: int = 1) -> None:
        cv2.setNumThreads(threads)
        self.network, self.recipe = network, RECIPES[network.recipe]
        self._runtime = choose_runtime(network, threads)
        self.on_gpu = self._runtime.on_gpu
        self._depth = network.weights["stem.kernel"].shape[2]
        self._passes = -(-len(network.preprocessing.channels) // self._depth)

    def prepare(self, pixels: np.ndarray, framing: Framing | None = None) -> Prepared:
        """Scale and tile an image (channels, height, width) for `extract`.

        Without the framing that its header gives, its pixel size counts as unknown.
        """
        names = self.network.preprocessing.channels
        if len(pixels) != len(names):
            raise ImageError(f"it has {len(pixels)} channels, but the assay needs {len(names)}")
        framing = framing or self.framing(pixels)
        prepare = self._prepare_crop if self.network.preprocessing.crops else self._prepare_field
        return prepare(framing.shrink(pixels), framing)

    def framing(self, pixels: np.ndarray) -> Framing:
        """That of an image (channels, height, width) whose pixel size is unknown."""
        preprocessing = self.network.preprocessing
        preprocessing.check(
            header := Header(pixels.shape[1], pixels.shape[2], preprocessing.channels)
        )
        return preprocessing.framing(header)

    def extract(self, prepared: Sequence[Prepared]) -> list[Features]:
        """The features of prepared images. On a GPU, the more images in a call the better."""
        if not len(prepared):
            return []
        batches = [image.inputs.reshape(-1, TILE, TILE, self._depth) for image in prepared]
        parts = np.split(self._runtime.run(batches), np.cumsum(list(map(len, batches)))[:-1])
        return [self._pool(image, part) for image, part in zip(prepared, parts, strict=True)]

    def _prepare_field(self, pixels: np.ndarray, framing: Framing) -> Prepared:
        numbers, depth = framing.stored_tiles(), self._depth
        inputs = np.zeros((*numbers.shape, self._passes, TILE, TILE, depth), np.float32)
        for index, plane in enumerate(pixels):
            canvas = framing.resample(plane)
            canvas = scale(
                flatten(canvas) if self.recipe.flat_field else canvas,
                grey_step(plane),
                self.recipe.span,
            )
            tiles = framing.tiling.cut(canvas)
            for place, number in np.ndenumerate(numbers):
                inputs[place][index // depth, :, :, index % depth] = tiles[number]
        return Prepared(inputs)

    def _prepare_crop(self, pixels: np.ndarray, framing: Framing) -> Prepared:
        depth = self._depth
        inputs = np.zeros((TURNS, 2, self._passes, TILE, TILE, depth), np.float32)
        for index, plane in enumerate(pixels):
            views, filled = crop_views(plane, framing.tiling.side)
            inputs[:, :, index // depth, :, :, index % depth] = views
        inputs = inputs.reshape(1, TURNS, -1, TILE, TILE, depth)
        return Prepared(inputs, np.repeat([1, filled], self._passes))

    def _pool(self, image: Prepared, moments: np.ndarray) -> Features:
        moments = moments.reshape(*image.inputs.shape[:3], -1).mean(axis=1)
        if image.filled is not None:
            # Averaged over a whole tile, all small objects would look alike.
            moments = self._blank + (moments - self._blank) / image.filled[:, None]
        return pool(moments)

    @cached_property
    def _blank(self) -> np.ndarray:
        """The moments of a tile of background."""
        return self._runtime.run([np.zeros((1, TILE, TILE, self._depth), np.float32)])[0]
