"""From a TIFF's pages to planes: their samples, colour spaces and limits."""

import io
import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR, TIFF, imwrite

from oddwell.errors import ImageError
from oddwell.imaging.formats.stack import RGB, Plane, Stack, channel_names, check_size, numbered

Pages = dict[tuple[int, int], list[int]]  # the z planes of each channel and time point

LUMA_TAG, RANGE_TAG = 529, 532
DEFAULT_LUMA = (299, 1000, 587, 1000, 114, 1000)  # fractions, as the tag has them


def decode_page(page: Any) -> np.ndarray:
    """Pixels as (separate samples, depth, height, width, interleaved samples)."""
    _check_page(page)
    if _is_plain_lzw(page):
        return _decode_lzw(page)
    pixels = page.asarray(squeeze=False, maxworkers=1)
    return _from_ycbcr(pixels, page.keyframe) if is_ycbcr(page.keyframe) else pixels


def _is_plain_lzw(page: Any) -> bool:
    """Strips of 8 or 16 bit grey, as instruments write them."""
    key = page.keyframe
    return (
        key.compression == COMPRESSION.LZW
        and key.predictor in (PREDICTOR.NONE, PREDICTOR.HORIZONTAL)
        and (len(key.shape), key.is_tiled, key.fillorder) == (2, False, 1)
        and (key.dtype.kind, key.bitspersample) in (("u", 8), ("u", 16))
        and len(page.databytecounts) == math.prod(key.chunked)
        and all(page.databytecounts)
    )


def _decode_lzw(page: Any) -> np.ndarray:
    """libtiff is nearly twice as quick as tifffile. It gets the strips under a header of ours."""
    from imagecodecs import tiff_decode

    key, file, bare = page.keyframe, page.parent.filehandle, io.BytesIO()
    strips = file.read_segments(page.dataoffsets, page.databytecounts, sort=False)
    imwrite(
        bare,
        (strip for strip, _ in strips),
        shape=key.shape,
        dtype=key.dtype,
        byteorder=page.parent.byteorder,
        compression=COMPRESSION.LZW,
        predictor=key.predictor,
        rowsperstrip=key.rowsperstrip,
    )
    return tiff_decode(bare.getvalue()).reshape(key.shaped)


def _check_page(page: Any) -> None:
    key = page.keyframe
    if key.dtype is None or key.dtype.kind not in "buif":
        raise ImageError("its pixels are not plain numbers")
    samples = key.samplesperpixel * key.imagedepth
    check_size(key.imagelength, key.imagewidth, samples, key.dtype.itemsize)
    if key.is_tiled:
        check_size(key.tilelength, key.tilewidth, samples * key.tiledepth, key.dtype.itemsize)
    ends = list(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
    if len(ends) < math.prod(key.chunked) or max(ends) > page.parent.filehandle.size:
        raise ImageError("it is cut short: part of its pixel data is missing")


def _samples(page: Any) -> tuple[str, ...]:
    """Name a page's samples. Alpha is left out, unless it is stored as a fourth stain would be."""
    if page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        stains = page.samplesperpixel if page.planarconfig == 2 or page.bitspersample > 8 else 3
        return (*RGB, *(numbered(n + 1) for n in range(3, stains)))
    if page.photometric > PHOTOMETRIC.PALETTE:
        raise ImageError("its colours are neither grey nor RGB")
    has_alpha = page.samplesperpixel == 2 and any(page.extrasamples)
    return channel_names([None] * (page.samplesperpixel - has_alpha))


def page_stack(
    page: Any,
    names: tuple[str, ...],
    pages: Pages,
    read: Callable[[int], np.ndarray],
    held: list[int] | None = None,
) -> Stack:
    """`held` are the indices in `names` of this file's channels, if others hold the rest."""
    present = held or range(len(names))
    _check_page(page)
    key = page.keyframe
    samples = _samples(key)
    if len(samples) == 1:
        channels = tuple(names[index] for index in present)
    elif len(names) == 1:
        channels, read = samples, lru_cache(maxsize=1)(read)
    else:
        channels = tuple(f"{names[index]} {sample}" for index in present for sample in samples)

    if key.imagedepth > 1:
        read = lru_cache(maxsize=1)(read)

    def plane(number: int, layer: int, sample: int) -> np.ndarray:
        pixels = read(number)
        if pixels.shape[1] != key.imagedepth:
            raise ImageError("its planes differ in size")
        stored = pixels[sample, layer, ..., 0] if len(pixels) > 1 else pixels[0, layer, ..., sample]
        return _inverted(stored, key) if key.photometric == PHOTOMETRIC.MINISWHITE else stored

    def planes(channel: int, time: int) -> list[Plane]:
        index, sample = divmod(channel, len(samples))
        numbers, layers = pages.get((present[index], time), ()), range(key.imagedepth)
        return [partial(plane, number, layer, sample) for number in numbers for layer in layers]

    depth = max(map(len, pages.values())) * key.imagedepth
    times = 1 + max(time for _, time in pages)
    return Stack(
        key.imagelength, key.imagewidth, channels, key.dtype.itemsize, planes, depth, times
    )


def _inverted(plane: np.ndarray, page: Any) -> np.ndarray:
    if plane.dtype.kind == "u":
        return plane.dtype.type(2**page.bitspersample - 1) - plane
    return -plane if plane.dtype.kind == "f" else ~plane


def is_ycbcr(page: Any) -> bool:
    """Whether decoding leaves luminance and chroma. Picture codecs, such as JPEG, give RGB."""
    return page.photometric == PHOTOMETRIC.YCBCR and page.compression not in TIFF.IMAGE_COMPRESSIONS


def _from_ycbcr(pixels: np.ndarray, page: Any) -> np.ndarray:
    """Section 21 of TIFF 6.0."""
    if pixels.dtype != np.uint8 or page.samplesperpixel != 3:
        raise ImageError("its YCbCr colours are not three samples of 8 bits")
    axis = 0 if len(pixels) > 1 else -1
    of_red, of_green, of_blue = _fractions(page.tags.valueof(LUMA_TAG, DEFAULT_LUMA))
    levels = _fractions(page.tags.valueof(RANGE_TAG, ())) or [0, 255, 128, 255, 128, 255]
    luma, to_blue, to_red = (
        (sample.astype(np.float32) - black) * (span / (white - black))
        for sample, black, white, span in zip(
            np.moveaxis(pixels, axis, 0), levels[::2], levels[1::2], (255, 127, 127), strict=True
        )
    )
    red, blue = luma + to_red * (2 - 2 * of_red), luma + to_blue * (2 - 2 * of_blue)
    green = (luma - of_red * red - of_blue * blue) / of_green
    return np.stack([c.round().clip(0, 255).astype(np.uint8) for c in (red, green, blue)], axis)


def _fractions(values: tuple[int, ...]) -> list[float]:
    return [above / below for above, below in zip(values[::2], values[1::2], strict=True)]
