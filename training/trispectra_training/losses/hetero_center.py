"""Hetero-center loss (its paper's eq. 2-4)."""

import torch
from torch import Tensor


def hetero_center(features: Tensor, labels: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Sum, over identities, the squared distance between their centres in two modalities.

    `first` and `second` mask the rows of each modality. An identity that lacks either adds nothing.
    """
    member = torch.unique(labels)[:, None] == labels[None, :]
    in_first, in_second = (member & first).float(), (member & second).float()
    both = in_first.any(1) & in_second.any(1)
    in_first, in_second = in_first[both], in_second[both]
    weights: Tensor = in_first / in_first.sum(1, keepdim=True) - in_second / in_second.sum(
        1, keepdim=True
    )
    return (weights @ features.flatten(1)).square().sum()
