"""A simulated campaign on disk: labelled training plates, two weeks of screening, and the truth."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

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
WILD_TYPE, RESISTANT = "wild type", "resistant"
PARTLY = "partly "  # before the truth of a field in which only some spores are changed
SECOND_WEEK_DEFOCUS = 0.8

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
RESISTED: dict[str, float | None] = {"SIM-002": 2.0, "SIM-005": None}  # that strain's EC50s
FAULTS = {("C07", 2): "blurred", ("F07", 1): "blank"}  # on the first plate


class Plate(NamedTuple):
    name: str
    week: int
    strain: str = WILD_TYPE
    is_spoilt: bool = False  # its positive control is missing, and a hit reached the inert columns


PLATES = (
    Plate("simulated-plate-1", 1),
    Plate("simulated-plate-2", 1),
    Plate("simulated-plate-3", 2),
    Plate("simulated-plate-4", 2, RESISTANT),
    Plate("simulated-plate-5", 2, is_spoilt=True),
)


class Field(NamedTuple):
    content: str  # a phenotype or a fault
    share: float = 1  # of its spores that show it
    defocus: float = 0

    @property
    def truth(self) -> str:
        if self.content in FAULTS.values():
            return Outcome.UNUSABLE.value
        return NORMAL if self.share < 0.05 else PARTLY * (self.share < 0.85) + self.content


class Week(NamedTuple):
    plates: Path  # a folder of plates, named as an ImageXpress names them
    platemap: Path


@dataclass(frozen=True)
class Demo:
    """Where the simulated campaign was written, and what is really in it."""

    labels: Path  # a training table
    weeks: list[Week]
    truth: dict[str, str]  # by the absolute path of each screened file
    known: tuple[str, ...] = KNOWN
    unseen: tuple[str, ...] = UNSEEN


def true_ec50(compound: str, strain: str) -> float | None:
    usual = COMPOUNDS[compound][1]
    return RESISTED.get(compound, usual) if strain == RESISTANT else usual


def write_demo(
    folder: Path | str,
    *,
    small: bool = False,
    weeks: int = 2,
    seed: int = 0,
    progress: Callable[[int, int], object] | None = None,
) -> Demo:
    """Draw the campaign into `folder`, calling `progress(done, total)` after each field.

    `small` draws smaller fields, and one plate in the first week. The same seed always gives the
    same files.
    """
    folder = Path(folder).resolve()
    size = SMALL_SIZE if small else SIZE
    labels = _training_table(replicates=2 if small else 3)
    plates = [p for p in PLATES if p.week <= weeks and not (small and p == PLATES[1])]
    screened = {file: field for plate in plates for file, field in _fields(plate)}
    contents = [*zip(labels["file"], map(Field, labels["label"]), strict=True), *screened.items()]

    def write(index: int) -> None:
        file, field = contents[index]
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / file, _draw(field, size, np.random.default_rng([seed, index])))

    with ThreadPoolExecutor(4) as pool:
        for done, _ in enumerate(pool.map(write, range(len(contents))), start=1):
            if progress:
                progress(done, len(contents))

    written = [Week(folder / f"week-{n}", folder / f"week-{n}.csv") for n in range(1, weeks + 1)]
    for number, week in enumerate(written, 1):
        maps = [_platemap(plate) for plate in plates if plate.week == number]
        pd.concat(maps).to_csv(week.platemap, index=False)
    labels.to_csv(folder / "labels.csv", index=False)
    truth = {str(folder / file): field.truth for file, field in screened.items()}
    return Demo(folder / "labels.csv", written, truth)


def _draw(field: Field, size: int, rng: np.random.Generator) -> np.ndarray:
    if field.content == "blank":
        return draw_blank(rng, size=size)
    if field.content == "blurred":
        return draw_field(NORMAL, rng, size=size, defocus=9)
    strength = field.share * rng.uniform(0.88, 1)
    return draw_field(field.content, rng, size=size, strength=strength, defocus=field.defocus)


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


def _platemap(plate: Plate) -> pd.DataFrame:
    """Controls alternate down the outer columns, with a dose series in each column between."""
    solvent = ("DMSO", None, None, Role.NEGATIVE, NORMAL)
    positive = ("REF-101", 10, "µM", Role.POSITIVE, POSITIVE)
    rows = []
    for row, letter in enumerate(ROWS):
        samples = [(compound, DOSES[row], "µM", Role.SAMPLE, None) for compound in COMPOUNDS]
        first, last = (positive, solvent) if row % 2 else (solvent, positive)
        for column, content in enumerate([first, *samples, last], start=1):
            rows.append((plate.name, f"{letter}{column:02d}", *content, plate.strain))
    columns = ["plate", "well", "compound", "dose", "unit", "role", "expected", "strain"]
    return pd.DataFrame(rows, columns=columns)


def _fields(plate: Plate) -> Iterator[tuple[str, Field]]:
    defocus = SECOND_WEEK_DEFOCUS * (plate.week - 1)
    for well, site in product(_platemap(plate).itertuples(), SITES):
        content, share = well.expected, 1.0
        if well.role == Role.SAMPLE:
            content, ec50 = COMPOUNDS[well.compound][0], true_ec50(well.compound, plate.strain)
            share = 1 / (1 + (ec50 / well.dose) ** HILL_SLOPE) if ec50 else 0
        if plate.is_spoilt and well.role == Role.POSITIVE:
            content = NORMAL
        elif plate.is_spoilt and share == 0:
            content, share = UNSEEN[1], 1
        if plate == PLATES[0]:
            content = FAULTS.get((well.well, site), content)
        file = _file(f"week-{plate.week}", plate.name, well.well, site)
        yield file, Field(content, share, defocus)
