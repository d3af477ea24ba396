"""How well the default model calls known phenotypes and rejects unknown ones.

    python benchmarks/open_set.py LABELS.csv [--split compound] [--rounds 15]

The table has `file` and `label`, and may have `plate`, `well`, `group` and `compound`. Each round
takes four classes as known. It holds out a fifth of each one's groups (wells, else `group`, else
images), or one of its compounds, and trains on the rest. The held-out images are then screened
with all those of the other classes. Figures are percentages, averaged over the rounds.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from oddwell.evaluation.metrics import auroc, is_rejected
from oddwell.features.augmentation import Original, drift_shifts
from oddwell.features.extractor import Extractor
from oddwell.features.network import build_network
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.imaging.reading import read_header, read_image
from oddwell.imaging.source import ImageSource
from oddwell.rejection.drift import Drift
from oddwell.rejection.model import ScreeningModel
from oddwell.rejection.prototype import PrototypeRejector

KNOWN_CLASSES = 4


class ImageSet:
    """A label table, and the network that `oddwell train` would build for its images."""

    def __init__(self, path):
        self.table = table = pd.read_csv(path, dtype=str)
        self.labels = table.label.to_numpy(str)
        wells = table.plate + " " + table.well if "well" in table else None
        self.wells = np.full(len(table), "") if wells is None else wells.to_numpy(str)
        self.groups = table.get("group", table.file).to_numpy(str) if wells is None else self.wells
        self.sources = [ImageSource.of(path.resolve().parent / file) for file in table.file]
        self.settings = Preprocessing.suggest([read_header(one) for one in self.sources[:20]])
        self.extractor = Extractor(build_network(self.settings))

    def read(self, row):
        return read_image(self.sources[row], self.settings.channels, self.settings.projection)

    def vectors(self, images):
        prepared = map(self.extractor.prepare, images)
        return np.array([self.extractor.extract([tiles])[0].vector for tiles in prepared])

    def shifts(self, rows, vectors):
        return drift_shifts(self.extractor, map(Original, map(self.read, rows), vectors))


def training_sets(labels, groups, split, random):
    """Masks (n,) without end. Every choice of known classes comes before any is repeated."""
    choices = random.permutation(list(itertools.combinations(np.unique(labels), KNOWN_CLASSES)))
    for known in itertools.cycle(choices):
        training = np.isin(labels, known)
        for name in known:
            own = random.permutation(np.unique(groups[labels == name]))
            held_out = own[: 1 if split == "compound" else max(len(own) // 5, 1)]
            training[(labels == name) & np.isin(groups, held_out)] = False
        yield training


def figures(level, decisions, labels, classes):
    known, rejected = np.isin(labels, classes), is_rejected(decisions.calls)
    return {
        "level": level,
        "Known, called right": np.mean((decisions.calls == labels)[known]),
        "Unknown, rejected": np.mean(rejected[~known]),
        "Known, rejected": np.mean(rejected[known]),
        "AUROC": auroc(decisions.novelty[known], decisions.novelty[~known]),
    }


def measure(images, split, rounds):
    labels, wells, random = images.labels, images.wells, np.random.default_rng(0)
    groups = images.table.compound.to_numpy(str) if split == "compound" else images.groups
    X = images.vectors(map(images.read, range(len(labels))))
    drifted = 2 * images.extractor.recipe.drift_images  # a round trains on about half
    sample = random.permutation(len(X))[:drifted]
    drift = Drift.of(images.shifts(sample, X[sample]), X[sample])
    label_of_well = pd.Series(labels).groupby(wells).first()
    for training in itertools.islice(training_sets(labels, groups, split, random), rounds):
        examples = (column[training] for column in (X, labels, groups, wells))
        model = ScreeningModel.fit(PrototypeRejector(), *examples, drift.without(X[~training]))
        tested, classes = ~training, model.images.classes_
        yield figures("images", model.images.decide(X[tested]), labels[tested], classes)
        names, decisions = model.decide_wells(X[tested], wells[tested])
        if len(names):
            yield figures("wells", decisions, label_of_well[names].to_numpy(str), classes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labels", type=Path)
    parser.add_argument("--split", choices=["group", "compound"], default="group")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    results = pd.DataFrame(measure(ImageSet(options.labels), options.split, options.rounds))
    print((100 * results.groupby("level").mean()).round(1).to_string())
