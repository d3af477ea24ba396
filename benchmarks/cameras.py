"""What a model makes of the same scenes through other cameras and objectives.

    python benchmarks/cameras.py [LABELS.csv]

The scenes are the table's images, or simulated fungal fields. The assay's camera sees the middle
two thirds of each side. Other cameras are simulated by cutting and resampling the scene. Half of
the scenes train a model on all classes but the last; the others are screened through each camera.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from open_set import ImageSet

from oddwell.evaluation.metrics import is_rejected
from oddwell.features.augmentation import Original, drift_shifts
from oddwell.features.extractor import Extractor
from oddwell.features.network import build_network
from oddwell.imaging.objects import measure_objects
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.imaging.quality import QualityLimits, measure_quality
from oddwell.imaging.source import Header
from oddwell.rejection.drift import Drift
from oddwell.rejection.prototype import PrototypeRejector
from oddwell.rejection.splits import deal
from oddwell.simulation.demo import KNOWN, UNSEEN
from oddwell.simulation.fields import draw_field

# The height and width of the field and the side of a pixel, against the assay's, and whether the
# pixel size is stated.
CAMERAS = {
    "the assay's": (1, 1, 1, False),
    "binned 2 × 2": (1, 1, 2, False),
    "smaller sensor": (0.6, 0.8, 1, False),
    "larger sensor": (1.125, 1.5, 1, False),
    "1.5 × the magnification, stated": (2 / 3, 2 / 3, 2 / 3, True),
    "1.5 × the magnification, not stated": (2 / 3, 2 / 3, 2 / 3, False),
    "two thirds of it, stated": (1.5, 1.5, 1.5, True),
    "two thirds of it, not stated": (1.5, 1.5, 1.5, False),
}


def photograph(scene, high, wide, pixel, is_stated):
    """Pixels, and their header."""
    side = scene.shape[1] / 1.5
    height, width = round(side * high), round(side * wide)
    top, left = (scene.shape[1] - height) // 2, (scene.shape[2] - width) // 2
    size = round(width / pixel), round(height / pixel)
    planes = scene[:, top : top + height, left : left + width]
    way = cv2.INTER_AREA if pixel >= 1 else cv2.INTER_CUBIC
    pixels = np.stack([cv2.resize(plane, size, interpolation=way) for plane in planes])
    channels = tuple(map(str, range(len(scene))))
    return pixels, Header(*size[::-1], channels, pixel_size=pixel if is_stated else None)


def read(extractor, scenes, camera):
    """Vectors, quality measures, and objects in an area of the assay's field."""
    settings, rows = extractor.network.preprocessing, []
    for scene in scenes:
        pixels, header = photograph(scene, *camera)
        framing = settings.framing(header)
        pixels = framing.shrink(pixels)
        [found] = extractor.extract([extractor.prepare(pixels, framing)])
        count, coverage = measure_objects(pixels)
        density = np.nan if count is None else count / (camera[0] * camera[1])
        quality = measure_quality(pixels, settings.usual_side(framing))
        rows.append((found.vector, quality, density, coverage))
    return map(np.array, zip(*rows, strict=True))


def measure(scenes, labels, groups):
    own = CAMERAS["the assay's"]
    _, header = photograph(scenes[0], 1, 1, 1, True)
    extractor = Extractor(build_network(Preprocessing.suggest([header])))
    tested, known = deal(labels, groups, [1, 1]) == 1, labels != max(labels)
    training = known & ~tested
    X, quality, _, _ = read(extractor, scenes[training], own)
    sample = np.random.default_rng(0).permutation(len(X))[: extractor.recipe.drift_images]
    frames = (photograph(scene, *own)[0] for scene in scenes[training][sample])
    shifts = drift_shifts(extractor, map(Original, frames, X[sample]))
    drift = Drift.of(shifts, X[sample])
    model = PrototypeRejector().fit(X, labels[training], groups[training], drift)
    limits, known = QualityLimits.fit(quality, labels[training]), known[tested]
    for name, camera in CAMERAS.items():
        X, quality, density, coverage = read(extractor, scenes[tested], camera)
        framing = extractor.network.preprocessing.framing(photograph(scenes[0], *camera)[1])
        rejected = is_rejected(model.widened(framing.scatter).decide(X).calls)
        yield {
            "camera": name,
            "Known, rejected": 100 * rejected[known].mean(),
            "Unknown, rejected": 100 * rejected[~known].mean(),
            "Known, if not widened": 100 * is_rejected(model.decide(X).calls)[known].mean(),
            "Unusable": 100 * np.mean([bool(reason) for reason in limits.judge(quality)]),
            "Objects": np.nanmedian(density),
            "Coverage": 100 * coverage.mean(),
        }


if __name__ == "__main__":
    if sys.argv[1:]:
        images = ImageSet(Path(sys.argv[1]))
        labels, groups = images.labels, images.groups
        scenes = [images.read(row) for row in range(len(labels))]
    else:
        labels, random = np.repeat([*KNOWN[:3], UNSEEN[0]], 60), np.random.default_rng(0)
        groups = np.arange(len(labels)).astype(str)
        scenes = [draw_field(label, random, size=1440)[None] for label in labels]
    print(pd.DataFrame(measure(np.array(scenes), labels, groups)).round(1).to_string(index=False))
