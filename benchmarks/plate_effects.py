"""What anchoring plates on their solvent wells does, on the BBBC021 well profiles.

    ODDWELL_TEST_DATA=folder python benchmarks/plate_effects.py

Each round hides two modes of action from training, and screens plates that training never saw.
"""

import os
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from oddwell.analysis.anchors import Anchors
from oddwell.analysis.answers import answer_series, answer_wells
from oddwell.analysis.blends import Blends
from oddwell.analysis.screen import Screen
from oddwell.rejection.prototype import PrototypeRejector

SOLVENT, FOLDS, HIDDEN = "DMSO", 3, 2

table = pd.read_csv(Path(os.environ["ODDWELL_TEST_DATA"]) / "bbbc021_profiles" / "wells.csv")
X = table.filter(regex="^(?!Metadata_)").to_numpy()
labels, compounds = table.Metadata_moa.to_numpy(str), table.Metadata_Compound.to_numpy(str)
solvent, nothing = labels == SOLVENT, X[:0]
plates = np.unique(table.Metadata_Plate, return_inverse=True)[1]
weeks = np.unique(table.Metadata_Plate.str.split("_").str[0], return_inverse=True)[1]


def layout(screened, series, is_control):
    wells = {"plate": plates, "dose": table.Metadata_Concentration, "series": series}
    wells |= {"role": np.where(is_control, "negative", "sample"), "images": 1, "dose_unit": "µM"}
    wells = pd.DataFrame(wells)[screened].reset_index(drop=True)
    return wells.assign(treatment=wells.groupby(["series", "dose"]).ngroup())


def as_they_are(train, screened):
    return PrototypeRejector().fit(X[train], labels[train], plates[train]).predict(X[screened])


def anchored(train, screened):
    anchors = Anchors(X, plates, solvent & train)
    centred = X[train] - [anchors.centre_for(row) for row in np.flatnonzero(train)]
    centred += X[solvent & train].mean(axis=0)
    names, codes = np.unique(np.where(solvent, "", labels)[train], return_inverse=True)
    holdouts = np.where(solvent, plates.astype(str), compounds)[train]
    blends = Blends.fit(centred, codes, 0, nothing).calibrated(centred, codes, holdouts, nothing)
    wells = layout(screened, pd.factorize(compounds)[0], solvent)
    screen = Screen(wells, X[screened], nothing, 0, blends)
    answers, calls = answer_wells(screen, answer_series([screen]), 0.05), [*names[1:], SOLVENT]
    return np.array(["novel" if well.is_new else calls[well.nearest] for well in answers])


def activity():
    """Each week is a run. One solvent address at a time is passed off as a compound."""
    real, false = [], []
    for week, address in product(np.unique(weeks), np.unique(table.Metadata_Well[solvent])):
        screened, passed_off = weeks == week, solvent & (table.Metadata_Well == address)
        wells = layout(screened, pd.factorize(compounds)[0], solvent & ~passed_off)
        for one in answer_series([Screen(wells, X[screened], nothing, 0, None)]):
            (false if solvent[screened][one.rows[0]] else real).append(one.active)
    print(f"Active: {np.mean(real):.0%} of compounds, and {sum(false)} of {len(false)} solvents")


def main():
    figures = defaultdict(list)
    modes = np.random.default_rng(0).permutation(np.unique(labels[~solvent])).reshape(-1, HIDDEN)
    splits = {"New plates": plates, "New weeks": weeks}
    for split, fold, hidden, way in product(splits, range(FOLDS), modes, (as_they_are, anchored)):
        screened = splits[split] % FOLDS == fold
        train = ~screened & ~np.isin(labels, hidden)
        calls, truth = way(train, screened), labels[screened]
        known, new = np.isin(truth, labels[train & ~solvent]), np.isin(truth, hidden)
        for column, outcomes in {
            "known": (calls == truth)[known],
            "solvent": (calls == truth)[truth == SOLVENT],
            "new rejected": calls[new] == "novel",
            "new as solvent": calls[new] == SOLVENT,
        }.items():
            figures[split, way.__name__, column].extend(outcomes)
    shares = pd.Series({key: 100 * np.mean(outcomes) for key, outcomes in figures.items()})
    print(shares.unstack().round().to_string())
    activity()


if __name__ == "__main__":
    main()
