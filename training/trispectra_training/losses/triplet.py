"""Batch-hard triplet loss (PFNet eq. 4, after Hermans et al., 2017)."""

import torch
from torch import Tensor


def batch_hard_triplet(features: Tensor, labels: Tensor, margin: float) -> Tensor:
    """Mean of [margin + farthest positive - nearest negative]+ over the anchors that have both."""
    same = labels[:, None] == labels[None, :]
    anchors = (same.sum(1) > 1) & ~same.all(1)
    if not anchors.any():
        return features.sum() * 0
    squares = features.square().sum(1)
    # The floor keeps the root's gradient finite where a short identity repeats an image.
    distances = (
        (squares[:, None] + squares[None, :] - 2 * features @ features.T).clamp(1e-12).sqrt()
    )
    positive = distances.masked_fill(~same, 0).amax(1)
    negative = distances.masked_fill(same, torch.inf).amin(1)
    return (margin + positive - negative)[anchors].relu().mean()
