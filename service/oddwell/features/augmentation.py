"""How an assay's features move when the microscope drifts and the specimen does not."""

from collections.abc import Iterable

import cv2
import numpy as np

from oddwell.features.extractor import Extractor
from oddwell.imaging.tiling import TILE

DRIFT_SAMPLE = 48  # images; each is run four times


def defocus(pixels: np.ndarray, sigma: float) -> np.ndarray:
    """Blur an image (channels, height, width) by a Gaussian of `sigma` pixels."""
    return np.stack([cv2.GaussianBlur(p.astype(np.float32), (0, 0), sigma) for p in pixels])


def shade(pixels: np.ndarray, slope: float, angle: float, vignette: float) -> np.ndarray:
    """Tilt the light by `slope` from side to side, and dim the corners by `vignette`."""
    rows = np.linspace(-0.5, 0.5, pixels.shape[1], dtype=np.float32)[:, None]
    columns = np.linspace(-0.5, 0.5, pixels.shape[2], dtype=np.float32)
    tilt = slope * (np.sin(angle) * rows + np.cos(angle) * columns)
    return pixels * (1 + tilt - 2 * vignette * (rows**2 + columns**2)).astype(np.float32)


def add_noise(pixels: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Add the noise of a shorter exposure: `share` of each channel's own deviation."""
    deviations = pixels[:, ::4, ::4].std(axis=(1, 2), keepdims=True).astype(np.float32)
    return pixels + share * deviations * random.standard_normal(pixels.shape, np.float32)


def drift_shifts(extractor: Extractor, images: Iterable[np.ndarray]) -> np.ndarray:
    """The shifts (n, D) of the vectors of images (channels, height, width) under mild drift."""
    random = np.random.default_rng(0)
    pixel = max(1, extractor.network.preprocessing.tiling.side / TILE)

    def relit(pixels: np.ndarray) -> np.ndarray:
        slope, angle, vignette = random.uniform((0, 0, -0.1), (0.3, 2 * np.pi, 0.25))
        return shade(pixels, slope, angle, vignette)

    shifts: list[np.ndarray] = []
    for pixels in images:
        copies = (
            pixels,
            defocus(relit(pixels), pixel * random.uniform(0.35, 0.65)),
            defocus(pixels, pixel * random.uniform(0.65, 1.1)),
            add_noise(relit(pixels), pixel * random.uniform(0.02, 0.08), random),
        )
        plain, *drifted = extractor.extract([extractor.prepare(copy) for copy in copies])
        shifts.extend(features.vector - plain.vector for features in drifted)
    return np.array(shifts, np.float32)
