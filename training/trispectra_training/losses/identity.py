"""Identity classification, one classifier a part (PFNet eq. 2-3)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class IdentityLoss(nn.Module):
    """Sums each part's cross-entropy. With a `scale`, logits are scaled cosines."""

    def __init__(
        self, sizes: Sequence[int], identities: int, smoothing: float, scale: float | None = None
    ) -> None:
        super().__init__()
        self.sizes, self.smoothing, self.scale = list(sizes), smoothing, scale
        self.classifiers = nn.ParameterList(0.01 * torch.randn(identities, size) for size in sizes)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        if not len(labels):
            return features.sum()
        losses = []
        parts = torch.split(features, self.sizes, dim=1)
        for part, weights in zip(parts, self.classifiers, strict=True):
            if self.scale is None:
                logits = part @ weights.T
            else:
                logits = self.scale * functional.normalize(part) @ functional.normalize(weights).T
            losses.append(functional.cross_entropy(logits, labels, label_smoothing=self.smoothing))
        return torch.stack(losses).sum()
