"""Simulated plates that have solvent wells, and a lab whose model knows its solvent."""

import shutil

import cv2
import numpy as np
import pytest
import tifffile

from oddwell.ledger.database import Ledger
from oddwell.settings import Settings
from oddwell.simulation.fields import draw_blank, draw_field
from oddwell.training.train import train
from tests.support.lab import ASSAY, NEW, SIZE, TRAINED, drain, read_table, write_table

SOLVENT, KNOWN, OTHER = TRAINED


def as_it_is(field):
    return field


def next_week(field):
    """Softer focus, a weaker and crooked lamp, and more noise."""
    lamp = 0.6 + 0.1 * np.linspace(-1, 1, SIZE)
    noise = np.random.default_rng(int(field.sum())).normal(0, 12, field.shape)
    return cv2.GaussianBlur(field, (0, 0), 0.6) * lamp + noise


def drawn(look, strength=1.0):
    return lambda random: draw_field(look, random, size=SIZE, strength=strength)


def dimmed(random):
    return drawn(SOLVENT)(random) / 5


def cleared(random):
    return random.normal(np.median(drawn(SOLVENT)(random)), 20, (SIZE, SIZE))


def dark(random):
    return draw_blank(random, size=SIZE)


def plate(folder, compounds, optics=as_it_is, seed=0, columns=None):
    """`compounds` gives the ways to draw each one's wells. Returns the options to screen it.

    `columns(compound, number)` gives more of a well's row in the map.
    """
    folder.mkdir(parents=True)
    random, rows = np.random.default_rng(seed), []
    for letter, (compound, wells) in zip("ABCDEFGH", compounds.items(), strict=False):
        for column, draw in enumerate(wells, 1):
            well = f"{letter}{column:02}"
            rows.append({"well": well, "compound": compound})
            rows[-1] |= columns(compound, column) if columns else {}
            for site in (1, 2):
                field = optics(draw(random).astype(np.float32)).clip(0).astype(np.uint16)
                tifffile.imwrite(folder / f"{folder.name}_{well}_s{site}.tif", field)
    return {"path": folder, "platemap": write_table(folder.with_suffix(".csv"), rows)}


USUAL = {
    "DMSO": [drawn(SOLVENT)] * 8,
    "inert": [drawn(SOLVENT)] * 3,
    "known": [drawn(KNOWN)] * 3,
    "half": [drawn(KNOWN, 0.5)] * 3,
    "new": [drawn(NEW)] * 3,
}


@pytest.fixture(scope="session")
def solvent_labels(pictures, tmp_path_factory):
    rows = [
        row | {"role": "negcon" if row["label"] == SOLVENT else ""}
        for row in read_table(pictures.labels)
    ]
    return write_table(tmp_path_factory.mktemp("labels") / "labels.csv", rows)


@pytest.fixture(scope="session")
def anchored_home(solvent_labels, tmp_path_factory):
    ledger = Ledger(Settings(tmp_path_factory.mktemp("anchored")))
    train(ledger, solvent_labels, ASSAY, "tester")
    drain(ledger)
    ledger.engine.dispose()
    return ledger.settings.home


@pytest.fixture
def anchored(anchored_home, tmp_path):
    ledger = Ledger(Settings(shutil.copytree(anchored_home, tmp_path / "home")))
    yield ledger
    ledger.engine.dispose()
