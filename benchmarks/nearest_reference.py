"""How often a treatment's nearest reference has its mode of action, on BBBC021.

    ODDWELL_TEST_DATA=folder python -m benchmarks.nearest_reference

As in Ljosa et al. 2013, a treatment is a compound at one dose, and may match any treatment of
another compound. The stricter figure leaves out its week of imaging too. No label shapes the space.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from oddwell import Client
from oddwell.analysis.screen import Screen
from oddwell.analysis.similarity import LookSpace, similarities
from oddwell.intake.assays import Imaging
from oddwell.intake.submit import Request, submit
from oddwell.ledger.database import Ledger
from oddwell.screening.answers import MOST_DIFFERENCES
from oddwell.settings import Settings

DATA = Path(os.environ["ODDWELL_TEST_DATA"])
SOLVENT = "DMSO"


def cellprofiler():
    table = pd.read_csv(DATA / "bbbc021_profiles" / "wells.csv")
    wells = table.filter(like="Metadata_").set_axis(
        ["plate", "well", "compound", "dose", "mode"], axis=1
    )
    return wells, table.filter(regex="^(?!Metadata_)").to_numpy()


def own_features():
    images = pd.read_csv(DATA / "bbbc021" / "labels.csv")
    images["file"] = [str(DATA.resolve() / "bbbc021" / file) for file in images.file]
    with tempfile.TemporaryDirectory() as name:
        home, client = Path(name), Client(name)
        images[["file", "plate", "well", "site"]].to_csv(home / "images.csv", index=False)
        request = Request(home / "images.csv", "cells", "benchmark", new_assay=Imaging())
        client.wait(run := submit(Ledger(Settings(home)), request).run)
        client.export(run, home / "wells.parquet", "well", features=True)
        features = pd.read_parquet(home / "wells.parquet")
    wells = images.drop_duplicates(["plate", "well"]).rename(
        columns={"label": "mode", "dose_um": "dose"}
    )
    features = features.set_index(["Metadata_Plate", "Metadata_Well"]).filter(like="CNN_")
    places = pd.MultiIndex.from_frame(wells[["plate", "well"]])
    return wells.reset_index(drop=True), features.loc[places].to_numpy()


def accuracy(wells, profiles):
    """With no solvent wells, effects are taken from the mean of all wells."""
    solvent = wells["mode"] == SOLVENT
    wells = wells.assign(
        week=wells.plate.str.split("_").str[0], images=1, plate=pd.factorize(wells.plate)[0]
    )
    wells["role"] = np.where(solvent, "negative", "sample")
    wells["treatment"] = wells["series"] = wells.groupby(["compound", "dose"]).ngroup()
    screen = Screen(wells, profiles, profiles[:0], 0, None)
    members = [own.index.to_numpy() for _, own in wells[~solvent].groupby("treatment")]
    if screen.own:
        differences = screen.differences(MOST_DIFFERENCES, ["treatment"])
        effects = [screen.effects(rows).mean(axis=0) for rows in members]
        errors = [screen.errors(rows).mean() for rows in members]
    else:
        pairs = [profiles[rows[:2]] for rows in members if len(rows) > 1]
        differences = np.array([(one - other) / np.sqrt(2) for one, other in pairs])
        effects = [profiles[rows].mean(axis=0) - profiles.mean(axis=0) for rows in members]
        errors = [1 / len(rows) for rows in members]
    looks = LookSpace.fit(differences, 0).looks(np.array(effects), np.array(errors))
    cosines, first = similarities(looks, looks), wells.loc[[rows[0] for rows in members]]
    same = {
        name: np.equal.outer(*[first[name].to_numpy()] * 2) for name in ("compound", "week", "mode")
    }
    figures = []
    for barred in (same["compound"], same["compound"] | same["week"]):
        nearest = np.where(barred, -np.inf, cosines).argmax(axis=1)
        can_match = (same["mode"] & ~barred).any(axis=1)
        right = same["mode"][np.arange(len(first)), nearest][can_match]
        figures.append(f"{right.mean():.0%} ({right.sum()} of {len(right)})")
    return figures


def main():
    print("| Features | Not the same compound | Nor the same week |\n| --- | --- | --- |")
    for features in (cellprofiler, own_features):
        print(f"| {features.__name__} | {' | '.join(accuracy(*features()))} |")


if __name__ == "__main__":
    main()
