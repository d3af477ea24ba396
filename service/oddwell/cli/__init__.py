"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import os
import sys
from typing import Annotated

import typer

from oddwell.cli import (
    campaign,
    data,
    demo,
    evaluate,
    inspect,
    models,
    runs,
    services,
    status,
    train,
)
from oddwell.errors import OddwellError
from oddwell.garbage import collect_seldom
from oddwell.terminal import protect_terminal, show_traceback

app = typer.Typer(
    help="Phenotypic plate screening: call each image a known phenotype, or reject it as new.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS = {
    "Screening": (
        demo.demo,
        inspect.inspect,
        train.train,
        train.learn,
        runs.submit,
        status.status,
        campaign.export,
        campaign.report,
        runs.platemap,
        runs.watch,
    ),
    "Runs": (runs.cancel, runs.resume, runs.retry, runs.rescore, campaign.exclude),
    "Models": (
        evaluate.evaluate,
        train.refit,
        models.models,
        models.promote,
        models.rollback,
        models.pin,
        models.unpin,
        models.schedule,
    ),
    "Services": (
        services.up,
        services.worker,
        services.scheduler,
        services.dashboard,
        services.api,
        services.health,
        services.migrate,
    ),
    "Data": data.COMMANDS,
}
for panel, commands in COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"oddwell {version('oddwell')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    protect_terminal()
    collect_seldom()
    if sys.argv[1:2] != ["evaluate"]:  # the one command that computes much by itself
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle threads spin on workers' cores
    try:
        app()
    except Exception as error:
        from oddwell.cli.output import complain
        from oddwell.ledger.database import DATABASE_ERRORS, describe

        if isinstance(error, (OddwellError, OSError, *DATABASE_ERRORS)):
            complain(describe(error))
        else:
            show_traceback(error)  # Typer has put its own hook in place of ours
        sys.exit(1)
