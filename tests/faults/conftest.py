"""Starting processes is what these tests cost, so they share a deployment of each kind."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from oddwell.settings import Settings
from tests.faults.deployment import Deployment
from tests.support.servers import Redis


@pytest.fixture(scope="package")
def deploy(pictures, tmp_path_factory):
    return lambda settings: closing(Deployment(settings, tmp_path_factory.mktemp("lab"), pictures))


@pytest.fixture(scope="package")
def broker():
    server = Redis()
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="package")
def shared_embedded(deploy, trained_sqlite, tmp_path_factory):
    home = shutil.copytree(trained_sqlite.home, tmp_path_factory.mktemp("embedded") / "home")
    with deploy(Settings(home)) as deployment:
        yield deployment


@pytest.fixture(scope="package")
def shared_celery(deploy, trained_postgresql, postgres, broker):
    url = postgres.new_database(copy_of=trained_postgresql.database_url)
    with deploy(replace(trained_postgresql, database_url=url, broker_url=broker.url)) as deployment:
        yield deployment


@pytest.fixture(params=["embedded", "celery"])
def lab(request):
    deployment = request.getfixturevalue(f"shared_{request.param}")
    earlier = len(deployment.log())
    yield deployment
    for trap in deployment.traps.glob("*.tif"):
        trap.unlink()
    deployment.stop_all(spare_worker=True)
    print(deployment.log()[earlier:])  # shown when the test fails
