"""Simulated transmitted-light fields: germlings, seen through imperfect optics and a camera."""

import cv2
import numpy as np

from oddwell.errors import InputError
from oddwell.simulation.fungus import HABITS, NORMAL, Germling, grow

FULL_SIZE = 960  # smaller fields are drawn at a lower magnification, to keep enough in view
AREA_PER_SPORE = 150**2
MARGIN = 120  # spores just outside the field grow into it
MEDIUM, WALL, LUMEN, SPORE_WALL, SPORE_CORE = 128, 48, 134, 14, 150  # greys of the drawing
SUBPIXEL_BITS = 3
DARK_LEVEL, BRIGHTEST = 100, 4095


def draw_field(
    phenotype: str,
    rng: np.random.Generator,
    *,
    size: int,
    strength: float = 1.0,
    defocus: float = 0.0,
) -> np.ndarray:
    """Return a field (size, size) of 12-bit values in uint16.

    `strength` is the share of spores that show the phenotype; the rest grow normally.
    `defocus` is the blur of a failed autofocus, in pixels at full size.
    """
    if phenotype not in HABITS:
        raise InputError(f"The simulator draws {', '.join(HABITS)}; not {phenotype!r}")
    scale = min(1.0, (size / FULL_SIZE) ** 0.5)
    extent = size / scale + 2 * MARGIN
    spores = round(extent**2 / AREA_PER_SPORE * rng.uniform(0.85, 1.15))
    vigour = rng.uniform(0.92, 1.08)

    drawing = np.full((size, size), MEDIUM, np.uint8)
    _paint_debris(drawing, scale, rng)
    for origin in rng.uniform(-MARGIN, extent - MARGIN, (spores, 2)):
        habit = HABITS[phenotype if rng.random() < strength else NORMAL]
        _paint_germling(drawing, grow(habit, origin, vigour, rng), scale)
    transmission = _refract(drawing, scale, rng)
    if defocus:
        transmission = _blur(transmission, defocus * scale)
    return _expose(transmission * _illumination(size, rng), rng)


def draw_blank(rng: np.random.Generator, *, size: int) -> np.ndarray:
    """Return the frame of a shutter that never opened: the camera's noise alone."""
    return _expose(np.zeros((size, size), np.float32), rng)


def _paint_germling(drawing: np.ndarray, germling: Germling, scale: float) -> None:
    unit = scale * 2**SUBPIXEL_BITS
    paths = [(path * unit).astype(np.int32) for path in germling.hyphae]
    outer = max(3, round(germling.width * scale))
    # Every wall goes down before any lumen, so that branches open into their parent.
    for grey, width in ((WALL, outer), (LUMEN, max(1, outer - round(4 * scale)))):
        cv2.polylines(drawing, paths, False, grey, width, cv2.LINE_AA, SUBPIXEL_BITS)
    for x, y, radius in germling.beads:
        _paint_oval(drawing, (x, y, radius, radius, 0), WALL, scale)
        _paint_oval(drawing, (x, y, radius - 2.4, radius - 2.4, 0), LUMEN, scale)
    x, y, major, minor, angle = germling.spore
    _paint_oval(drawing, germling.spore, SPORE_WALL, scale)
    _paint_oval(drawing, (x, y, major - 3, minor - 3, angle), 104, scale)
    _paint_oval(drawing, (x, y, major - 5.5, minor - 5, angle), SPORE_CORE, scale)


def _paint_debris(drawing: np.ndarray, scale: float, rng: np.random.Generator) -> None:
    extent = len(drawing) / scale
    for x, y in rng.uniform(0, extent, (rng.poisson((extent / 130) ** 2), 2)):
        radius = 0.6 + rng.exponential(0.7)
        speck = (x, y, radius, radius * rng.uniform(0.5, 1), rng.uniform(0, 180))
        _paint_oval(drawing, speck, int(rng.integers(50, 115)), scale)


def _paint_oval(drawing: np.ndarray, oval: tuple[float, ...], grey: int, scale: float) -> None:
    x, y, major, minor, angle = oval
    box = ((x * scale, y * scale), (2 * major * scale, 2 * minor * scale), angle)
    cv2.ellipse(drawing, box, grey, cv2.FILLED, cv2.LINE_AA)


def _refract(drawing: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    """Turn the drawing into the share of light transmitted, with grain, halos and depth."""
    size = len(drawing)
    contrast = (drawing.astype(np.float32) - MEDIUM) / MEDIUM
    contrast *= 1 + 0.2 * _smooth_noise(size, round(size / scale / 4), rng)
    sharp = _blur(contrast, rng.uniform(0.85, 1.1) * scale)
    soft = _blur(contrast, 2.6 * scale)
    # Hyphae rise out of the focal plane here and there.
    lifted = np.clip(0.15 + 0.3 * _smooth_noise(size, round(size / scale / 110) + 2, rng), 0, 0.9)
    focused = sharp + lifted * (soft - sharp)
    halo = cv2.blur(soft, (2 * round(5 * scale) + 1,) * 2)
    return 1 + 0.95 * focused - 0.7 * halo


def _illumination(size: int, rng: np.random.Generator) -> np.ndarray:
    """Counts above dark: an off-centre lamp, the meniscus's shading and mottled medium."""
    y, x = np.mgrid[-1:1:32j, -1:1:32j] - rng.normal(0, 0.25, (2, 1, 1))
    shading = 1 - rng.uniform(0.05, 0.1) * (x**2 + y**2) + rng.normal(0, 0.003, x.shape)
    counts = (rng.uniform(2000, 2400) * shading).astype(np.float32)
    return cv2.resize(counts, (size, size), interpolation=cv2.INTER_CUBIC)


def _expose(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    counts = np.maximum(counts, 0)
    noise = rng.standard_normal(counts.shape, np.float32) * np.sqrt(16 + 0.25 * counts)
    return np.clip(DARK_LEVEL + counts + noise, 0, BRIGHTEST).astype(np.uint16)


def _smooth_noise(size: int, knots: int, rng: np.random.Generator) -> np.ndarray:
    return cv2.resize(rng.standard_normal((knots, knots), np.float32), (size, size))


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (2 * round(2.5 * sigma) + 1,) * 2, sigma)
