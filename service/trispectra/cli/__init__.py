"""The `trispectra` command. Commands import what they need when they run, so `--help` is quick."""

from typing import Any

import click

from trispectra.cli.serving import backup, restore, serve
from trispectra.cli.training import evaluate, train
from trispectra_models.errors import TrispectraError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """An expected error is a message and a non-zero exit, never a traceback."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (TrispectraError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands,
    commands=[serve, backup, restore, train, evaluate],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="trispectra", prog_name="trispectra")
def main() -> None:
    """Find a person across day, night and thermal cameras."""
