"""The optimiser and its learning-rate schedule."""

import math
from functools import partial

import torch
from timm.optim import muon

from trispectra_training.networks import Network
from trispectra_training.recipes.schema import OptimiserSettings, ScheduleSettings

_LINEAR_SHARE = 0.7
"""The last part of a run, over which a linear schedule falls from its peak to zero."""
_ORTHOGONALISE = muon.zeropower_via_newtonschulz


def build_optimiser(
    network: Network, settings: OptimiserSettings, precision: torch.dtype
) -> torch.optim.Optimizer:
    """Freeze what is not to learn, and give the rest peak rates, which `set_rate` scales."""
    factors = {}
    for stream in network.streams.values():
        stages = stream.backbone.stages()
        for number, stage in enumerate(stages):
            for parameter in stage:
                parameter.requires_grad_(number >= settings.frozen_stages)
                above = len(stages) - 1 - number
                factors[id(parameter)] = settings.backbone_factor * settings.stage_decay**above
    grouped: dict[tuple[float, float, bool], list[torch.nn.Parameter]] = {}
    for parameter in network.parameters():
        peak = settings.rate * factors.get(id(parameter), 1)
        decays = settings.kind == "sgd" or parameter.ndim > 1
        # Muon takes the trunk's convolutions that mix channels, and leaves the rest to AdamW.
        mixes = id(parameter) in factors and parameter.ndim == 4 and parameter.shape[1] > 3
        key = peak, settings.weight_decay * decays, settings.kind == "muon" and not mixes
        grouped.setdefault(key, []).append(parameter)
    groups = [
        {"params": parameters, "lr": peak, "peak": peak, "weight_decay": decay}
        | ({"use_fallback": True} if fallback else {})
        for (peak, decay, fallback), parameters in grouped.items()
    ]
    if settings.kind == "muon":
        # timm has no setting for this. On hardware without bf16, it would take most of a step.
        dtype = precision if precision == torch.bfloat16 else torch.float32
        muon.zeropower_via_newtonschulz = partial(_ORTHOGONALISE, dtype=dtype)
        return muon.Muon(groups, nesterov=True, betas=(0.9, 0.99))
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
    if schedule.decay == "linear":
        return min(1, (1 - done) / _LINEAR_SHARE)
    return (1 + math.cos(math.pi * (done - schedule.warm_up) / (1 - schedule.warm_up))) / 2


def set_rate(optimiser: torch.optim.Optimizer, factor: float) -> None:
    for group in optimiser.param_groups:
        group["lr"] = group["peak"] * factor
