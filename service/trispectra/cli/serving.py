"""The commands that work on a data folder."""

from pathlib import Path
from typing import Any

import click

from trispectra.cli import options


@click.command()
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(0, 65535), metavar="PORT", help="[default: 8000]")
@options.data
@click.option(
    "--model",
    type=options.PATH,
    metavar="BUNDLE",
    help="The bundle for a new gallery. An existing one keeps its own.  [default: the shipped one]",
)
@options.device
def serve(**given: Any) -> None:
    """Serve the HTTP API. Every setting is also a TRISPECTRA_* variable."""
    from trispectra.settings import Settings

    settings = Settings.load(**given)

    from trispectra.api import server

    server.serve(settings)


@click.command()
@click.argument("destination", type=options.PATH)
@options.data
def backup(destination: Path, data: Path | None) -> None:
    """Copy the gallery into a new folder, even while it is served."""
    click.echo(f"Backed up {_copy(_data_folder(data), destination)} sightings to {destination}")


@click.command()
@click.argument("source", type=options.PATH, metavar="BACKUP")
@options.data
def restore(source: Path, data: Path | None) -> None:
    """Restore a backup into a data folder that is new or empty."""
    folder = _data_folder(data)
    click.echo(f"Restored {_copy(source, folder)} sightings to {folder}")


def _data_folder(given: Path | None) -> Path:
    from trispectra.settings import Settings

    return Settings.load(data=given).data


def _copy(source: Path, target: Path) -> int:
    from trispectra.gallery.backup import copy_gallery
    from trispectra.gallery.folder import DataFolder

    return copy_gallery(DataFolder(source), DataFolder(target))
