"""How an assay's features move when the microscope drifts and the specimen does not."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from oddwell.features.extractor import Extractor
from oddwell.imaging.framing import Framing
from oddwell.imaging.tiling import TILE

LONGEST_NOISE, NOISE_PATCH = 1024, 512  # drawing noise is slow, so a longer side repeats a patch


class Original(NamedTuple):
    pixels: np.ndarray  # (channels, height, width)
    vector: np.ndarray  # (D,), as the extractor gives it
    framing: Framing | None = None  # needed where the pixel size is known


def defocus(pixels: np.ndarray, sigma: float) -> np.ndarray:
    """Blur an image (channels, height, width) by a Gaussian of `sigma` pixels."""
    blurred = np.empty(pixels.shape, np.float32)
    for plane, target in zip(np.asarray(pixels, np.float32), blurred, strict=True):
        cv2.GaussianBlur(plane, (0, 0), sigma, dst=target)
    return blurred


def shade(pixels: np.ndarray, slope: float, angle: float, vignette: float) -> np.ndarray:
    """Tilt the light by `slope` from side to side, and dim the corners by `vignette`."""
    rows, columns = (np.linspace(-0.5, 0.5, length) for length in pixels.shape[1:])
    down = 1 + slope * np.sin(angle) * rows - 2 * vignette * rows**2
    across = slope * np.cos(angle) * columns - 2 * vignette * columns**2
    return pixels * np.add.outer(down.astype(np.float32), across.astype(np.float32))


def add_noise(pixels: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Add the noise of a shorter exposure: `share` of each channel's own deviation."""
    deviations = pixels[:, ::4, ::4].std(axis=(1, 2), keepdims=True).astype(np.float32)
    return _with_noise(pixels, share * deviations, random)


def camera_noise(pixels: np.ndarray) -> np.ndarray:
    """The deviation (channels, 1, 1) of the noise, from the usual step between neighbours."""
    steps = np.abs(np.diff(pixels[:, ::8].astype(np.float32)))
    return np.median(steps, axis=(1, 2), keepdims=True) / np.float32(0.954)


def drift_shifts(
    extractor: Extractor, originals: Iterable[Original], threads: int = 1
) -> np.ndarray:
    """The shifts (n, D) of images' vectors under mild drift: as many rows for each, in turn.

    The copies are made here, in one order, so the result does not depend on `threads`.
    """

    def shift(copy: np.ndarray, framing: Framing, vector: np.ndarray) -> np.ndarray:
        return extractor.extract([extractor.prepare(copy, framing)])[0].vector - vector

    random, shifts = np.random.default_rng(0), []
    waiting: deque[Future[np.ndarray]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for number, (pixels, vector, framing) in enumerate(originals):
            framing = framing or extractor.framing(pixels)
            pixel = max(1, framing.tiling.side / TILE)
            optical = extractor.recipe.drift_like_optics
            for copy in _copies(framing.shrink(pixels), pixel, number, optical, random):
                waiting.append(pool.submit(shift, copy, framing, vector))
                if len(waiting) > threads:  # each holds a frame in memory
                    shifts.append(waiting.popleft().result())
    return np.array(shifts + [future.result() for future in waiting], np.float32)


def _copies(
    pixels: np.ndarray, pixel: float, number: int, optical: bool, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """`pixel` is the side of the network's pixels in those of the image, if larger."""
    pixels, noise = pixels.astype(np.float32), camera_noise(pixels)

    def relit() -> np.ndarray:
        slope, angle, vignette = random.uniform((0, 0, -0.1), (0.3, 2 * np.pi, 0.25))
        return shade(pixels, slope, angle, vignette)

    def softened(image: np.ndarray, least: float, most: float) -> np.ndarray:
        return defocus(image, pixel * random.uniform(least, most))

    def sharpened() -> np.ndarray:
        detail = defocus(pixels, 0.35 * pixel)
        detail -= defocus(pixels, 0.8 * pixel)
        detail *= np.float32(random.uniform(0.4, 1.2))
        return np.add(detail, pixels, out=detail)

    def noisy(image: np.ndarray, least: float, most: float) -> np.ndarray:
        """Blurring an image smooths its noise, which a lens out of focus does not."""
        return _with_noise(image, noise * np.float32(random.uniform(least, most)), random)

    kinds: list[Callable[[], np.ndarray]] = [
        lambda: softened(relit(), 0.35, 0.65),
        lambda: softened(pixels, 0.65, 1.1),
        lambda: add_noise(relit(), pixel * random.uniform(0.02, 0.08), random),
    ]
    optical_kinds: list[Callable[[], np.ndarray]] = [
        lambda: noisy(softened(pixels, 0.35, 1.1), 1, 1),
        lambda: noisy(pixels, 1, 2),
        lambda: noisy(softened(pixels, 0.3, 1), 1.4, 2.3),
        sharpened,
        lambda: noisy(sharpened(), 1, 2.5),
    ]
    if optical:  # each image takes its turn at four of the kinds
        kinds = [kinds[number % 3], *(optical_kinds[(number + n) % 5] for n in range(3))]
    return (kind() for kind in kinds)


def _with_noise(
    pixels: np.ndarray, deviations: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    _, height, width = pixels.shape
    high, wide = (side if side <= LONGEST_NOISE else NOISE_PATCH for side in (height, width))
    patch = deviations * random.standard_normal((len(pixels), high, wide), np.float32)
    noisy = np.empty(pixels.shape, np.float32)
    for top, left in product(range(0, height, high), range(0, width, wide)):
        part = np.s_[:, top : top + high, left : left + wide]
        np.add(pixels[part], patch[:, : height - top, : width - left], out=noisy[part])
    return noisy
