"""One training run, from a recipe and a data set to a bundle."""

import json
import logging
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from trispectra_models.bundle import WEIGHTS, Bundle, Training
from trispectra_models.modalities import MODALITIES, ModalitySet
from trispectra_training.batches import Batches, modalities_to_simulate
from trispectra_training.datasets.holdout import hold_back
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Dataset, Record, by_identity, modalities_in
from trispectra_training.errors import DatasetError, TrainingError
from trispectra_training.export import export_bundle
from trispectra_training.hardware import Hardware, claim_hardware
from trispectra_training.loop import Trainer
from trispectra_training.networks import Network, build_network
from trispectra_training.recipes.schema import Recipe
from trispectra_training.stages import first_recipe, plan_stages
from trispectra_training.validation import validate
from trispectra_training.weights import load_into

logger = logging.getLogger(__name__)

_CPU_CACHE_BYTES = 2 << 30


def train(
    recipe: Recipe,
    dataset: Dataset,
    out: Path,
    *,
    device: str = "auto",
    max_steps: int | None = None,
    init: Bundle | None = None,
    extra: Dataset | None = None,
) -> Bundle | None:
    """Train, or resume what `out` holds, and export. Under torchrun, rank 0 gets the bundle."""
    wanted: ModalitySet = getattr(recipe.network, "modalities", MODALITIES)
    simulated = modalities_to_simulate(recipe, dataset.train, wanted)
    with claim_hardware(device) as hardware:
        room = _CPU_CACHE_BYTES * (hardware.device.type == "cpu")
        reader_at = lru_cache(1)(partial(CropReader, simulated=simulated, cache_bytes=room))
        reader = reader_at(first_recipe(recipe).network.size)
        usable = [each for each in dataset.train if set(reader.offers(each)) & set(wanted)]
        records, held_back = hold_back(reader.readable(usable), recipe.validation.share)
        identities = len(by_identity(records))
        if identities < 2:
            raise DatasetError(
                f"{dataset.name} has {identities} identities to train on in {', '.join(wanted)}, "
                f"and two or more are needed. Expected {dataset.expects}"
            )
        added = reader.readable(extra.train) if extra else []
        if extra and not added:
            raise DatasetError(f"--extra: {extra.name} has no crops to train on")
        steps = _planned_steps(recipe, records, hardware)
        plan = {
            "dataset": dataset.name,
            "extra": extra.name if extra else None,
            "identities": identities,
            "started_from": init.label if init else None,
            "recipe": _portable(recipe),
        }
        out.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(out / f".lock-{hardware.rank}").acquire(blocking=False)
        except Timeout:
            raise TrainingError(f"another run is writing to {out}") from None
        with lock:
            resumes = _claim(out, plan | {"sightings": len(records), "steps": steps}, hardware)
            network = _start_network(
                recipe, identities + len(by_identity(added)), init, resumes=resumes
            )
            _check_streams(network, dataset, {*modalities_in(records), *simulated})
            trainer = Trainer(network, recipe, hardware, out)
            if hardware.leads:
                logger.info(
                    "Training %s on %s: %d identities (%d held back), from step %d of %d, on %s.%s",
                    *(recipe.name, dataset.name, identities, len(by_identity(held_back))),
                    *(trainer.step, steps, hardware.device),
                    f" Simulated from RGB: {', '.join(simulated)}." if simulated else "",
                )
            stop = min(steps, max_steps or steps)
            for stage in plan_stages(recipe, steps):
                if stage.start >= max(stop, trainer.step):
                    break
                reader = reader_at(stage.recipe.network.size)
                batches = Batches(stage.recipe, records, reader, wanted, added)
                for stream in network.streams.values():
                    stream.backbone.freeze(stage.frozen_stride)
                check = partial(validate, network, held_back, reader)
                trainer.run(batches, min(stop, stage.end), steps, check)
            if not hardware.leads:
                return None
            facts = {
                "simulated": simulated,
                "steps": trainer.step,
                "complete": trainer.step == steps,
            }
            return export_bundle(
                network,
                out / "bundle",
                name=recipe.name,
                training=Training.model_validate(plan | facts | {"terms": _terms(dataset, init)}),
                reader=reader,
                records=[*records, *added],
                held_back=held_back,
            )


def _planned_steps(recipe: Recipe, records: Sequence[Record], hardware: Hardware) -> int:
    """An epoch shows as many sightings as the training split has, over all processes."""
    a_step = recipe.batch.identities * len(recipe.batch.sightings) * hardware.processes
    return recipe.schedule.steps or max(1, (recipe.schedule.epochs or 0) * len(records) // a_step)


def _portable(recipe: Recipe) -> dict[str, Any]:
    """The recipe as a bundle records it, with no path of this machine."""
    settings = recipe.model_dump(mode="json")
    if recipe.network.weights:
        settings["network"]["weights"] = recipe.network.weights.name
    return settings


def _claim(out: Path, plan: dict[str, Any], hardware: Hardware) -> bool:
    """Record the plan in `out`, and say whether a checkpoint of the same plan is there already."""
    path, resumes = out / "run.json", (out / "checkpoint.pt").exists()
    if resumes or (out / "bundle").exists():
        earlier = json.loads(path.read_text()) if path.exists() else {}
        if changed := [key for key in plan if earlier.get(key) != plan[key]]:
            raise TrainingError(
                f"{out} holds a run that differs in: {', '.join(changed)}. "
                "Repeat its command to resume it, or choose another --out"
            )
    elif hardware.leads:
        path.write_text(json.dumps(plan, indent=1))
    return resumes


def _start_network(
    recipe: Recipe, identities: int, init: Bundle | None, *, resumes: bool
) -> Network:
    settings = recipe.network
    if resumes or init:
        settings = settings.model_copy(update={"pretrained": False, "weights": None})
    torch.manual_seed(recipe.seed)
    network = build_network(settings, identities)
    if init and not resumes:
        load_into(network, init.path / WEIGHTS, f"the network of {recipe.name}", skip="objective.")
    return network


def _check_streams(network: Network, dataset: Dataset, seen: set[str]) -> None:
    """A stream that no crop reaches would be exported untrained."""
    fed = {stream for modality, stream in network.routes.items() if modality in seen}
    if idle := set(network.streams) - fed:
        raise DatasetError(
            f"{dataset.name} has nothing for the {' or '.join(sorted(idle))} stream to learn from; "
            "with pfnet, set network.modalities to those that the data has"
        )


def _terms(dataset: Dataset, init: Bundle | None) -> str:
    """Fine-tuned weights stay under the terms of those that they started from."""
    if init is None or init.manifest.training.terms == dataset.terms:
        return dataset.terms
    return f"{dataset.terms} Started from {init.label}: {init.manifest.training.terms}"
