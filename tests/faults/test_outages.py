"""A broker, a database or a disk that fails under a run."""

import shutil
import signal
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest
import redis

from oddwell.jobs.broker import QUEUE, TAKE_JOB, celery_app
from oddwell.settings import Settings
from tests.support.servers import eventually

on_celery = pytest.mark.parametrize("lab", ["celery"], indirect=True)


@on_celery
def test_duplicate_messages_change_nothing(lab, broker):
    run, trap, _ = lab.held_run()
    for _ in range(30):
        celery_app(broker.url).send_task(TAKE_JOB)
    with redis.Redis.from_url(broker.url) as client:
        eventually(lambda: not client.llen(QUEUE))
    trap.unlink()
    lab.check_finishes(run)
    assert [job.attempt for job in lab.jobs(run)] == [1, 1]


@on_celery
def test_redis_down_at_submission_and_restarted_empty_mid_run(lab, broker):
    lab.worker()
    eventually(lambda: lab.alive("worker") == 2)
    plate = lab.plate()
    traps = [lab.trap(plate, index, "hold") for index in (0, 16)]
    broker.stop()
    try:
        run = lab.submit(plate)
        lab.await_hold_up(run, "The broker does not answer")
    finally:
        broker.start()
    for trap in traps:
        lab.caught_in(trap)
    broker.stop()
    broker.start()
    for trap in traps:
        trap.unlink()
    lab.check_finishes(run)


@on_celery
def test_a_frozen_redis_does_not_hang_a_submission(lab, broker):
    lab.worker()
    broker.process.send_signal(signal.SIGSTOP)
    try:
        run = lab.submit(lab.plate(images=4))
    finally:
        broker.process.send_signal(signal.SIGCONT)
    lab.check_finishes(run)


@on_celery
def test_postgresql_restarted_mid_job(lab, postgres):
    run, trap, _ = lab.held_run()
    waiter = lab.start("resume", run)
    eventually(lambda: "Reading images" in lab.log())
    earlier = len(lab.log())
    postgres.stop()
    try:
        trap.unlink()
        eventually(lambda: "screen: delayed. The database failed" in lab.log()[earlier:])
    finally:
        postgres.start()
    lab.check_finishes(run)
    assert waiter.wait(120) == 0


@pytest.fixture
def small_disk():
    folder = Path(tempfile.mkdtemp(prefix="oddwell-disk-"))  # where PostgreSQL's user can see it
    mount = ["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        folder.rmdir()
        pytest.skip("this user may not mount a small disk")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)
    folder.rmdir()


def check_full_disk_only_delays(lab, disk):
    run, trap, _ = lab.held_run(images=16)
    ballast = disk / "ballast"
    with pytest.raises(OSError, match="No space left"):
        ballast.write_bytes(bytes(shutil.disk_usage(disk).total))
    trap.unlink()
    eventually(lambda: "screen: delayed. The database failed" in lab.log())
    eventually(lambda: any(w in (lab.status(run).hold_up or "") for w in ("is full", "No space")))
    assert not lab.status(run).done
    ballast.unlink()
    lab.check_finishes(run)


def test_a_full_disk_under_sqlite_only_delays(deploy, trained_sqlite, small_disk):
    with deploy(Settings(shutil.copytree(trained_sqlite.home, small_disk / "home"))) as lab:
        check_full_disk_only_delays(lab, small_disk)


def test_a_full_disk_under_postgresql_only_delays(
    deploy, trained_postgresql, postgres, redis_server, small_disk
):
    url = postgres.new_database(copy_of=trained_postgresql.database_url)
    space = small_disk / "space"
    space.mkdir()
    shutil.chown(space, postgres.folder.owner())
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE TABLESPACE small LOCATION '{space}'")
        connection.execute("ALTER TABLE features SET TABLESPACE small")
    settings = replace(trained_postgresql, database_url=url, broker_url=redis_server.url)
    try:
        with deploy(settings) as lab:
            check_full_disk_only_delays(lab, small_disk)
    finally:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("DROP TABLE features CASCADE")
            connection.execute("DROP TABLESPACE small")
