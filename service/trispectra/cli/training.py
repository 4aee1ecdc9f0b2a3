"""The training commands: the only place where the service reaches into the training package."""

import json
import logging
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trispectra.cli import options
from trispectra.cli.maintenance import own_model
from trispectra_models.errors import SetupError

if TYPE_CHECKING:
    from trispectra_training.datasets.records import Dataset

_MANY: dict[str, Any] = {"type": options.PATH, "metavar": "DIR", "multiple": True}


@click.command()
@click.option(
    "--recipe",
    metavar="NAME|FILE",
    required=True,
    help="A TOML file, or a built-in recipe such as default, fast, fine-tune or pfnet.",
)
@click.option("--dataset", help="A data set in any known layout. Repeats.", **_MANY)
@click.option(
    "--gallery", is_flag=True, help="Train on the gallery's crops, and copy none to disk."
)
@options.data
@click.option(
    "--unlabelled", help="Crops of people without names, for --teacher. Repeats.", **_MANY
)
@click.option(
    "--validate", help="A data set that is scored and never trained on. Repeats.", **_MANY
)
@click.option(
    "--scenery", type=options.PATH, metavar="DIR", help="Crops of nobody, for the person check."
)
@click.option(
    "--out",
    type=options.PATH,
    metavar="DIR",
    required=True,
    help="Gets the bundle, the metrics log and the checkpoint.",
)
@click.option(
    "--max-steps",
    type=click.IntRange(1),
    metavar="N",
    help="Stop at this step and export, marked as cut short.",
)
@click.option("--init", help="Start from this model's weights.", **options.BUNDLE)
@click.option("--teacher", help="Learn to describe crops as this model does.", **options.BUNDLE)
@click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change one setting of the recipe, such as network.attention=false. Repeats.",
)
@options.split
@options.device
def train(
    recipe: str,
    dataset: tuple[Path, ...],
    gallery: bool,
    data: Path | None,
    unlabelled: tuple[Path, ...],
    validate: tuple[Path, ...],
    scenery: Path | None,
    out: Path,
    max_steps: int | None,
    init: Path | None,
    teacher: Path | None,
    overrides: tuple[str, ...],
    split: str | None,
    device: str,
) -> None:
    """Train a model and export it to OUT/bundle. The same command resumes a run."""
    from trispectra_models.bundle import Bundle, locate
    from trispectra_models.runtime import installed_build
    from trispectra_training.datasets import read_dataset
    from trispectra_training.datasets.unlabelled import read_unlabelled
    from trispectra_training.materials import Materials
    from trispectra_training.recipes import load_recipe

    if not (dataset or gallery):
        raise click.UsageError("name a --dataset, or add --gallery")
    if data and not gallery:
        raise click.UsageError("--data is read only with --gallery")
    if not all(map(find_spec, ("torch", "timm", "onnxscript"))):
        raise SetupError("training needs the [train] extra, as in `pip install '.[cpu,train]'`")
    installed_build()  # Export needs ONNX Runtime, and should not learn that after hours.
    _log_plainly()
    start, master = (Bundle.open(locate(each)) if each else None for each in (init, teacher))
    chosen = load_recipe(recipe, overrides, start)
    materials = Materials(
        datasets=[
            *(read_dataset(each, None if n else split) for n, each in enumerate(dataset)),
            *([_read_gallery(data)] if gallery else []),
        ],
        unlabelled=list(map(read_unlabelled, unlabelled)),
        scenery=read_unlabelled(scenery) if scenery else None,
        validation=list(map(read_dataset, validate)),
        init=start,
        teacher=master,
    )

    from trispectra_training.run import train as run

    if bundle := run(chosen, materials, out, device=device, max_steps=max_steps):
        training = bundle.manifest.training
        note = "" if training.complete else f", cut short at step {training.steps}"
        click.echo(f"Wrote {bundle.label} to {bundle.path}{note}")


@click.command()
@click.option(
    "--dataset", type=options.PATH, metavar="DIR", required=True, help="In any known layout."
)
@click.option("--model", envvar="TRISPECTRA_MODEL", help="[default: default]", **options.BUNDLE)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@click.option(
    "--html",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Also write a report with CMC curves and ranked strips.",
)
@click.option("--simulate", is_flag=True, help="Simulate from RGB the infrared that the set lacks.")
@options.split
@options.device
def evaluate(
    dataset: Path,
    model: Path | None,
    as_json: bool,
    html: Path | None,
    simulate: bool,
    split: str | None,
    device: Any,
) -> None:
    """Score a bundle, as it is served, under a data set's own protocols."""
    from trispectra.inference.devices import open_device
    from trispectra_models.bundle import Bundle, locate
    from trispectra_training.datasets import read_dataset
    from trispectra_training.evaluation.report import write_report
    from trispectra_training.evaluation.results import evaluate as run

    _log_plainly()
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)
    data = read_dataset(dataset, split)
    chosen = open_device(Bundle.open(locate(model)), device)
    runtime = f"{chosen.name}, {chosen.precision}"
    results = run(chosen.embedder, data, runtime, workers=chosen.workers, simulate=simulate)
    click.echo(json.dumps(results.as_json(), indent=1) if as_json else results.as_text())
    if html:
        write_report(html, results)


def _read_gallery(data: Path | None) -> "Dataset":
    from trispectra.gallery.connection import GalleryConnection
    from trispectra.maintenance.exporting import read_crops
    from trispectra_training.datasets.records import from_memory

    with GalleryConnection.open(own_model(data=data), beside=True) as connection:
        dataset = from_memory("gallery", read_crops(connection))
    if not dataset.train:
        raise SetupError("--gallery: the gallery keeps no crops to train on")
    return dataset


def _log_plainly() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("trispectra_training").setLevel(logging.INFO)
