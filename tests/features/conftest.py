from functools import cache

import cv2
import numpy as np
import pytest

from oddwell.features.extractor import Extractor
from oddwell.features.network import build_network
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.imaging.source import Header


@pytest.fixture(scope="session")
def extractor_for():
    """Make an extractor for square frames with a number of channels."""

    @cache
    def make(channels=1, side=256):
        header = Header(side, side, tuple(f"ch{n}" for n in range(channels)))
        return Extractor(build_network(Preprocessing.suggest([header])))

    return make


@pytest.fixture(scope="session")
def spots():
    """Draw a simulated 8-bit field (channels, side, side) of bright discs on a noisy ground."""

    def draw(channels=1, side=256, radius=6, seed=0):
        random = np.random.default_rng(seed)
        planes = np.full((channels, side, side), 20, np.float32)
        for plane in planes:
            for x, y in random.integers(0, side, (40, 2)).tolist():
                cv2.circle(plane, (x, y), radius, random.uniform(100, 200), -1, cv2.LINE_AA)
        return (planes + random.normal(0, 2, planes.shape)).round().astype(np.uint8)

    return draw
