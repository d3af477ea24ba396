"""What commit 2b82917 stored, unpacked for today's code to open."""

import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from alembic import command
from sqlalchemy import JSON, MetaData, create_engine, null, text

from oddwell.features.network import build_network
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.ledger.database import Ledger, for_writing, make_engine
from oddwell.ledger.migrate import configuration
from oddwell.settings import Settings


@pytest.fixture(scope="session")
def release():
    return Path(__file__).with_name("2b82917")


@pytest.fixture
def lab(release, tmp_path):
    """A folder with the images, the ledger as it was written, and the exports made from it."""
    with ZipFile(release / "lab.zip") as archive:
        archive.extractall(tmp_path)
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as stored, stored:
        for table, column in (("runs", "path"), ("images", "file"), ("images", "source")):
            moved = f"UPDATE {table} SET {column} = replace({column}, '/lab/', ?)"
            stored.execute(moved, [f"{tmp_path}/"])
        (stripped,) = stored.execute("SELECT content FROM networks").fetchone()
        stored.execute("UPDATE networks SET content = ?", [_with_weights(stripped)])
    return tmp_path


@pytest.fixture(params=["sqlite", "postgresql"])
def upgraded(request, lab):
    """The ledger, opened by today's code."""
    url = None
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
        _copy_rows(lab / "ledger.sqlite", Settings(lab, url))
    ledger = Ledger(Settings(lab, url))
    yield ledger
    ledger.engine.dispose()


def _with_weights(stripped):
    """The network as it was stored. The fixture lacks the weights, which are not ours to ship."""
    settings = np.load(io.BytesIO(stripped))["settings"]
    built = build_network(Preprocessing.from_json(json.loads(settings.item())["preprocessing"]))
    whole = io.BytesIO()
    np.savez(whole, settings=settings, graph=np.frombuffer(built.graph, "u1"), **built.weights)
    return whole.getvalue()


def _copy_rows(file, settings):
    source, target = create_engine(f"sqlite:///{file}"), make_engine(settings)
    old, new = MetaData(), MetaData()
    old.reflect(source)
    with source.connect() as reading, for_writing(target).begin() as writing:
        command.upgrade(configuration(writing), "0002")
        new.reflect(writing)
        writing.execute(text("SET LOCAL session_replication_role = replica"))  # any order will do
        for name, table in new.tables.items():
            if name == "alembic_version":
                continue
            documents = [column.name for column in table.c if isinstance(column.type, JSON)]
            for row in reading.execute(old.tables[name].select()).mappings():
                absent = {column: null() for column in documents if row[column] is None}
                writing.execute(table.insert().values({**row, **absent}))
            if "id" in table.c:
                sequence = f"pg_get_serial_sequence('{name}', 'id')"
                writing.execute(text(f"SELECT setval({sequence}, max(id)) FROM {name}"))
    source.dispose()
    target.dispose()
