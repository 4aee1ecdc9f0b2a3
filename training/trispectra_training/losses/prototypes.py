"""Identity classification against moving means, so that no classifier has to be learnt first."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

_TEMPERATURE, _PACE, _LOOK_ALIKES = 0.06, 0.6, 8
_INFRARED_WEIGHT = 0.5


class PrototypeLoss(nn.Module):
    """An identity competes only within its group, since telling data sets apart is no skill."""

    groups: Tensor
    means: Tensor

    def __init__(self, groups: Sequence[int], size: int) -> None:
        super().__init__()
        self.register_buffer("groups", torch.tensor(groups, dtype=torch.long), persistent=False)
        self.register_buffer("means", torch.zeros(len(groups), size))

    def forward(self, features: Tensor, labels: Tensor, visible: Tensor) -> Tensor:
        """Infrared crops are drawn toward the RGB ones, which are not drawn back."""
        units, groups = functional.normalize(features), self.groups[labels]
        known = (groups >= 0) & self.means[labels].any(1)
        rivals = torch.isin(self.groups, groups[known]).nonzero()[:, 0]
        logits = units[known] @ self.means[rivals].T / _TEMPERATURE
        logits = logits.masked_fill(groups[known, None] != self.groups[rivals], -torch.inf)
        targets = torch.searchsorted(rivals, labels[known])
        losses = functional.cross_entropy(logits, targets, reduction="none")
        self._remember(units.detach(), labels, visible)
        return (losses * torch.where(visible[known], 1, _INFRARED_WEIGHT)).sum() / len(labels)

    def look_alikes(self) -> Tensor:
        """[identities, 8]: the nearest others of the same group, or -1 while there are none."""
        nearest = torch.full((len(self.groups), _LOOK_ALIKES), -1)
        seen = self.means.any(1) & (self.groups >= 0)
        for group in torch.unique(self.groups[seen]):
            members = (seen & (self.groups == group)).nonzero()[:, 0]
            means = self.means[members]
            for rows in members.split(1024) if len(members) > _LOOK_ALIKES else ():
                found = (self.means[rows] @ means.T).topk(_LOOK_ALIKES + 1).indices[:, 1:]
                nearest[rows.cpu()] = members[found].cpu()
        return nearest

    def _remember(self, units: Tensor, labels: Tensor, visible: Tensor) -> None:
        shown = torch.unique(labels)
        weights = (shown[:, None] == labels) * torch.where(visible, 1, 1e-3)
        fresh = functional.normalize(weights @ units)
        self.means[shown] = functional.normalize(self.means[shown].lerp(fresh, _PACE))
