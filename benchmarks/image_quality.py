"""How often clean real images are called unusable, and how often spoilt copies are caught.

ODDWELL_TEST_DATA=folder python benchmarks/image_quality.py
"""

import os
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from oddwell.imaging.quality import QualityLimits, measure_quality

SETS = ("bbbc021", "defungi", "blood")
SPOIL_EVERY = 5
rng = np.random.default_rng(0)


def noisy(image: np.ndarray) -> np.ndarray:
    return image + 2 * rng.standard_normal(image.shape, np.float32)


def blurred(image: np.ndarray, share: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), share * len(image))


FAULTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Only noise": lambda image: noisy(np.full_like(image, np.median(image))),
    "Half saturated": lambda image: image * (256 / max(np.median(image), 1)),
    "Blur of 1%": lambda image: blurred(image, 0.01),
    "Blur of 2%": lambda image: blurred(image, 0.02),
    "Blur of 4%": lambda image: blurred(image, 0.04),
    "Blur of 4%, then noise": lambda image: noisy(blurred(image, 0.04)),
}


def measure(image: np.ndarray) -> np.ndarray:
    return measure_quality(np.moveaxis(image.clip(0, 255).astype(np.uint8), 2, 0))


def unusable(limits: QualityLimits, measures: np.ndarray) -> int:
    return sum(reason is not None for reason in limits.judge(measures))


def score(folder: Path) -> dict[str, str]:
    table = pd.read_csv(folder / "labels.csv")
    labels, files = table["label"].to_numpy(), [folder / file for file in table["file"]]
    clean = np.array([measure(cv2.imread(str(file))) for file in files])
    limits = QualityLimits.fit(clean, labels)
    alone = [QualityLimits.fit(clean[labels == label]) for label in set(labels)]
    left_out = sum(
        unusable(QualityLimits.fit(clean[~own], labels[~own]), clean[own])
        for own in (labels == label for label in set(labels))
    )
    worst = max(unusable(limit, clean) for limit in alone)
    figures = {
        "Clean": f"{unusable(limits, clean)} of {len(clean)}",
        "Clean, own class left out of the fit": f"{left_out} of {len(clean)}",
        "Clean, fitted on one class (the worst)": f"{worst} of {len(clean)}",
    }
    for name, spoil in FAULTS.items():
        copies = np.array([measure(spoil(cv2.imread(str(file)))) for file in files[::SPOIL_EVERY]])
        figures[name] = f"{unusable(limits, copies) / len(copies):.0%}"
    return figures


if __name__ == "__main__":
    data = Path(os.environ["ODDWELL_TEST_DATA"])
    print(pd.DataFrame({name: score(data / name) for name in SETS}).to_string())
