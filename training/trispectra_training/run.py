"""One training run, from a recipe and data sets to a bundle."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from trispectra_models.bundle import Bundle, Training, crop_digest
from trispectra_models.modalities import modality_set
from trispectra_training.batches import Batches
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import by_identity, modalities_in
from trispectra_training.errors import DatasetError, TrainingError
from trispectra_training.export.bundling import export_bundle
from trispectra_training.finishing import Finisher
from trispectra_training.hardware import Hardware, claim_hardware
from trispectra_training.loop import Trainer
from trispectra_training.materials import Materials
from trispectra_training.networks import Network
from trispectra_training.networks.default import DefaultNetwork
from trispectra_training.recipes.schema import Recipe
from trispectra_training.sources import Source, read_sources
from trispectra_training.stages import first_recipe, plan_stages
from trispectra_training.starting import average_with, start_network
from trispectra_training.teacher import Teacher, check_teacher
from trispectra_training.validation import validate, validation_trials

logger = logging.getLogger(__name__)

_CPU_CACHE_BYTES = 3 << 30
_ENOUGH_TO_REFIT = 10_000
"""Fewer sightings would give worse projections than those that `--init` brought."""


def train(
    recipe: Recipe,
    materials: Materials,
    out: Path,
    *,
    device: str = "auto",
    max_steps: int | None = None,
) -> Bundle | None:
    """Train, or resume what `out` holds, and export. Under torchrun, rank 0 gets the bundle."""
    if materials.unlabelled and not materials.teacher:
        raise TrainingError("--unlabelled needs --teacher, whose descriptors stand in for labels")
    if materials.scenery and recipe.network.kind != "default":
        raise TrainingError("--scenery needs network.kind = default, which has the person check")
    with claim_hardware(device) as hardware, _locked(out, hardware):
        room = _CPU_CACHE_BYTES * (hardware.device.type == "cpu")
        reader_at = lru_cache(1)(partial(CropReader, cache_bytes=room))
        reader = reader_at(first_recipe(recipe).network.size)
        sources = read_sources(recipe, [*materials.datasets, *materials.unlabelled], reader)
        records = [record for source in sources for record in source.records]
        groups = [source.group for source in sources for _ in source.identities]
        simulated = modality_set(name for source in sources for name in source.simulated)
        steps = _planned_steps(recipe, len(records), hardware)
        plan = {
            "datasets": [source.dataset.name for source in sources],
            "identities": sum(len(each.identities) for each in sources[: len(materials.datasets)]),
            "started_from": materials.init and materials.init.label,
            "teacher": materials.teacher and materials.teacher.label,
            "recipe": _portable(recipe),
        }
        _claim(out, plan | {"sightings": len(records), "steps": steps}, hardware)
        network, initial = start_network(recipe, groups, materials.init)
        _check_streams(network, sources, {*modalities_in(records), *simulated})
        teacher = None
        if materials.teacher:
            check_teacher(materials.teacher, network.blocks)
            logger.info("%s describes %d sightings.", materials.teacher.label, len(records))
            with hardware.leader_first():
                teacher = Teacher(materials.teacher, records, out / "teacher.npy")
        elif isinstance(network, DefaultNetwork) and network.projected:
            network.freeze_projections()
        trainer = Trainer(network, recipe, hardware, out)
        if hardware.leads:
            _announce(recipe, sources, f"from step {trainer.step} of {steps}, on {hardware.device}")
        trials = validation_trials(sources, materials.validation, reader)
        stop = min(steps, max_steps or steps)
        for stage in plan_stages(recipe, steps):
            if stage.start >= max(stop, trainer.step):
                break
            reader = reader_at(stage.recipe.network.size)
            for stream in network.streams.values():
                stream.backbone.drop_tokens(stage.drop_tokens)
            check = partial(validate, network, trials, reader, hardware)
            batches = Batches(stage.recipe, sources, reader, teacher)
            trainer.run(batches, min(stop, stage.end), steps, check)
        if not hardware.leads:
            return None
        reader = reader_at(recipe.network.size)
        average_with(network, initial, recipe.optimiser.keep_initial)
        if isinstance(network, DefaultNetwork):
            finisher = Finisher(network, reader, hardware)
            if not teacher and (not network.projected or len(records) >= _ENOUGH_TO_REFIT):
                finisher.fit_projections(sources)
            if materials.scenery:
                finisher.fit_person_check(
                    sources, *read_sources(recipe, [materials.scenery], reader)
                )
        outcome = {"simulated": simulated, "steps": trainer.step, "complete": trainer.step == steps}
        training = Training.model_validate(plan | outcome | {"terms": materials.terms})
        inherited = (materials.init and materials.init.trained_on()) or set()
        files = (path for record in records for path in record.paths.values())
        return export_bundle(
            network,
            out / "bundle",
            name=recipe.name,
            training=training,
            reader=reader,
            sources=sources,
            trained_on=inherited | {crop_digest(each.read_bytes()) for each in files},
        )


@contextmanager
def _locked(out: Path, hardware: Hardware) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / f".lock-{hardware.rank}").acquire(blocking=False)
    except Timeout:
        raise TrainingError(f"another run is writing to {out}") from None
    with lock:
        yield


def _planned_steps(recipe: Recipe, sightings: int, hardware: Hardware) -> int:
    """An epoch shows as many sightings as the training splits have, over all processes."""
    a_step = recipe.batch.identities * len(recipe.batch.sightings) * hardware.processes
    return recipe.schedule.steps or max(1, (recipe.schedule.epochs or 0) * sightings // a_step)


def _portable(recipe: Recipe) -> dict[str, Any]:
    """The recipe as a bundle records it, with no path of this machine."""
    settings = recipe.model_dump(mode="json")
    if recipe.network.weights:
        settings["network"]["weights"] = recipe.network.weights.name
    return settings


def _claim(out: Path, plan: dict[str, Any], hardware: Hardware) -> None:
    """Record the plan in `out`, unless the work of another plan is there."""
    path = out / "run.json"
    if any((out / name).exists() for name in ("checkpoint.pt", "teacher.npy", "bundle")):
        earlier = json.loads(path.read_text()) if path.exists() else {}
        if changed := [key for key in plan if earlier.get(key) != plan[key]]:
            raise TrainingError(
                f"{out} holds a run that differs in: {', '.join(changed)}. "
                "Repeat its command to resume it, or choose another --out"
            )
    elif hardware.leads:
        path.write_text(json.dumps(plan, indent=1))


def _check_streams(network: Network, sources: Sequence[Source], seen: set[str]) -> None:
    """A stream that no crop reaches would be exported untrained."""
    fed = {stream for modality, stream in network.routes.items() if modality in seen}
    if idle := set(network.streams) - fed:
        raise DatasetError(
            f"{', '.join(each.dataset.name for each in sources)} has nothing for the "
            f"{' or '.join(sorted(idle))} stream to learn from; "
            "with pfnet, set network.modalities to those that the data has"
        )


def _announce(recipe: Recipe, sources: Sequence[Source], start: str) -> None:
    logger.info("Training %s %s.", recipe.name, start)
    for source in sources:
        logger.info(
            "  %s: %d identities (%d held back), %.0f%% of the draws.%s",
            *(source.dataset.name, len(source.identities), len(by_identity(source.held_back))),
            100 * source.weight / sum(each.weight for each in sources),
            f" Simulated from RGB: {', '.join(source.simulated)}." if source.simulated else "",
        )
