"""The optimiser and its learning-rate schedule."""

import math

import torch

from trispectra_training.networks import Network
from trispectra_training.recipes.schema import OptimiserSettings, ScheduleSettings


def build_optimiser(network: Network, settings: OptimiserSettings) -> torch.optim.Optimizer:
    """Group the parameters by peak rate and weight decay. `set_rate` scales the peaks."""
    grouped: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        peak = settings.rate * (settings.backbone_factor if ".backbone." in name else 1)
        decays = settings.kind == "sgd" or parameter.ndim > 1
        grouped.setdefault((peak, settings.weight_decay * decays), []).append(parameter)
    groups = [
        {"params": parameters, "lr": peak, "peak": peak, "weight_decay": decay}
        for (peak, decay), parameters in grouped.items()
    ]
    if settings.kind == "adamw":
        return torch.optim.AdamW(groups, fused=True)
    return torch.optim.SGD(groups, momentum=0.9, nesterov=settings.nesterov)


def rate_factor(schedule: ScheduleSettings, step: int, steps: int) -> float:
    """The share of the peak rate at `step`, counted from 0."""
    done = step / steps
    if done < schedule.warm_up:
        return 0.1 + 0.9 * done / schedule.warm_up
    if schedule.decay == "step":
        return 0.1 ** sum(done >= drop for drop in schedule.drops)
    return (1 + math.cos(math.pi * (done - schedule.warm_up) / (1 - schedule.warm_up))) / 2


def set_rate(optimiser: torch.optim.Optimizer, factor: float) -> None:
    for group in optimiser.param_groups:
        group["lr"] = group["peak"] * factor
