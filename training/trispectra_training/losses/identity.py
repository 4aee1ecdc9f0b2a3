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

    def forward(self, features: Tensor, labels: Tensor, legs: Tensor | None = None) -> Tensor:
        """With `legs`, the parts are stripes, and those below the middle have these labels."""
        if not len(labels):
            return features.sum()
        losses = []
        parts = torch.split(features, self.sizes, dim=1)
        for number, (part, weights) in enumerate(zip(parts, self.classifiers, strict=True)):
            if self.scale is None:
                logits = part @ weights.T
            else:
                logits = self.scale * functional.normalize(part) @ functional.normalize(weights).T
            targets = labels
            if legs is not None:
                lower = min(max(number + 1 - len(parts) / 2, 0.0), 1.0)
                above, below = (functional.one_hot(each, len(weights)) for each in (labels, legs))
                targets = (1 - lower) * above + lower * below
            losses.append(functional.cross_entropy(logits, targets, label_smoothing=self.smoothing))
        return torch.stack(losses).sum()
