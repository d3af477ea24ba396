"""Full-size simulated frames for timing. Each file's pixels differ, so none is ever cached."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import tifffile

from oddwell.plates.wells import Well
from oddwell.simulation.demo import KNOWN, UNSEEN
from oddwell.simulation.fields import draw_field
from tests.support.lab import write_table

SIZE = 2160
PHENOTYPES = (*KNOWN, *UNSEEN)
SCENES = 4  # of each phenotype: drawing is slow, so frames are turned, shifted and noisy copies
TRAINING_IMAGES = 30
SOLVENT_COLUMNS = (0, 18)  # which show the first phenotype


def draw_screen(folder, images):
    """Give a folder of labelled frames, and a plate of `images` frames without and with LZW."""
    labels, plain, lzw = folder / "labels", folder / f"plain-{images}", folder / f"lzw-{images}"
    files = [
        (phenotype, [(labels / phenotype / f"frame{number}.tif", None)])
        for phenotype in KNOWN
        for number in range(TRAINING_IMAGES)
    ]
    for number in range(images):
        name = f"plate_{Well(*divmod(number % 384, 24)).name}_s{number // 384 + 1}.tif"
        files.append((PHENOTYPES[number % 6], [(plain / name, None), (lzw / name, "lzw")]))

    def write(seed):
        phenotype, targets = files[seed]
        if not all(path.exists() for path, _ in targets):
            pixels = draw_frame(phenotype, np.random.default_rng(seed))
            for path, compression in targets:
                path.parent.mkdir(parents=True, exist_ok=True)
                tifffile.imwrite(path, pixels, compression=compression)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(len(files))))
    return labels, plain, lzw


def write_platemap(path):
    """Two columns of solvent, and 22 compounds at eight doses in duplicate."""
    rows = [
        {"well": Well(row, column).name}
        | (
            {"compound": "DMSO", "dose (uM)": ""}
            if column in SOLVENT_COLUMNS
            else {"compound": f"c{column}", "dose (uM)": 3 ** (row % 8)}
        )
        for row in range(16)
        for column in range(24)
    ]
    return write_table(path, rows)


def draw_frame(phenotype, random):
    scene = np.rot90(_scene(phenotype, int(random.integers(SCENES))), random.integers(4))
    top, left = random.integers(0, len(scene) - SIZE, 2)
    noise = random.integers(0, 4, (SIZE, SIZE), np.uint16)
    return scene[top : top + SIZE, left : left + SIZE] + noise


@cache
def _scene(phenotype, number):
    random = np.random.default_rng([PHENOTYPES.index(phenotype), number])
    return draw_field(phenotype, random, size=SIZE + 200)
