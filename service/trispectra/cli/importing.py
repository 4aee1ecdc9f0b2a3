"""`import-model`: a user's own ONNX model as a bundle."""

import math
import re
from pathlib import Path
from typing import Any

import click

from trispectra.cli import options


def _triple(_: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    try:
        values = tuple(map(float, text.strip("[]() ").replace(",", " ").split()))
    except ValueError:
        values = ()
    if len(values) != 3 or not all(map(math.isfinite, values)):
        raise click.BadParameter("expected three numbers, such as 0.485,0.456,0.406")
    if option.name == "std" and min(values) <= 0:
        raise click.BadParameter("a standard deviation must be above zero")
    return values


def _size(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    sides = re.fullmatch(r"\s*(\d{1,4})\s*[xX,]\s*(\d{1,4})\s*", text)
    if not sides or not all(16 <= int(each) <= 1024 for each in sides.groups()):
        raise click.BadParameter("expected a height and a width of 16 to 1024, such as 256x128")
    return int(sides[1]), int(sides[2])


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--out", type=options.PATH, metavar="DIR", required=True, help="Gets the bundle.")
@click.option(
    "--mean",
    metavar="R,G,B",
    callback=_triple,
    help="Subtracted from the pixels.  [default: ImageNet's, or none if the graph normalises]",
)
@click.option("--std", metavar="R,G,B", callback=_triple, help="Divides them, likewise.")
@click.option("--bgr", is_flag=True, help="The model takes blue first, as OpenCV reads it.")
@click.option("--size", metavar="HxW", callback=_size, help="[default: the graph's, or 256x128]")
@click.option(
    "--dataset",
    type=options.PATH,
    metavar="DIR",
    help="Calibrate on its training crops, and score it beside the shipped models.",
)
@options.device
def import_model(file: Path, out: Path, dataset: Path | None, device: Any, **given: Any) -> None:
    """Make a bundle of a single-image ONNX model, as torchreid or fast-reid export them."""
    from trispectra.inference.devices import open_device
    from trispectra_models.bundle import SHIPPED, Bundle
    from trispectra_models.runtime import installed_build
    from trispectra_training.datasets import read_dataset
    from trispectra_training.evaluation.results import evaluate, side_by_side
    from trispectra_training.importing.bundling import import_model as run
    from trispectra_training.importing.original import Original, Preprocessing

    installed_build()
    data = read_dataset(dataset) if dataset else None
    original = Original.open(file, Preprocessing(**given))
    click.echo(original.summary())
    bundle, cosine = run(original, file.stem, out, data)
    click.echo(f"Its descriptors equal the original's: the lowest cosine is {cosine:.6f}.")
    click.echo(f"Wrote {bundle.label} to {out}")
    if not bundle.manifest.calibration:
        click.echo("Its scores are not calibrated: run `trispectra calibrate` on its gallery.")
    if data:
        results = []
        for each in bundle, *map(Bundle.open, SHIPPED.values()):
            chosen = open_device(each, device)
            results.append(evaluate(chosen.embedder, data, chosen.name, workers=chosen.workers))
        click.echo("\n" + side_by_side(results))
