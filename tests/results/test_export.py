import shutil

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pycytominer
import pytest

from oddwell.errors import InputError, NotFoundError
from oddwell.intake.submit import Request, submit
from oddwell.ledger.database import Ledger
from oddwell.results.export import export
from oddwell.settings import Settings
from tests.support.lab import ASSAY, read_table, screen, write_table

FORMULAS = ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3", "{=1+1}", "https://example.org"]


@pytest.fixture(scope="module")
def lab(trained_sqlite, pictures, tmp_path_factory):
    """A ledger with a finished run, `done`, and one that has not begun, `waiting`."""
    folder = tmp_path_factory.mktemp("export")
    ledger = Ledger(Settings(shutil.copytree(trained_sqlite.home, folder / "home")))
    rows = [
        row | {"=note": FORMULAS[index % len(FORMULAS)], "outcome": "theirs"}
        for index, row in enumerate(read_table(pictures.platemap))
    ]
    screen(ledger, pictures.plate, name="done", platemap=write_table(folder / "map.csv", rows))
    submit(ledger, Request(pictures.plate, ASSAY, "tester", name="waiting"))
    return ledger


@pytest.mark.parametrize(("level", "rows"), [("image", 48), ("well", 24), ("compound", 19)])
def test_every_format_holds_the_same_table(lab, tmp_path, level, rows):
    for suffix in ("csv", "parquet", "xlsx"):
        assert export(lab, "done", level, tmp_path / f"out.{suffix}") == rows
    parquet = pd.read_parquet(tmp_path / "out.parquet")
    options = {"dtype": {"compound": str}, "keep_default_na": False, "na_values": [""]}
    for table in (
        pd.read_csv(tmp_path / "out.csv", **options),
        pd.read_excel(tmp_path / "out.xlsx", int(level == "compound"), **options),
    ):
        assert table.compound.tolist() == parquet.compound.tolist()
        assert table.outcome.tolist() == parquet.outcome.tolist()
        np.testing.assert_allclose(table.novelty, parquet.novelty)
    assert set(parquet.compound) == {"DMSO", "007", "NA", "newcide"}
    assert (set(parquet.model_version), set(parquet.method)) == ({1}, {"prototype"})


def test_an_image_row_has_the_fixed_columns(lab, tmp_path):
    export(lab, "done", "image", tmp_path / "out.csv")
    rows = read_table(tmp_path / "out.csv")
    first = {name: rows[0][name] for name in ("plate", "well", "site", "model_version")}
    assert first == {"plate": "plate1", "well": "A01", "site": "1", "model_version": "1"}
    assert all(bool(row["phenotype"]) == (row["outcome"] == "known") for row in rows)
    assert rows[0]["map_outcome"] == "theirs"


def test_no_cell_is_a_formula(lab, tmp_path):
    for suffix in ("csv", "xlsx", "parquet"):
        export(lab, "done", "well", tmp_path / f"out.{suffix}")
    assert {row["'=note"][0] for row in read_table(tmp_path / "out.csv")} == set("'{h")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    assert set(FORMULAS) <= {cell.value for cell in cells}
    assert set(pd.read_parquet(tmp_path / "out.parquet")["=note"]) == set(FORMULAS)


@pytest.mark.parametrize("level", ["image", "well"])
def test_an_unfinished_run_shows_what_is_pending(lab, tmp_path, level):
    export(lab, "waiting", level, tmp_path / "out.csv")
    assert {(r["outcome"], r["novelty"]) for r in read_table(tmp_path / "out.csv")} == {
        ("pending", "")
    }


def test_features_load_in_pycytominer_and_anndata(lab, tmp_path):
    export(lab, "done", "image", tmp_path / "images.parquet", with_features=True)
    export(lab, "done", "well", tmp_path / "wells.h5ad")
    profiles = pd.read_parquet(tmp_path / "images.parquet")
    names = [name for name in profiles if not name.startswith("Metadata_")]
    by_well = pycytominer.aggregate(profiles, features=names, operation="mean")
    wells = anndata.read_h5ad(tmp_path / "wells.h5ad")
    assert wells.obs.well.tolist() == by_well.Metadata_Well.tolist()
    assert wells.var_names.tolist() == names and wells.obs.dose.max() == 243
    np.testing.assert_allclose(wells.X, by_well[names], atol=1e-4)


def test_a_failed_export_leaves_the_earlier_file(lab, tmp_path):
    (output := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(NotFoundError, match="no compounds"):
        export(lab, "waiting", "compound", output)
    with pytest.raises(InputError, match="must end in"):
        export(lab, "done", "image", tmp_path / "out.doc")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
