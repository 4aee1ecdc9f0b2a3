"""Horizontal parts: pooling them from a feature map, and reducing each to an embedding."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def pool_parts(maps: Tensor, parts: int, power: float = 1) -> Tensor:
    """Average [N, C, H, W] into [N, parts, C]. Parts overlap where H does not divide evenly.

    A `power` above 1 gives the generalised mean, which leans toward the strongest responses.
    """
    if power != 1:
        return pool_parts(maps.clamp(min=1e-3).pow(power), parts).pow(1 / power)
    rows, height = maps.mean(3), maps.shape[2]
    bounds = [(part * height // parts, -(-(part + 1) * height // parts)) for part in range(parts)]
    return torch.stack([rows[..., top:bottom].mean(2) for top, bottom in bounds], 1)


class PartHeads(nn.Module):
    """A 1x1 convolution and batch norm for each pooled part, with the results concatenated."""

    def __init__(self, channels: int, sizes: Sequence[int]) -> None:
        super().__init__()
        self.reductions = nn.ModuleList(nn.Linear(channels, size, bias=False) for size in sizes)
        self.norm = nn.BatchNorm1d(sum(sizes))

    def forward(self, parts: Tensor, real: Tensor) -> Tensor:
        """Embed [N, parts, C]. Only the rows that `real` marks may shape the norm's statistics."""
        each = zip(self.reductions, parts.unbind(1), strict=True)
        reduced = torch.cat([head(part) for head, part in each], 1)
        if not self.training:
            embedded: Tensor = self.norm(reduced)
            return embedded
        if real.sum() < 2:
            return reduced * real[:, None]
        return torch.zeros_like(reduced).index_put((real,), self.norm(reduced[real]))
