"""A real Celery worker, on a machine of its own as far as a test can make one."""

import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd
import pytest
from sqlalchemy import text

from oddwell.errors import InputError
from oddwell.intake.submit import Request, submit
from oddwell.jobs import heartbeats
from oddwell.jobs.broker import QUEUE, celery_app
from oddwell.ledger.columns import Base
from oddwell.ledger.database import Ledger
from oddwell.results.health import check_health
from oddwell.results.status import run_status
from oddwell.screening.runs import rescore
from oddwell.settings import Settings
from oddwell.training.train import FitSettings, train
from tests.support.lab import ASSAY, ODDWELL, decisions, screen
from tests.support.servers import PASSWORD, eventually


@contextmanager
def worker(settings, folder, **environment):
    """Its Oddwell folder is `folder`, which also gets its log."""
    folder.mkdir()
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [*ODDWELL, "worker", "--concurrency", "1"],
            env=replace(settings, home=folder / "oddwell").to_environment() | environment,
            cwd=folder,
            stdout=log,
            stderr=log,
        )
    try:
        yield
    finally:
        process.terminate()
        status = process.wait(120)
    written = (folder / "log").read_text()
    assert status == 0, written
    assert "screen: ended" in written
    assert PASSWORD not in written


def stranger(settings, folder):
    """A worker with a home and caches of its own, all empty, and no way to the model hub."""
    caches = ("HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "KERAS_HOME", "TMPDIR")
    return worker(settings, folder, HF_HUB_OFFLINE="1", **dict.fromkeys(caches, str(folder)))


def finished(ledger, run):
    eventually(lambda: run_status(ledger, run).state != "running", 600)
    assert run_status(ledger, run).state == "finished", run_status(ledger, run).hold_up
    return run


def copy_rows(source, target):
    with source.read() as reading, target.write() as writing:
        writing.execute(text("PRAGMA defer_foreign_keys=ON"))
        for table in Base.metadata.tables.values():
            if rows := reading.execute(table.select()).mappings().all():
                writing.execute(table.insert(), [dict(row) for row in rows])


def check_alike(found, expected):
    columns = ["outcome", "phenotype", "novelty"]
    pd.testing.assert_frame_equal(found[columns], expected[columns], rtol=1e-3, atol=1e-3)


def test_real_images_get_the_embedded_decisions(real_data, postgres, redis_server, tmp_path):
    folder = real_data / "bbbc021"
    table = pd.read_csv(folder / "labels.csv").assign(file=lambda t: f"{folder}/" + t.file)
    classes = table.groupby("label")
    known = table[table.label.isin(sorted(classes.groups)[:3])]
    training = known.groupby(["plate", "well"]).head(2).groupby("label").head(16)
    training.to_csv(labels := tmp_path / "labels.csv", index=False)
    classes.tail(6).drop(columns="label").to_csv(images := tmp_path / "images.csv", index=False)

    settings = Settings(tmp_path / "submitter", postgres.new_database(), redis_server.url)
    ledger, embedded = Ledger(settings), Ledger(Settings(tmp_path / "embedded"))
    with worker(settings, tmp_path / "worker"):
        finished(ledger, train(ledger, labels, "cells", "tester"))
        copy_rows(ledger, embedded)  # the same model, for the price of one fit
        run = finished(ledger, submit(ledger, Request(images, "cells", "tester")).run)
    expected = decisions(embedded, screen(embedded, images, assay="cells"))
    check_alike(decisions(ledger, run), expected)
    assert len(expected) == 36
    assert {"known", "novel"} <= set(expected.outcome)
    for opened in (embedded, ledger):
        opened.engine.dispose()


@pytest.mark.parametrize("database", ["postgresql"])
def test_workers_need_no_folder_but_the_images(
    ledger, pictures, trained_postgresql, postgres, redis_server, tmp_path
):
    url = postgres.new_database(copy_of=trained_postgresql.database_url)
    settings = Settings(tmp_path / "submitter", url, redis_server.url)
    shared, first, second = Ledger(settings), tmp_path / "first", tmp_path / "second"
    with stranger(settings, first):
        run = finished(shared, submit(shared, Request(pictures.plate, ASSAY, "tester")).run)
    # The second worker fits a model to what the first stored, and decides the run with it.
    with stranger(settings, second):
        finished(
            shared, train(shared, pictures.labels, ASSAY, "tester", FitSettings(false_reject=0.1))
        )
        rescore(shared, run)
        finished(shared, run)
    check_alike(decisions(shared, run, 1), decisions(ledger, screen(ledger, pictures.plate)))
    rescored = decisions(shared, run, 2)
    assert len(rescored) == 48
    assert not {"pending", "error"} & set(rescored.outcome)
    assert not any(path.exists() for path in (settings.home, first / "oddwell", second / "oddwell"))
    shared.engine.dispose()


@pytest.mark.parametrize(
    "url", ["amqp://:hush@127.0.0.1", "redis://:hush/x@127.0.0.1/0", "redis://:1#hush@127.0.0.1/0"]
)
def test_a_bad_broker_url_is_refused_without_its_password(url):
    with pytest.raises(InputError, match="ODDWELL_BROKER_URL") as raised:
        celery_app(url)
    assert "hush" not in str(raised.value)


def test_reading_the_status_publishes_nothing(ledger, pictures, redis_server):
    run = submit(ledger, Request(pictures.plate, ASSAY, "tester")).run
    with ledger.write() as session:
        heartbeats.report_alive(session, "worker", 600)
    brokered = Ledger(replace(ledger.settings, broker_url=redis_server.url))
    assert check_health(brokered).broker == "up"
    assert run_status(brokered, run).hold_up is None
    with celery_app(redis_server.url).producer_or_acquire() as producer:
        assert producer.channel.client.llen(QUEUE) == 0
