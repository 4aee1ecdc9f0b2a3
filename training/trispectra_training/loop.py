"""The training loop: steps, the metrics log and checkpoints."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader
from tqdm import tqdm

from trispectra_training.batches import Batch, Batches
from trispectra_training.errors import TrainingError
from trispectra_training.hardware import Hardware
from trispectra_training.networks import Network
from trispectra_training.networks.depthwise import speed_up_depthwise
from trispectra_training.optimiser import build_optimiser, rate_factor, set_rate
from trispectra_training.recipes.schema import Recipe
from trispectra_training.weights import read_tensors

_LOG_STEPS = 50
_ROUND_STEPS = 100
_CHECKPOINT_SECONDS = 60
_GPU_LOADERS = 8


class Trainer:
    """Takes a network through the stages of a recipe, keeping its state in the folder `out`."""

    def __init__(self, network: Network, recipe: Recipe, hardware: Hardware, out: Path) -> None:
        self.network = network.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.recipe, self.hardware, self.step = recipe, hardware, 0
        self._checkpoint, self._log = out / "checkpoint.pt", out / "metrics.jsonl"
        self._optimiser = build_optimiser(network, recipe.optimiser, hardware.precision)
        self._scaler = torch.amp.GradScaler(
            hardware.device.type, enabled=hardware.precision == torch.float16
        )
        self._look_alikes: torch.Tensor | None = None
        if hardware.device.type == "cpu":
            speed_up_depthwise(network)
        if self._checkpoint.exists():
            self._resume()

    def run(
        self, batches: Batches, stop: int, steps: int, validate: Callable[[], dict[str, float]]
    ) -> None:
        """Train up to step `stop`, of a schedule that has `steps`."""
        hardware = self.hardware
        model: torch.nn.Module = self.network
        if hardware.processes > 1:
            reached = [0] * hardware.processes
            torch.distributed.all_gather_object(reached, self.step)
            if len(set(reached)) > 1:
                raise TrainingError("to resume on several hosts, --out must be shared between them")
            # A batch that lacks a modality leaves that modality's layers out of the loss.
            model = DistributedDataParallel(model, find_unused_parameters=True)
        if self.step >= stop:
            return
        loader = self._load(batches, stop)
        bar = tqdm(
            loader,
            total=stop,
            initial=self.step,
            unit="step",
            disable=None if hardware.leads else True,
        )
        window: dict[str, list[float]] = defaultdict(list)
        saved = began = time.monotonic()
        for batch in bar:
            loaded = time.monotonic()
            set_rate(self._optimiser, rate_factor(self.recipe.schedule, self.step, steps))
            losses = self._take_step(model, batch)
            times = {"load_seconds": loaded - began, "step_seconds": time.monotonic() - began}
            for name, value in (losses | times).items():
                window[name].append(value)
            validates = self.step % self.recipe.validation.every == 0 or self.step == stop
            if hardware.leads and (validates or self.step % _LOG_STEPS == 0):
                means = {name: round(sum(each) / len(each), 5) for name, each in window.items()}
                bar.set_postfix({name: means[name] for name in losses}, refresh=False)
                self._write_log(means | ({"validation_map": validate()} if validates else {}))
                window.clear()
            if hardware.leads and (validates or loaded - saved > _CHECKPOINT_SECONDS):
                self._save()
                saved = loaded
            began = time.monotonic()

    def _load(self, batches: Batches, stop: int) -> Iterator[Batch]:
        """In rounds, between which the sampler learns whom the network now confuses."""
        hardware, on_gpu = self.hardware, self.hardware.device.type == "cuda"
        while self.step < stop:
            if self.step % _ROUND_STEPS == 0:
                self._look_alikes = self.network.look_alikes()
            batches.look_alikes = self._look_alikes
            end = min(stop, self.step + _ROUND_STEPS - self.step % _ROUND_STEPS)
            yield from DataLoader(
                batches,
                batch_size=None,
                sampler=[n * hardware.processes + hardware.rank for n in range(self.step, end)],
                num_workers=min(_GPU_LOADERS, torch.get_num_threads() + 3) * on_gpu,
                pin_memory=on_gpu,
            )

    def _take_step(self, model: torch.nn.Module, batch: Batch) -> dict[str, float]:
        number = self.step * self.hardware.processes + self.hardware.rank
        torch.manual_seed(self.recipe.seed * 2**32 + number)
        with self.hardware.autocast():
            losses: dict[str, torch.Tensor] = model(batch.to(self.hardware.device))
        terms = torch.stack(list(losses.values()))
        self.step += 1
        if not terms.isfinite().all():
            names = [name for name, loss in losses.items() if not loss.isfinite()]
            raise TrainingError(
                f"the loss is not finite at step {self.step} (terms: {', '.join(names)}), so the "
                f"run has diverged; lower optimiser.rate from {self.recipe.optimiser.rate:g} or "
                "lengthen schedule.warm_up, and train into a new folder"
            )
        self._optimiser.zero_grad()
        torch.autograd.backward(self._scaler.scale(terms.sum()))
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return dict(zip(losses, terms.tolist(), strict=True))

    def _write_log(self, values: dict[str, Any]) -> None:
        with self._log.open("a") as log:
            print(json.dumps({"step": self.step} | values), file=log)

    def _save(self) -> None:
        state = {
            "step": self.step,
            "log_bytes": self._log.stat().st_size if self._log.exists() else 0,
            "network": self.network.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "scaler": self._scaler.state_dict(),
            "look_alikes": self._look_alikes,
        }
        partial = self._checkpoint.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(self._checkpoint)

    def _resume(self) -> None:
        state = read_tensors(self._checkpoint)
        self.step, self._look_alikes = state["step"], state.get("look_alikes")
        self.network.load_state_dict(state["network"])
        self._optimiser.load_state_dict(state["optimiser"])
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])
        if self.hardware.leads and self._log.exists():
            # Steps after the checkpoint run again, and would be logged twice.
            self._log.write_bytes(self._log.read_bytes()[: state["log_bytes"]])
