"""Oddwell from Python: what the command line does, with values in place of printing.

Methods import the libraries that only they need, so that a short script starts quickly.
"""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from oddwell.housekeeping import deletion
from oddwell.intake import relink, submit
from oddwell.intake.assays import Imaging
from oddwell.intake.map_changes import Remap
from oddwell.ledger.database import Ledger
from oddwell.results.campaign import campaign_of
from oddwell.results.fits import Fit, training_fit
from oddwell.results.status import RunStatus, run_status
from oddwell.review import exclusions
from oddwell.screening import runs
from oddwell.settings import Settings
from oddwell.terms import Outcome, RunState
from oddwell.training import exchange, refit, train

if TYPE_CHECKING:
    import pandas as pd

    from oddwell.housekeeping.restoring import Restoration

AnyPath = str | PathLike[str]


class Client:
    """A lab, reached through its database. What is not given is read from `ODDWELL_*`."""

    def __init__(
        self,
        home: AnyPath | None = None,
        *,
        database_url: str | None = None,
        broker_url: str | None = None,
        author: str = "Python API",
    ) -> None:
        given: dict[str, Any] = {
            "home": home and _path(home),
            "database_url": database_url,
            "broker_url": broker_url,
        }
        chosen = {name: value for name, value in given.items() if value}
        self._ledger = Ledger(replace(Settings.from_environment(), **chosen))
        self._author = author

    def train(
        self,
        labels: AnyPath,
        assay: str,
        *,
        method: str | None = None,
        options: dict[str, Any] | None = None,
        false_reject: float | None = None,
        control: str | None = None,
        correct_plates: bool | None = None,
        platemap: AnyPath | None = None,
        pattern: str | None = None,
        channels: Sequence[str] | None = None,
        projection: str | None = None,
        grid: int | None = None,
        weights: AnyPath | None = None,
        confirm: bool = False,
        pixel_size: float | None = None,
    ) -> Fit:
        """Train on labelled images, creating the assay if it is new, and wait for the model."""
        names = (channels,) if isinstance(channels, str) else tuple(channels or ())
        run = train.train(
            self._ledger,
            _path(labels),
            assay,
            self._author,
            train.FitSettings(method, options or {}, false_reject, correct_plates, control),
            Imaging(names or None, projection, grid, _path(weights) if weights else None),
            platemap=_path(platemap) if platemap else None,
            pattern=pattern,
            confirm=confirm,
            pixel_size=pixel_size,
        )
        status = self.wait(run)
        fit, unread = training_fit(self._ledger, run), status.outcomes.get(Outcome.ERROR)
        lost = [f"Images of run {run!r} that could not be read: {unread:,}."] if unread else []
        return replace(fit, cautions=[*status.notes, *lost, *fit.cautions])

    def submit(
        self,
        path: AnyPath,
        assay: str,
        *,
        name: str | None = None,
        platemap: AnyPath | None = None,
        pattern: str | None = None,
        idempotency_key: str | None = None,
        conditions: Sequence[str] | None = None,
        confirm: bool = False,
        pixel_size: float | None = None,
        remap: Remap | None = None,
    ) -> str:
        """Queue images for screening, and give the run's name. A repeat gives the earlier run.

        Only with `remap` may the map of a repeat change wells that the run's map has filled in.
        """
        mapped = _path(platemap) if platemap else None
        request = submit.Request(
            _path(path),
            assay,
            self._author,
            name,
            mapped,
            pattern,
            idempotency_key,
            conditions=conditions,
            remap=remap,
            confirm=confirm,
            pixel_size=pixel_size,
        )
        return submit.submit(self._ledger, request).run

    def wait(self, run: str, timeout: float = math.inf) -> RunStatus:
        """Return once the run has finished, doing the work here if no service will.

        Raises OddwellError if it fails or is cancelled, and TimeoutError after `timeout` seconds.
        """
        deadline = time.monotonic() + timeout

        def check_time(status: RunStatus) -> None:
            if time.monotonic() > deadline and status.state == RunState.RUNNING:
                cause = status.hold_up or ""
                raise TimeoutError(f"Run {run!r} is at {status.progress}. {cause}".strip())

        return runs.wait_for_run(self._ledger, run, check_time).require_finished()

    def status(self, run: str) -> RunStatus:
        return run_status(self._ledger, run)

    def decisions(
        self, run: str, level: str = "image", *, version: int | None = None
    ) -> "pd.DataFrame":
        """The table that `export` writes, by image, well or compound."""
        import pandas as pd

        with TemporaryDirectory() as folder:
            file = Path(folder, "decisions.parquet")
            self.export(run, file, level, version=version)
            return pd.read_parquet(file)

    def export(
        self,
        run: str,
        output: AnyPath,
        level: str = "image",
        *,
        version: int | None = None,
        features: bool = False,
    ) -> int:
        """Write a file in the format of its suffix, and give its number of rows."""
        from oddwell.results.export import export

        return export(
            self._ledger, run, level, _path(output), version=version, with_features=features
        )

    def campaign(self, assay: str, runs: Sequence[str] = ()) -> "pd.DataFrame":
        """The compound table of an assay's finished runs, or of those named."""
        import pandas as pd

        from oddwell.results.export import export_compounds

        with TemporaryDirectory() as folder:
            file = Path(folder, "campaign.parquet")
            export_compounds(campaign_of(self._ledger, assay, runs), file)
            return pd.read_parquet(file)

    def report(self, assay: str, output: AnyPath, runs: Sequence[str] = ()) -> None:
        """Write the HTML report on those runs."""
        from oddwell.results.report.writing import write_report

        write_report(campaign_of(self._ledger, assay, runs), _path(output))

    def exclude(
        self,
        run: str,
        reason: str = "",
        *,
        plate: str | None = None,
        wells: Sequence[str] = (),
        images: Sequence[str] = (),
        undo: bool = False,
    ) -> None:
        """Set aside some wells or images, or else the plate. `undo` takes that back."""
        target = exclusions.Target(plate, wells, images)
        if undo:
            exclusions.take_back(self._ledger, run, target, self._author)
        else:
            exclusions.exclude(self._ledger, run, target, self._author, reason)

    def accept(self, run: str, reason: str, *, plate: str | None = None) -> None:
        """Let a plate count though its controls failed."""
        exclusions.accept(self._ledger, run, plate, self._author, reason)

    def cancel(self, run: str) -> None:
        """Stop a run. What is decided is kept."""
        runs.cancel(self._ledger, run)

    def resume(self, run: str) -> None:
        """Queue the rest of a cancelled or failed run."""
        runs.resume(self._ledger, run)

    def learn(self, run: str, compounds: Mapping[str, str] | None = None) -> Fit:
        """Make a run's controls, and `compounds` by their phenotypes, known. Then rescore it."""
        from oddwell.training.references import learn

        fit = learn(self._ledger, run, self._author, compounds or {})
        self.wait(run)
        return fit

    def refit(self, assay: str) -> Fit:
        """Fit a version from today's labels, promote it if it is no worse, and wait for that."""
        refit_id = refit.request_refit(self._ledger, assay, self._author)
        return refit.wait_for_refit(self._ledger, refit_id)

    def delete(
        self, run: str | None = None, *, assay: str | None = None, dry_run: bool = False
    ) -> deletion.Deletion:
        """Delete a run or an assay, and say what went. With `dry_run`, only say what would."""
        plan = deletion.plan_deletion(self._ledger, run, assay)
        return plan if dry_run else deletion.carry_out(self._ledger, plan)

    def backup(self, file: AnyPath) -> None:
        from oddwell.housekeeping.restoring import back_up

        back_up(self._ledger.settings, _path(file))

    def restore(self, file: AnyPath) -> "Restoration":
        """Replace the lab by a backup. Nothing else may be connected to it."""
        from oddwell.housekeeping.restoring import restore

        self._ledger.engine.dispose()
        done = restore(self._ledger.settings, _path(file))
        self._ledger = Ledger(self._ledger.settings)  # loaded models are cached by ledger
        return done

    def relink(self, old: AnyPath, new: AnyPath) -> relink.Relinking:
        """Follow images whose folder has moved."""
        return relink.relink(self._ledger, _path(old), _path(new))

    def export_model(self, assay: str, output: AnyPath, *, version: int | None = None) -> int:
        """Write a version, by default the active one, and give its number."""
        return exchange.export_model(self._ledger, assay, _path(output), version)

    def import_model(self, file: AnyPath, assay: str) -> Fit:
        """Take in a model from another lab, creating the assay if it is new."""
        return exchange.import_model(self._ledger, _path(file), assay, self._author)


def _path(path: AnyPath) -> Path:
    return Path(path).expanduser().absolute()
