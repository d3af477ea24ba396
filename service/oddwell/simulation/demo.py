"""A simulated screen on disk: labelled training plates, plates to screen, and the truth."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from oddwell.simulation.fields import draw_blank, draw_field
from oddwell.simulation.fungus import NORMAL
from oddwell.terms import Outcome, Role

KNOWN = (NORMAL, "no germination", "short germ tubes", "dense branching")
UNSEEN = ("curled hyphae", "beaded hyphae")
POSITIVE = "no germination"
SIZE, SMALL_SIZE = 640, 320
ROWS, SITES = "ABCDEFGH", (1, 2)
DOSES = (30, 10, 3, 1, 0.3, 0.1, 0.03, 0.01)  # µM, from row A down
HILL_SLOPE = 2

# A column each, from column 2: the phenotype caused, and the EC50 in µM.
COMPOUNDS: dict[str, tuple[str, float | None]] = {
    "SIM-001": ("no germination", 1.5),
    "SIM-002": ("curled hyphae", 0.05),
    "SIM-003": ("beaded hyphae", 0.1),
    "SIM-004": ("short germ tubes", 0.6),
    "SIM-005": ("curled hyphae", 0.4),
    "SIM-006": (NORMAL, None),
    "SIM-007": ("beaded hyphae", 0.8),
    "SIM-008": ("dense branching", 4.0),
    "SIM-009": (NORMAL, None),
    "SIM-010": ("no germination", 0.2),
}
FAULTS = {("C07", 2): "blurred", ("F07", 1): "blank"}  # on the first plate


@dataclass(frozen=True)
class Demo:
    """Where the simulated screen was written, and what is really in it."""

    labels: Path  # a training table
    plates: Path  # a folder of plates, named as an ImageXpress names them
    platemap: Path
    truth: dict[str, str]  # the absolute path of each screened file: a phenotype, or "unusable"
    known: tuple[str, ...] = KNOWN
    unseen: tuple[str, ...] = UNSEEN


def write_demo(
    folder: Path | str,
    *,
    small: bool = False,
    seed: int = 0,
    progress: Callable[[int, int], object] | None = None,
) -> Demo:
    """Draw the screen into `folder`, calling `progress(done, total)` after each field.

    `small` draws one plate of smaller fields. The same seed always gives the same files.
    """
    folder = Path(folder).resolve()
    size = SMALL_SIZE if small else SIZE
    labels = _training_table(replicates=2 if small else 3)
    platemap = _platemap(["simulated-plate-1", "simulated-plate-2"][: 1 if small else 2])
    screened = _screened_fields(platemap, np.random.default_rng(seed))
    contents = [*zip(labels["file"], labels["label"], strict=True), *screened.items()]

    def write(index: int) -> None:
        file, content = contents[index]
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / file, _draw(content, size, np.random.default_rng([seed, index])))

    with ThreadPoolExecutor(4) as pool:
        for done, _ in enumerate(pool.map(write, range(len(contents))), start=1):
            if progress:
                progress(done, len(contents))

    truth = {
        str(folder / file): Outcome.UNUSABLE.value if content in FAULTS.values() else content
        for file, content in screened.items()
    }
    demo = Demo(folder / "labels.csv", folder / "plates", folder / "platemap.csv", truth)
    labels.to_csv(demo.labels, index=False)
    platemap.to_csv(demo.platemap, index=False)
    return demo


def _draw(content: str, size: int, rng: np.random.Generator) -> np.ndarray:
    if content == "blank":
        return draw_blank(rng, size=size)
    if content == "blurred":
        return draw_field(NORMAL, rng, size=size, defocus=9)
    return draw_field(content, rng, size=size, strength=rng.uniform(0.88, 1))


def _file(folder: str, plate: str, well: str, site: int) -> str:
    return f"{folder}/{plate}/{plate}_{well}_s{site}.tif"


def _training_table(replicates: int) -> pd.DataFrame:
    """Three plates: two rows of solvent, then three reference compounds a row and phenotype."""
    rows = []
    for number, (row, label), column, site in product(
        (1, 2, 3), enumerate([NORMAL, *KNOWN]), range(3 * replicates), SITES
    ):
        plate, well = f"simulated-training-{number}", f"{ROWS[row + 1]}{column + 2:02d}"
        compound = "DMSO" if label == NORMAL else f"REF-{row - 1}{column % 3 + 1:02d}"
        rows.append((_file("training", plate, well, site), label, plate, well, site, compound))
    return pd.DataFrame(rows, columns=["file", "label", "plate", "well", "site", "compound"])


def _platemap(plates: list[str]) -> pd.DataFrame:
    """Controls alternate down the outer columns, with a dose series in each column between."""
    solvent = ("DMSO", None, None, Role.NEGATIVE, NORMAL)
    positive = ("REF-101", 10, "µM", Role.POSITIVE, POSITIVE)
    rows = []
    for plate, (row, letter) in product(plates, enumerate(ROWS)):
        samples = [(compound, DOSES[row], "µM", Role.SAMPLE, None) for compound in COMPOUNDS]
        first, last = (positive, solvent) if row % 2 else (solvent, positive)
        for column, content in enumerate([first, *samples, last], start=1):
            rows.append((plate, f"{letter}{column:02d}", *content))
    return pd.DataFrame(
        rows, columns=["plate", "well", "compound", "dose", "unit", "role", "expected"]
    )


def _screened_fields(platemap: pd.DataFrame, rng: np.random.Generator) -> dict[str, str]:
    """What each file shows. A dose near the EC50 gives a mixture of affected and normal fields."""
    fields: dict[str, str] = {}
    for (compound, dose), wells in platemap.groupby(["compound", "dose"], dropna=False):
        files = [
            _file("plates", plate, well, site)
            for plate, well in zip(wells["plate"], wells["well"], strict=True)
            for site in SITES
        ]
        if compound in COMPOUNDS:
            phenotype, ec50 = COMPOUNDS[compound]
            share = 1 / (1 + (ec50 / dose) ** HILL_SLOPE) if ec50 else 0
        else:
            phenotype, share = wells["expected"].iloc[0], 1
        affected = rng.permutation(len(files)) < round(share * len(files))
        fields |= {f: phenotype if hit else NORMAL for f, hit in zip(files, affected, strict=True)}
    for (well, site), fault in FAULTS.items():
        fields[_file("plates", platemap["plate"].iloc[0], well, site)] = fault
    return dict(sorted(fields.items()))
