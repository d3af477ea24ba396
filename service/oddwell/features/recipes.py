"""The ways from pixels to features, as data that the one pipeline obeys.

A stored model fits only the features of its own recipe, so a released recipe never changes. To
change a step, give it a field here, at a value that leaves the older recipes as they are, and add
a recipe. An assay's next fit moves it to the newest.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    span: float  # a frame's range, in the units that the network was trained in
    flat_field: bool = False
    keeps_levels: bool = False  # each channel's brightness, to compare with the solvent wells'
    drift_images: int = 48
    drift_like_optics: bool = False  # also refocus and sharpen, with the camera's own noise


RECIPES = {
    1: Recipe(span=4.0),
    2: Recipe(
        span=4.0, flat_field=True, keeps_levels=True, drift_images=96, drift_like_optics=True
    ),
}


def newest_recipe() -> int:
    return max(RECIPES)
