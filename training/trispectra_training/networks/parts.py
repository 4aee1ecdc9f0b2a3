"""Horizontal parts: pooling them from a feature map, and reducing each to an embedding."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from trispectra_training.hardware import full_precision


def pool_parts(maps: Tensor, parts: int, power: float = 1) -> Tensor:
    """Average [N, C, H, W] into [N, parts, C]. Parts overlap where H does not divide evenly.

    A `power` above 1 gives the generalised mean, which leans toward the strongest responses.
    """
    height, width = maps.shape[2:]
    rows = torch.arange(height * width, device=maps.device) // width
    part = torch.arange(parts, device=maps.device)[:, None]
    inside = (rows >= part * height // parts) & (rows * parts < (part + 1) * height)
    # As one product, the pooling reads the map once.
    shares, positions = inside / inside.sum(1, keepdim=True), maps.permute(0, 2, 3, 1).flatten(1, 2)
    with full_precision(maps):
        if power == 1:
            return shares @ positions
        return (shares @ positions.clamp(min=1e-3).pow(power)).pow(1 / power)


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
