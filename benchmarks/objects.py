"""How far object counts are from their authors' on real spores, and what counting costs.

ODDWELL_TEST_DATA=folder python benchmarks/objects.py
"""

import os
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from oddwell.imaging.objects import measure_objects
from oddwell.imaging.reading import read_image
from oddwell.imaging.source import ImageSource
from oddwell.simulation.fields import draw_field

ROUNDS, CALLS = 15, 20


def read_colour(path: Path) -> np.ndarray:
    return read_image(ImageSource.of(path), ("red", "green", "blue"), "max")


def milliseconds(pixels: np.ndarray) -> float:
    """The CPU time of one call, in the median round."""
    rounds = []
    for _ in range(ROUNDS):
        began = time.process_time()
        for _ in range(CALLS):
            measure_objects(pixels)
        rounds.append(time.process_time() - began)
    return 1000 * float(np.median(rounds)) / CALLS


def main() -> None:
    cv2.setNumThreads(1)
    data = Path(os.environ["ODDWELL_TEST_DATA"])
    table = pd.read_csv(data / "spores" / "counts.csv")
    table["counted"] = [
        measure_objects(read_colour(data / "spores" / file)).count for file in table.file
    ]
    table["error"] = table.counted.fillna(0) / table.spores - 1
    print(table.to_string(index=False, formatters={"error": "{:+.0%}".format}))
    print(f"Median absolute error: {table.error.abs().median():.1%}\n")

    rng = np.random.default_rng(0)
    frames = {
        f"{size} px, 16-bit grey": draw_field("normal growth", rng, size=size)[np.newaxis]
        for size in (2160, 896)
    }
    frames["256 px, RGB"] = read_colour(min((data / "bbbc021" / "images").iterdir()))
    for name, pixels in frames.items():
        print(f"{name}: {milliseconds(pixels):.2f} ms")


if __name__ == "__main__":
    main()
