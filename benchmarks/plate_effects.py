"""Whether centring plates on their solvent controls helps, on the BBBC021 well profiles.

    ODDWELL_TEST_DATA=folder python benchmarks/plate_effects.py

Each round hides two modes of action from training, and screens plates that training never saw.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from oddwell.analysis.correction import FEWEST_WELLS, ControlReference
from oddwell.rejection.prototype import PrototypeRejector

SOLVENT, FOLDS, HIDDEN = "DMSO", 3, 2
SHIFTS = (0.25, 1)  # added to each screened plate, in units of the real plates' median shift

Figure = tuple[tuple[str, str, str], Iterable[bool]]  # case, setting and column; each outcome

table = pd.read_csv(Path(os.environ["ODDWELL_TEST_DATA"]) / "bbbc021_profiles" / "wells.csv")
X = table.filter(regex="^(?!Metadata_)").to_numpy()
plates, wells, labels = (table[f"Metadata_{c}"].to_numpy(str) for c in ("Plate", "Well", "moa"))
solvent = labels == SOLVENT
plate_names, plate_of = np.unique(plates, return_inverse=True)
rng = np.random.default_rng(0)


def splits() -> Iterator[tuple[str, np.ndarray]]:
    """The wells of the plates to screen: a third of the plates, or of the weeks of imaging."""
    weeks = np.unique([plate.split("_")[0] for plate in plates], return_inverse=True)[1]
    for fold in range(FOLDS):
        yield "New plates", plate_of % FOLDS == fold
        yield "New weeks", weeks % FOLDS == fold


def simulated_shifts() -> np.ndarray:
    """A shift for each well's plate, as large in each feature as real ones, in a new direction."""
    centres = np.array([X[solvent & (plates == plate)].mean(0) for plate in plate_names])
    usual = 1.48 * np.median(np.abs(centres - np.median(centres, axis=0)), axis=0)
    return (usual * rng.standard_normal(centres.shape))[plate_of]


def corrected(vectors: np.ndarray, reference: ControlReference) -> tuple[np.ndarray, np.ndarray]:
    """The vectors less their plates' offsets, and whether each well's plate had one."""
    vectors, applied = vectors.copy(), np.zeros(len(vectors), bool)
    for plate in (plates == name for name in plate_names):
        offset = reference.offset(vectors[plate & solvent], wells[plate & solvent])
        if offset is not None:
            vectors[plate] -= offset
            applied |= plate
    return vectors, applied


def screen(split: str, screened: np.ndarray, hidden: np.ndarray) -> Iterator[Figure]:
    train = ~screened & ~np.isin(labels, hidden)
    controls, taught = train & solvent, np.unique(labels[train & ~solvent])
    means = [X[train & (labels == label)].mean(0) for label in taught]
    reference = ControlReference.fit(X[controls], plates[controls], wells[controls], means)
    known, new = screened & np.isin(labels, taught), screened & np.isin(labels, hidden)
    cases = {split: X}
    if split == "New plates":
        cases |= {f"{split}, shifted {size}×": X + size * simulated_shifts() for size in SHIFTS}
    for setting in ("off", "on"):
        fitted = corrected(X, reference)[0] if setting == "on" else X
        model = PrototypeRejector().fit(fitted[train], labels[train], plates[train])
        for case, vectors in cases.items():
            if setting == "on":
                vectors, applied = corrected(vectors, reference)
                yield (case, setting, "corrected"), applied[screened]
            calls = model.predict(vectors)
            yield (case, setting, "known"), (calls == labels)[known]
            yield (case, setting, "solvent"), (calls == labels)[screened & solvent]
            yield (case, setting, "new rejected"), calls[new] == "novel"
            yield (case, setting, "new as solvent"), calls[new] == SOLVENT
    for kind, modes in (("known", taught), ("new", hidden)):
        for mode in modes:
            impostors = X[screened & (labels == mode)][:6]
            if len(impostors) >= FEWEST_WELLS:
                offset = reference.offset(impostors, np.arange(len(impostors)))
                yield (f"Controls of a {kind} mode", "on", "corrected"), [offset is not None]


def main() -> None:
    figures = defaultdict(list)
    modes = rng.permutation(np.unique(labels[~solvent])).reshape(-1, HIDDEN)
    for (split, screened), hidden in product(splits(), modes):
        for key, outcomes in screen(split, screened, hidden):
            figures[key].extend(outcomes)
    shares = pd.Series({key: 100 * np.mean(outcomes) for key, outcomes in figures.items()})
    print(shares.unstack().round().to_string(na_rep=""))


if __name__ == "__main__":
    main()
