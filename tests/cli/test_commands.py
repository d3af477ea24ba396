import json
import re
import shutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from oddwell import Client
from oddwell.cli import app
from oddwell.errors import ConflictError
from oddwell.screening import runs
from oddwell.settings import Settings
from oddwell.simulation.demo import COMPOUNDS, RESISTANT, UNSEEN, true_ec50
from oddwell.training.train import FitSettings, train
from tests.support.lab import (
    ASSAY,
    ODDWELL,
    TRAINED,
    drain,
    oddwell,
    read_table,
    screen,
    write_table,
)


@pytest.fixture
def command(ledger):
    """Runs a command that needs no worker, in this process, and gives what it printed."""

    def invoke(*arguments):
        environment = ledger.settings.to_environment()
        done = CliRunner().invoke(
            app, list(map(str, arguments)), env=environment, catch_exceptions=False
        )
        assert done.exit_code == 0, done.output
        return done.output

    return invoke


def test_help_imports_nothing_heavy():
    script = "import sys, oddwell.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pandas", "sqlalchemy", "tensorflow", "celery"} & set(loaded)


def test_everyday_commands_import_only_what_they_use(ledger, pictures, tmp_path):
    run = screen(ledger, pictures.plate)
    ledger.engine.dispose()
    heavy = {"alembic", "scipy", "sklearn", "cv2", "tifffile", "psycopg", "celery"}
    commands = {
        ("status",): {"pandas", "numpy"},
        ("status", run): {"pandas"},
        ("export", run, "--output", str(tmp_path / "images.csv")): set(),
    }
    for arguments, unused in commands.items():
        environment = ledger.settings.to_environment() | {"PYTHONPROFILEIMPORTTIME": "1"}
        done = subprocess.run(
            [*ODDWELL, *arguments], env=environment, capture_output=True, text=True, check=True
        )
        loaded = set(re.findall(r"\| +(\w+)", done.stderr))
        assert "sqlalchemy" in loaded and not loaded & (heavy | unused), arguments
        assert not (ledger.settings.home / "ledger.sqlite-wal").exists()


def test_the_demo_finds_its_campaigns_truth_and_says_that_it_is_simulated(tmp_path):
    done = oddwell(Settings(tmp_path), "demo", "--small")
    assert "simulated" in done.stdout and done.stdout.rstrip().endswith("up")
    assert "tensorflow" not in done.stderr.lower()
    shares = re.findall(r"(?:called so|rejected) +([\d.]+)%$", done.stdout.split("truth")[1], re.M)
    assert len(shares) == 7 and min(map(float, shares)) > 50

    table = Client(tmp_path).campaign("simulated-fungus-small").query("role == 'sample'")
    for one in table.drop_duplicates(["compound", "strain"]).itertuples():
        look, ec50 = COMPOUNDS[one.compound][0], true_ec50(one.compound, one.strain)
        assert one.active == bool(ec50)
        if ec50:
            assert one.mode == ("novel" if look in UNSEEN else look)
            assert one.retest == ("not retested" if one.strain == RESISTANT else "confirmed")
        if ec50 and one.strain != RESISTANT:
            assert ec50 / 2.5 < one.ec50 < ec50 * 2.5
    report = (tmp_path / "demo" / "simulated-fungus-small" / "report.html").read_text()
    for words in (
        "8 are active",
        "4 look like nothing known",
        "times less potent with strain resistant",
        "SIM-005 is active with strain wild type, but not with strain resistant",
        "1 plate whose controls failed: simulated-plate-5",
    ):
        assert words in report


def test_a_run_with_a_broken_image_finishes_and_names_it(ledger, pictures, command, tmp_path):
    plate = shutil.copytree(pictures.plate, tmp_path / "plate1")
    (plate / "plate1_B02_s1.tif").write_bytes(b"no image")
    name = "[red]week 1[/red]"
    done = oddwell(ledger.settings, "submit", plate, "--assay", ASSAY, "--name", name, "--wait")
    assert f"Run {name}: finished" in done.stdout and TRAINED[0] in done.stdout
    assert "plate1_B02_s1.tif" in done.stdout and "plate1_B02_s1.tif" in done.stderr
    assert json.loads(command("status", name, "--json"))["outcomes"]["error"] == 1
    command("export", name, "--output", tmp_path / "out.csv")
    assert len(read_table(tmp_path / "out.csv")) == 48


def test_a_mistake_gets_one_line(ledger):
    done = oddwell(ledger.settings, "export", "absent", "-o", "out.csv", status=1)
    assert (
        done.stderr == "Error: There is no run named 'absent'. `oddwell status` lists the runs.\n"
    )


def test_status_says_why_nothing_moves(command, pictures):
    command("submit", pictures.plate, "--assay", ASSAY)
    assert "plate1: No worker is alive" in command("status")
    command("cancel", "plate1")
    assert "cancelled" in command("status", "plate1")


def test_a_map_is_previewed_and_corrected(ledger, command, pictures, corner, tmp_path):
    submit = ("submit", corner, "--assay", ASSAY, "--new-assay", "--pixel-size", 0.5, "--platemap")
    assert "is there already" in command(*submit, pictures.platemap)
    corrected = write_table(tmp_path / "map.csv", [{"well": "B02", "compound": "corrected"}])
    said = command("platemap", "plate1", corrected, "--dry-run", "--remap", "replace")
    assert "1 well changed, 23 cleared" in said and re.search("B02 +007 at 3 µM +corrected", said)
    with pytest.raises(ConflictError, match="1 well changed, 23 left out of this map and kept"):
        command(*submit, corrected)
    assert "B02: 007 at 3 µM → corrected" in command(*submit, corrected, "--remap", "merge")
    assert "B02: corrected → 007 at 3 µM" in command("platemap", "plate1", pictures.platemap)


def test_retry_leaves_a_cancelled_run_so(ledger, command, corner):
    (corner / "plate1_B02_s1.tif").write_bytes(b"no image")
    runs.rescore(ledger, screen(ledger, corner))
    command("cancel", "plate1")
    assert "when it goes on: oddwell resume plate1" in command("retry", "plate1")
    assert json.loads(command("status", "plate1", "--json"))["state"] == "cancelled"


def test_versions_and_the_schedule(ledger, command, pictures):
    screen(ledger, pictures.plate)
    command("pin", "--assay", ASSAY)
    assert re.search(r"1 +pinned +prototype +3 +48", command("models"))
    said = command("schedule", "--assay", ASSAY, "3:30", "--timezone", "Asia/Tokyo")
    assert "03:30 (Asia/Tokyo)" in said
    assert "already had that version" in command("rescore", "plate1")
    command("unpin", "--assay", ASSAY)
    train(ledger, pictures.labels, ASSAY, "tester", FitSettings(false_reject=0.5))
    drain(ledger)
    assert re.search(r"Calls changed since version 1: [1-9]", command("rescore", "plate1"))


def test_evaluate_writes_a_report_and_leaves_no_assay(command, pictures, tmp_path):
    options = ("--rounds", 2, "--method", "prototype", "--unknown", TRAINED[2])
    said = command("evaluate", pictures.labels, *options, "--output", tmp_path / "report")
    assert "prototype" in said and list((tmp_path / "report").glob("*.html"))
    assert command("models").count("Assay ") == 1 and "evaluation" not in command("status")
