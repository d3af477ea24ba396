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


def test_ampicillin_is_active_and_untreated_worms_are_not(real_data, tmp_path):
    wells = pd.read_csv(real_data / "bbbc010" / "platemap.csv")
    untreated, column = wells.role == "negative", wells.well.str[1:].astype(int)
    for name, passed_off in {
        "a row": wells.well.str.startswith("A"),
        "a column": (column == 24) & ~wells.well.str.startswith("A"),
        "scattered": wells.well.isin(["B14", "C17", "D20", "C22"]),
    }.items():
        wells.loc[untreated & passed_off, ["compound", "role"]] = name, "sample"
    wells.to_csv(tmp_path / "map.csv", index=False)

    settings, images = Settings(tmp_path / "home"), real_data / "bbbc010" / "images"
    options = ("--assay", "worms", "--new-assay", "--platemap", tmp_path / "map.csv", "--wait")
    oddwell(settings, "submit", images, *options)
    oddwell(settings, "export", "images", "--level", "compound", "-o", tmp_path / "out.csv")
    active = pd.read_csv(tmp_path / "out.csv").dropna(subset="active").set_index("compound").active
    inactive = dict.fromkeys(["a row", "a column", "scattered"], False)
    assert active.to_dict() == inactive | {"ampicillin": True}

    oddwell(settings, "platemap", "images", real_data / "bbbc010" / "platemap.csv")
    oddwell(settings, "report", "images", "-o", tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text()
    assert "1 image could not be read" in report  # D24 lacks a channel
    assert "The controls" in report and 'alt="ampicillin, ' in report
