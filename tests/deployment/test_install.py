"""Oddwell installed outside the checkout. Its dependencies are borrowed, not downloaded."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support.lab import read_table, write_table
from tests.support.servers import program

SOURCE_ROOTS = ("service", "worker", "dashboard", "migrations")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def package_files(folder):
    files = (file for file in folder.glob("oddwell*/**/*") if file.is_file())
    named = {str(file.relative_to(folder)): file for file in files}
    own = (name for name in named if "__pycache__" not in name and ".dist-info" not in name)
    return {name: named[name].read_bytes() for name in own}


@pytest.fixture(scope="module")
def repository(pytestconfig, tmp_path_factory):
    """The working tree's packages, committed to a repository of their own."""
    folder, root = tmp_path_factory.mktemp("repository"), pytestconfig.rootpath
    for name in SOURCE_ROOTS:
        shutil.copytree(root / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for file in filter(Path.is_file, root.iterdir()):
        if file.name != ".git":  # a file, in a linked working tree
            shutil.copy(file, folder)
    git = (program("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *step)
    return folder


@pytest.fixture(scope="module")
def installs(repository, tmp_path_factory):
    """An environment with the wheel, and one with the git URL."""
    folder = tmp_path_factory.mktemp("installs")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=repository)
    sources = {"wheel": next(folder.glob("*.whl")), "git": f"git+{repository.as_uri()}"}
    for name, source in sources.items():
        venv.create(folder / name, symlinks=True)
        # A folder named here has its own .pth files ignored, and with them the editable install.
        (site_packages(folder / name) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        offline = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
        run(folder / name / "bin/python", "-m", "pip", "install", *offline, "--no-compile", source)
    return folder / "wheel", folder / "git"


def site_packages(environment):
    return next(environment.glob("lib/python*/site-packages"))


def test_every_migration_template_and_page_is_installed(repository, installs):
    sources = {
        name: content
        for root in SOURCE_ROOTS
        for name, content in package_files(repository / root).items()
    }
    assert {"oddwell_dashboard/app.py", "oddwell_migrations/env.py"} <= sources.keys()
    for environment in installs:
        assert package_files(site_packages(environment)) == sources
        script = "import oddwell; print(oddwell.__file__)"
        found = run(environment / "bin/python", "-c", script, cwd=environment)
        assert Path(found).is_relative_to(environment)


def test_installed_it_trains_and_screens_real_images(installs, real_data, tmp_path):
    by_label = defaultdict(list)
    for row in read_table(real_data / "bbbc021/labels.csv"):
        by_label[row["label"]].append(row | {"file": real_data / "bbbc021" / row["file"]})
    chosen = list(by_label.values())[:2]
    write_table(tmp_path / "train.csv", [row for rows in chosen for row in rows[4::4]])
    truth = [row for rows in chosen for row in rows[:4]]
    write_table(tmp_path / "plate.csv", [{"file": row["file"]} for row in truth])
    outside = {name: value for name, value in os.environ.items() if "ODDWELL_" not in name}

    def oddwell(environment, *arguments):
        home = {"ODDWELL_HOME": str(tmp_path / "home"), "PYTHONPATH": ""}
        run(environment / "bin/oddwell", *arguments, cwd=tmp_path, env=outside | home)

    wheel, git = installs  # they hold the same files, so one training serves for both
    oddwell(wheel, "train", "train.csv", "--assay", "cells")
    oddwell(git, "submit", "plate.csv", "--assay", "cells", "--wait")
    oddwell(git, "export", "plate", "--output", "calls.csv")
    nearest = [row["nearest"] for row in read_table(tmp_path / "calls.csv")]
    assert sum(call == row["label"] for call, row in zip(nearest, truth, strict=True)) >= 6
