"""Identity classification, one classifier a part (PFNet eq. 2-3)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class IdentityLoss(nn.Module):
    """Sums each part's cross-entropy."""

    def __init__(self, sizes: Sequence[int], identities: int, smoothing: float) -> None:
        super().__init__()
        self.sizes, self.smoothing = list(sizes), smoothing
        self.classifiers = nn.ParameterList(0.01 * torch.randn(identities, size) for size in sizes)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        if not len(labels):
            return features.sum()
        parts = torch.split(features, self.sizes, dim=1)
        losses = [
            functional.cross_entropy(part @ weights.T, labels, label_smoothing=self.smoothing)
            for part, weights in zip(parts, self.classifiers, strict=True)
        ]
        return torch.stack(losses).sum()
