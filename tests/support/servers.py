"""Throwaway PostgreSQL and Redis servers on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg
import pytest
import redis

PASSWORD = "throwaway-secret"  # tests look for it in logs and on pages


def program(name, *folders):
    """The path of a program that a test needs. Without it the test skips, or fails in CI."""
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def postgres_program(name):
    return program(name, *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=120):
    """Wait for a condition and give its value. The limit only ends a test that has hung."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "what the test waits for did not happen"
        time.sleep(0.05)
    return value


class Postgres:
    def __init__(self):
        initdb = postgres_program("initdb")
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="oddwell-postgres-"))
        self._owner = None
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self._owner = "nobody"
            shutil.chown(self.folder, self._owner)
        self._run(initdb, "-D", "data", "-U", "oddwell", "-A", "trust", "-E", "UTF8", "--no-sync")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._control("start", "-l", "log", "-o", options)

    def stop(self):
        """As in a power cut."""
        self._control("stop", "-m", "immediate")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self, copy_of=None):
        """The URL of an empty database, or of a copy of the one at another URL."""
        name = f"test_{uuid.uuid4().hex}"
        template = copy_of.rpartition("/")[2] if copy_of else "template1"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
            connection.execute("CHECKPOINT")  # or a crash could wind back the copied sequences
        return self._url(name)

    def _url(self, database):
        return f"postgresql://oddwell:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def _control(self, *arguments):
        self._run(postgres_program("pg_ctl"), "-D", "data", "-w", *arguments)

    def _run(self, *command):
        subprocess.run(command, cwd=self.folder, user=self._owner, check=True, capture_output=True)


class Redis:
    """It stores nothing, so it always starts empty."""

    def __init__(self):
        self._program = program("redis-server")
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"
        self.process = None

    def start(self):
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        command = [self._program, *options, "--requirepass", PASSWORD]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False
