"""A contrastive loss over every pair in a batch."""

import torch
from torch import Tensor
from torch.nn import functional


def cosines(features: Tensor) -> Tensor:
    """Of every row with every row, in the last two axes."""
    units = functional.normalize(features, dim=-1)
    return units @ units.mT


def contrast(
    similarities: Tensor, labels: Tensor, temperature: float, compared: Tensor | None = None
) -> Tensor:
    """Each pair of one identity competes with all of its first member's strangers.

    A batch-hard triplet learns from two pairs an anchor, and across modalities the farthest
    positive is mostly noise. Only the pairs that `compared` marks take part.
    """
    same = labels[:, None] == labels[None, :]
    if compared is None:
        compared = ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    if not (same & compared).any():
        return similarities.sum() * 0
    logits = similarities / temperature
    strangers = logits.masked_fill(same | ~compared, -1e4).logsumexp(-1, keepdim=True)
    return functional.softplus(strangers - logits)[..., same & compared].mean()
