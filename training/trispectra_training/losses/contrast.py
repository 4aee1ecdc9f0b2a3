"""A contrastive loss over every pair in a batch."""

import torch
from torch import Tensor
from torch.nn import functional


def contrast(features: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Each pair of one identity competes, by cosine, with all of its first member's strangers.

    A batch-hard triplet learns from two pairs an anchor, and across modalities the farthest
    positive is mostly noise.
    """
    same = labels[:, None] == labels[None, :]
    pairs = same & ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    if same.all() or not pairs.any():
        return features.sum() * 0
    units = functional.normalize(features)
    logits = units @ units.T / temperature
    strangers = logits.masked_fill(same, -torch.inf).logsumexp(1, keepdim=True)
    return functional.softplus(strangers - logits)[pairs].mean()
