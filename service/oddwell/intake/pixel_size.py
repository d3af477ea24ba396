"""A pixel size that the user gives for images."""

from dataclasses import replace
from functools import partial

from oddwell.errors import InputError
from oddwell.imaging.source import ImageSource
from oddwell.plates.findings import Survey, pack_images

SMALLEST, LARGEST = 0.0001, 10_000.0  # µm


def check_pixel_size(micrometres: float | None) -> None:
    if micrometres is not None and not SMALLEST <= micrometres <= LARGEST:
        raise InputError(
            f"The pixel size is in µm, from {SMALLEST} to {LARGEST:,.0f}, not {micrometres:g}."
        )


def give_pixel_size(found: Survey, micrometres: float | None) -> None:
    """It outranks what the files and their sidecars say."""
    check_pixel_size(micrometres)
    if micrometres is not None:
        sized = partial(replace, pixel_size=float(micrometres))
        pack_images(found.images, lambda source: ImageSource(tuple(map(sized, source.parts))))
