"""The main job on public images, with phenotypes and wells that training never saw."""

import pandas as pd

from oddwell.settings import Settings
from tests.support.lab import oddwell


def test_known_modes_of_action_are_named_and_others_rejected(real_data, tmp_path):
    table = pd.read_csv(real_data / "bbbc021" / "labels.csv", dtype=str)
    table["file"] = [str(real_data / "bbbc021" / file) for file in table.file]
    known = sorted(set(table.label))[:4]
    well = table.groupby(["label", "plate", "well"]).ngroup()
    trained = table.label.isin(known) & (well % 4 < 2)
    table[trained].drop(columns="compound").to_csv(tmp_path / "train.csv", index=False)
    tested = table[well % 4 == 3]
    tested[["file", "plate", "well", "site"]].to_csv(tmp_path / "test.csv", index=False)

    settings = Settings(tmp_path / "home")
    oddwell(settings, "train", tmp_path / "train.csv", "--assay", "mcf7")
    oddwell(settings, "submit", tmp_path / "test.csv", "--assay", "mcf7", "--wait")
    oddwell(settings, "export", "test", "--output", tmp_path / "calls.csv")

    calls = tested.merge(pd.read_csv(tmp_path / "calls.csv"), on="file", validate="1:1")
    inside, outside = calls[calls.label.isin(known)], calls[~calls.label.isin(known)]
    assert len(calls) == len(tested)
    assert (inside.phenotype == inside.label).mean() > 0.8
    assert outside.outcome.isin(["novel", "ambiguous"]).mean() > 0.5
