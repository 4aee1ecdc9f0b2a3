"""Mixing crops' channel statistics in early layers, which stands in for unseen cameras.

The idea is MixStyle's (Zhou et al., ICLR 2021). It acts only in training.
"""

import torch
from torch import Tensor, nn


def mix_style(chance: float, layer: nn.Module, _: object, maps: Tensor) -> Tensor:
    """A forward hook, once `chance` is bound."""
    if not layer.training or torch.rand(()) >= chance:
        return maps
    variance, mean = torch.var_mean(maps.detach().float(), (2, 3), keepdim=True)
    spread, other = (variance + 1e-6).sqrt(), torch.randperm(len(maps), device=maps.device)
    share = torch.distributions.Beta(0.1, 0.1).sample((len(maps), 1, 1, 1)).to(maps.device)
    gain = spread.lerp(spread[other], share) / spread
    offset = mean.lerp(mean[other], share) - mean * gain
    return maps * gain.to(maps.dtype) + offset.to(maps.dtype)
