"""Ledgers and servers for tests. A model is trained once, and each test gets a copy."""

import shutil

import pytest

from oddwell.ledger.database import Ledger
from oddwell.settings import Settings
from oddwell.training.train import train
from tests.support.lab import ASSAY, drain, draw_pictures
from tests.support.servers import Postgres, Redis


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    server.start()
    yield server
    server.remove()


@pytest.fixture
def redis_server():
    server = Redis()
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Shared by all tests: copy what you mean to change."""
    return draw_pictures(tmp_path_factory.mktemp("pictures"))


@pytest.fixture
def database():
    """Override or parametrise this to get the two ledgers below on "postgresql"."""
    return "sqlite"


@pytest.fixture
def empty_ledger(request, database, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if database != "sqlite" else None
    yield from _opened(Settings(tmp_path / "home", url))


@pytest.fixture
def ledger(request, database, tmp_path):
    """With ASSAY trained on `pictures.labels`."""
    template, url = request.getfixturevalue(f"trained_{database}"), None
    if database == "sqlite":
        shutil.copytree(template.home, tmp_path / "home")
    else:
        url = request.getfixturevalue("postgres").new_database(copy_of=template.database_url)
    yield from _opened(Settings(tmp_path / "home", url))


@pytest.fixture(scope="session")
def trained_sqlite(pictures, tmp_path_factory):
    return _trained(Settings(tmp_path_factory.mktemp("home"), timezone="UTC"), pictures)


@pytest.fixture(scope="session")
def trained_postgresql(pictures, postgres, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    return _trained(Settings(home, postgres.new_database(), timezone="UTC"), pictures)


def _opened(settings):
    opened = Ledger(settings)
    yield opened
    opened.engine.dispose()


def _trained(settings, pictures):
    opened = Ledger(settings)
    train(opened, pictures.labels, ASSAY, "tester")
    drain(opened)
    opened.engine.dispose()
    return settings
