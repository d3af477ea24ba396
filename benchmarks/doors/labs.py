"""The two labs whose doors are timed, and ways to go through each door."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import count, cycle
from unittest.mock import patch

import httpx
import numpy as np
import tifffile
from playwright.sync_api import sync_playwright

from benchmarks import scale
from benchmarks.baselines import apart
from benchmarks.frames import draw_frame
from benchmarks.stored import WELLS, seed
from oddwell import Client
from oddwell.api.parameters import LARGEST_PAGE
from oddwell.jobs.worker import WORKER_ENVIRONMENT
from oddwell.ledger.database import Ledger
from oddwell.results.health import check_health
from oddwell.settings import Settings
from oddwell.simulation.demo import KNOWN
from oddwell.simulation.fields import draw_field
from oddwell.training.train import FitSettings, train
from oddwell.training.versions import promote
from tests.support.api import bearer
from tests.support.browser import follow_printed_link, settle
from tests.support.lab import ASSAY, NEW, ODDWELL, SIZE, drain, oddwell, screen
from tests.support.servers import eventually, free_port, program

REPEATS = 3
PLATE = 384
TRAINING_FRAMES = 120
OUTDATED = [f"outdated-{number}" for number in range(3 * REPEATS)]  # for three ways to rescore
ONE_IMAGE = "one-image"


class Lab:
    """A ledger whose newest run of plates is `run`. It also holds the OUTDATED and ONE_IMAGE."""

    def __init__(self, home, run, images):
        self.settings = Settings(home, image_roots=(home.parent,))
        self.run, self.images, self.client = run, images, Client(home)
        self.outdated, self.wells, self.numbers = iter(OUTDATED), iter(WELLS[1:23]), count()

    def new(self, suffix=""):
        """A path that nothing has."""
        return self.settings.home.with_name(f"{self.run}-{next(self.numbers)}{suffix}")

    def draw_image(self):
        self.image = self.new()
        self.image.mkdir()
        field = draw_field(NEW, np.random.default_rng(list(self.image.name.encode())), size=SIZE)
        tifffile.imwrite(self.image / "field.tif", field)

    def change_map(self):
        self.platemap, original = self.new(".csv"), self.settings.home / f"{self.run}.csv"
        self.platemap.write_text(original.read_text().replace("c0-1-0", self.platemap.stem))

    @cached_property
    def frames(self):
        folder, random = self.new(), np.random.default_rng(0)
        for number, phenotype in zip(range(TRAINING_FRAMES), cycle(KNOWN)):
            (folder / phenotype).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(folder / phenotype / f"{number}.tif", draw_frame(phenotype, random))
        return folder

    @cached_property
    def folder(self):
        """As many files as the run has images, named as an instrument would. They are links."""
        folder, fields = self.new(), cycle(self.settings.home.glob("pictures/plate1/*.tif"))
        for number, field in zip(range(self.images), fields, strict=False):
            plate, well = f"plate{number // PLATE}", WELLS[number % PLATE].name
            (folder / plate).mkdir(parents=True, exist_ok=True)
            (folder / plate / f"{plate}_{well}_s1.tif").hardlink_to(field)
        return folder

    def command(self, *arguments):
        oddwell(self.settings, *arguments)

    def ask(self, method, path, **request):
        return self.http.request(method, path, **request).raise_for_status()

    def read_all(self, path):
        asked = {"limit": LARGEST_PAGE}
        while cursor := self.ask("GET", path, params=asked).json()["next_cursor"]:
            asked["cursor"] = cursor

    def poll(self, run):
        eventually(lambda: self.ask("GET", f"/runs/{run}").json()["state"] == "finished")

    def open(self, page):
        self.page.goto(f"{self.dashboard}/{page}?assay={ASSAY}&run={self.run}")
        settle(self.page)
        assert not self.page.get_by_test_id("stException").count(), page

    def press(self, button):
        self.page.get_by_role("button", name=button).first.click()

    def download(self, button):
        with self.page.expect_download() as started:
            self.press(button)
        started.value.path()

    @contextmanager
    def up(self):
        """With `oddwell up` running, and a browser signed in to it."""
        port, api_port = free_port(), free_port()
        self.dashboard, ledger = f"http://127.0.0.1:{port}", Ledger(self.settings)
        with ExitStack() as stack:
            process = stack.enter_context(
                subprocess.Popen(
                    [*ODDWELL, "up", f"--port={port}", f"--api-port={api_port}"],
                    env=self.settings.to_environment(),
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            stack.callback(process.terminate)
            assert any("Ctrl-C" in line for line in process.stdout), "`oddwell up` has stopped"
            eventually(lambda: not check_health(ledger).problems)
            options = {"headers": bearer(self.settings), "timeout": None, "trust_env": False}
            api = httpx.Client(base_url=f"http://127.0.0.1:{api_port}", **options)
            self.http = stack.enter_context(api)
            chromium = stack.enter_context(sync_playwright()).chromium
            self.page = chromium.launch(executable_path=program("chromium")).new_page()
            self.page.set_default_timeout(600_000)
            follow_printed_link(self.page, self.dashboard, self.settings)
            yield


def make_labs(folder, images):
    """The small lab's run is one plate. The large lab is a copy, with a run of `images` more."""
    with patch.dict(os.environ, WORKER_ENVIRONMENT):
        apart(_fill, folder, images)
    return Lab(folder / "small", "plate", PLATE), Lab(folder / "large", "plates", images)


def _fill(folder, images):
    ledger = Ledger(Settings(small := folder / "small"))
    seed(ledger)
    for name in OUTDATED:
        scale.stored_run(ledger, name, PLATE)
    train(ledger, small / "pictures/labels.csv", ASSAY, "benchmark", FitSettings(false_reject=0.1))
    drain(ledger)
    promote(ledger, ASSAY, 2, "benchmark")
    lab = Lab(small, ONE_IMAGE, 1)
    lab.draw_image()
    screen(ledger, lab.image, name=ONE_IMAGE)
    scale.stored_run(ledger, "plate", PLATE)
    drain(ledger)
    shutil.copytree(small, large := folder / "large", ignore=shutil.ignore_patterns("ledger.*"))
    lab.client.backup(large / "ledger.sqlite")
    ledger = Ledger(Settings(large))
    scale.stored_run(ledger, "plates", images, scale.SITES)
    drain(ledger)
