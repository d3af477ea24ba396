"""Arguments and options that several commands share."""

import getpass
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from oddwell.intake.assays import Imaging
    from oddwell.ledger.database import Ledger

NEW_ASSAY = "For a new assay"
REMAP = "On the plates that the map covers, merge keeps the other wells and replace clears them."

Remap = Literal["merge", "replace"]
RunName = Annotated[str, Argument(metavar="RUN", help="The run's name.")]
AssayName = Annotated[str, Option("--assay", metavar="NAME", help="The assay's name.")]
AnyRun = Annotated[str | None, Argument(metavar="[RUN]", help="A run's name.")]
CampaignAssay = Annotated[
    str | None, Option("--assay", metavar="NAME", help="In place of a run: all those of an assay.")
]
ChosenRuns = Annotated[
    list[str] | None, Option("--run", metavar="RUN", help="With --assay, only these. Repeatable.")
]
Conditions = Annotated[
    list[str] | None,
    Option(
        "--condition",
        metavar="COLUMN",
        help="A column of the map that splits a compound, or none. Repeatable. Default: inferred.",
    ),
]
Labels = Annotated[
    Path, Argument(help="A folder with a sub-folder per phenotype, or a table of file and label.")
]
PlateMapFile = Annotated[
    Path | None, Option("--platemap", metavar="FILE", help="Compounds, doses and controls by well.")
]
Pattern = Annotated[
    str | None, Option(help="Your own file-name pattern, for a layout that is not recognised.")
]
Confirm = Annotated[
    bool, Option("--confirm", help="Go on though the reading of the names or the map is doubted.")
]
PixelSize = Annotated[
    float | None, Option(metavar="UM", help="In µm. Default: what the files say, if they do.")
]
Channels = Annotated[
    str | None,
    Option(
        help="The channels to use, with commas between. Default: all.", rich_help_panel=NEW_ASSAY
    ),
]
Projection = Annotated[
    str | None,
    Option(help="How z planes are flattened: max (default) or mean.", rich_help_panel=NEW_ASSAY),
]
Grid = Annotated[
    int | None,
    Option(min=1, help="Tiles along the frame's shorter side.", rich_help_panel=NEW_ASSAY),
]
Weights = Annotated[
    Path | None,
    Option(
        exists=True,
        metavar="FOLDER",
        help="A folder with the network's weights, in place of the model hub.",
        rich_help_panel=NEW_ASSAY,
    ),
]


def imaging(
    channels: str | None, projection: str | None, grid: int | None, weights: Path | None
) -> "Imaging":
    from oddwell.intake.assays import Imaging

    names = tuple(name.strip() for name in channels.split(",")) if channels else None
    return Imaging(names, projection, grid, weights)


def open_ledger() -> "Ledger":
    from oddwell.ledger.database import Ledger

    ledger = Ledger()
    weakref.finalize(ledger, ledger.engine.dispose)  # so SQLite empties its log into its file
    return ledger


def author() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "command line"
