"""The tutorial's commands, as the page has them, on two simulated weeks."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from typer.main import get_command
from typer.testing import CliRunner

from oddwell import Client
from oddwell.cli import app
from oddwell.simulation.fields import draw_field
from oddwell.simulation.fungus import NORMAL
from tests.support.lab import SIZE, decisions, drain, write_table
from tests.support.review import Screened

ROOT = Path(__file__).parents[2]
TUTORIAL = ROOT / "docs" / "tutorial.md"
DOSES, EC50 = (0.1, 0.3, 1, 3, 10, 30), 0.6
ROWS = {  # compound, role, phenotype and doses
    "A": ("DMSO", "negative", NORMAL, [0] * 9),
    "B": ("captan", "positive", "no germination", [10] * 4),
    "C": ("OW-1", "", "curled hyphae", DOSES),
    "D": ("boscalid", "", "short germ tubes", [10] * 4),
    "E": ("OW-2", "", NORMAL, DOSES[-3:]),
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(block):
    return [shlex.split(line, comments=True) for line in block.splitlines()]


def draw_week(number):
    folder, random, wells = Path(f"week-{number}"), np.random.default_rng(number), []
    folder.mkdir()
    for letter, (compound, role, phenotype, doses) in ROWS.items():
        for column, dose in enumerate(doses, 1):
            well, share = f"{letter}{column:02}", dose**2 / (dose**2 + EC50**2)
            for site in (1, 2):
                field = draw_field(phenotype, random, size=SIZE, strength=share)
                tifffile.imwrite(folder / f"plate{number}_{well}_s{site}.tif", field)
            amount = f"{dose} µM" if dose else ""
            wells.append({"well": well, "compound": compound, "dose": amount, "role": role})
    write_table(Path("map.csv"), wells)


def test_the_tutorial_leads_from_a_folder_to_confirmed_actives(empty_ledger, tmp_path, monkeypatch):
    def run(block):
        for program, *arguments in commands(block):
            assert program == "oddwell"
            done = CliRunner().invoke(app, arguments, env=empty_ledger.settings.to_environment())
            assert done.exit_code == 0, done.output

    def answers():
        table = Client(empty_ledger.settings.home).campaign("botrytis")
        return table.drop_duplicates("compound").set_index("compound")

    # A waiting command does its jobs in this process, which spares starting workers for each.
    monkeypatch.setattr("oddwell.jobs.waiting.local_workers", lambda *_: [])
    monkeypatch.setattr("oddwell.jobs.waiting.keep_up", drain)
    monkeypatch.chdir(tmp_path)
    draw_week(1)
    draw_week(2)
    [shown] = blocks(TUTORIAL, "csv")
    assert set(shown.splitlines()) < set(Path("map.csv").read_text("utf-8").splitlines())
    screen, report, learn, up, refit, second_week = blocks(TUTORIAL, "sh")

    run(screen + report)
    first = pd.read_excel("compounds.xlsx", "compounds", index_col="compound")
    assert first.active[["OW-1", "boscalid", "OW-2"]].tolist() == [True, True, False]
    assert EC50 / 2 < first.ec50["OW-1"] < EC50 * 2
    assert "2 are active" in Path("report.html").read_text("utf-8")

    run(learn)
    learnt = answers()
    assert learnt["mode"][["OW-1", "boscalid"]].tolist() == ["novel", "short germ tubes"]
    assert learnt.hit_rank.dropna().to_dict() == {"OW-1": 1}

    # `up` never ends, so it is only parsed. Its workers' and its reviewer's parts are done here.
    [[_, name, *options]] = commands(up)
    assert get_command(app).commands[name].make_context(name, options).params["images"]
    drain(empty_ledger)
    review = Screened(empty_ledger, "week-1", "botrytis")
    group = review.groups()[0]
    assert set(decisions(empty_ledger, "week-1").set_index("image_id").compound[group]) == {"OW-1"}
    review.label(group, "curled hyphae")

    run(refit + second_week)
    pooled = answers()
    assert pooled.retest[["OW-1", "boscalid"]].tolist() == ["confirmed"] * 2
    assert pooled["mode"]["OW-1"] == "curled hyphae" and pooled.hit_rank.isna().all()
    assert "curled hyphae" in Path("report.html").read_text("utf-8")


def test_the_readme_begins_with_the_tutorials_commands():
    first = commands(blocks(ROOT / "README.md", "sh")[0])
    own = [command for command in first if command[0] == "oddwell"]
    assert own == commands("".join(blocks(TUTORIAL, "sh")))[:3]
