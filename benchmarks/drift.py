"""How many known-phenotype images the default model rejects when the microscope drifts.

    ODDWELL_TEST_DATA=... python benchmarks/drift.py [bbbc021 blood defungi]

Each set is split by well, photograph or image into two thirds to train on and a third to test.
The test images are screened as they are and under each drift, by a model that was given drift
shifts, as `oddwell train` does, and by one that was not.
"""

import os
import sys
from pathlib import Path

import numpy as np
from open_set import ImageSet

from oddwell.features.augmentation import add_noise, defocus, shade
from oddwell.rejection.drift import NO_DRIFT, Drift
from oddwell.rejection.prototype import PrototypeRejector
from oddwell.rejection.splits import deal
from oddwell.terms import Outcome

MOST_TESTED = 220
random = np.random.default_rng(1)
DRIFTS = {
    "none": lambda x: x,
    "exposure × 0.5": lambda x: 0.5 * x,
    "exposure × 1.2, clipped": lambda x: np.minimum(1.2 * x, 255),
    "gamma 1.1": lambda x: x**1.1,
    "noise, 5% of the contrast": lambda x: add_noise(x, 0.05, random),
    "light tilted 20%, corners 15% darker": lambda x: shade(x, 0.2, random.uniform(0, 7), 0.15),
    "blur of 0.5 px": lambda x: defocus(x, 0.5),
    "blur of 0.75 px": lambda x: defocus(x, 0.75),
    "blur of 1 px": lambda x: defocus(x, 1),
}


def measure(folder: Path) -> None:
    images = ImageSet(folder / "labels.csv")
    labels, groups = images.labels, images.groups

    def vectors(rows: np.ndarray, drift: str) -> np.ndarray:
        return images.vectors(DRIFTS[drift](images.read(row).astype(np.float32)) for row in rows)

    tested = deal(labels, groups, [2, 1]) == 1
    train, test = (random.permutation(np.flatnonzero(part)) for part in (~tested, tested))
    X, test = vectors(train, "none"), test[:MOST_TESTED]
    sample = images.extractor.recipe.drift_images
    shifts = images.shifts(train[:sample], X[:sample])
    models = [
        PrototypeRejector().fit(X, labels[train], groups[train], allowed)
        for allowed in (Drift.of(shifts, X[:sample]), NO_DRIFT)
    ]
    print(f"{folder.name}: % of {len(test)} images rejected, with and without drift shifts")
    for drift in DRIFTS:
        drifted = vectors(test, drift)
        shares = (100 * np.mean(model.decide(drifted).outcome != Outcome.KNOWN) for model in models)
        print(f"  {drift:38}", *(f"{share:5.1f}" for share in shares), flush=True)


if __name__ == "__main__":
    if not (data := os.environ.get("ODDWELL_TEST_DATA")):
        sys.exit("Set ODDWELL_TEST_DATA to the folder of real image sets.")
    for name in sys.argv[1:] or ("bbbc021", "blood", "defungi"):
        measure(Path(data).resolve() / name)
