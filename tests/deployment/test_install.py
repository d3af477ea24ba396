"""Oddwell installed outside the checkout. Its dependencies are borrowed, not downloaded."""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from collections import defaultdict
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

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


@pytest.fixture(scope="module")
def project(pytestconfig):
    return tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]


def imported_packages(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_package_that_the_source_imports_is_declared(project, pytestconfig):
    lines = project["dependencies"] + project["optional-dependencies"]["structures"]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    provided = {
        package
        for package, distributions in packages_distributions().items()
        if declared.intersection(map(canonicalize_name, distributions))
    }
    files = (file for root in SOURCE_ROOTS for file in (pytestconfig.rootpath / root).rglob("*.py"))
    imported = {package for file in files for package in imported_packages(file)}
    assert "numpy" in imported
    undeclared = imported - provided - sys.stdlib_module_names
    assert [package for package in undeclared if not package.startswith("oddwell")] == []


def test_every_dependency_is_a_range_that_holds_its_tested_version(project, pytestconfig):
    lines = (pytestconfig.rootpath / "constraints.txt").read_text().splitlines()
    pins = [line for line in lines if not line.startswith("#")]
    assert [pin for pin in pins if not re.fullmatch(r"[\w.-]+==[\w.]+", pin)] == []
    tested = {canonicalize_name(name): version for name, version in (p.split("==") for p in pins)}
    for line in project["dependencies"] + project["optional-dependencies"]["dev"]:
        required = Requirement(line)
        assert "==" not in str(required.specifier), line
        assert tested[canonicalize_name(required.name)] in required.specifier, line


@pytest.mark.parametrize("minor", range(10, 16))
def test_make_accepts_the_same_pythons_as_pip(project, pytestconfig, minor):
    check = re.search(r"\$\(PYTHON\) -c '(.+)'", (pytestconfig.rootpath / "Makefile").read_text())
    script = f"import sys; sys.version_info = (3, {minor}, 0); {check[1]}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    supported = f"3.{minor}.0" in SpecifierSet(project["requires-python"])
    assert (done.returncode == 0) == supported
    assert ("Oddwell needs Python" in done.stderr) != supported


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
        found = run(environment / "bin/python", "-I", "-c", script, cwd=environment)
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
