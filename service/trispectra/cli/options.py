"""Options that several commands share."""

from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
FILE = click.Path(path_type=Path, exists=True, dir_okay=False)
BUNDLE: dict[str, Any] = {"type": PATH, "metavar": "default|fast|FOLDER"}

data = click.option(
    "--data", type=PATH, metavar="DIR", help="The gallery's folder.  [default: trispectra-data]"
)
device = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"], case_sensitive=False),
    default="auto",
    envvar="TRISPECTRA_DEVICE",
    help="cuda fails rather than fall back to the CPU.  [default: auto]",
)
split = click.option(
    "--split",
    help="RegDB's trial (1 to 10), or RGBNT201's train_171 or train_141; for the first data set.",
)
