"""The shipped networks, which join both papers on one trunk."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from trispectra_models.layout import Block
from trispectra_models.modalities import MODALITIES
from trispectra_training.batches import Batch
from trispectra_training.hardware import full_precision
from trispectra_training.losses.contrast import contrast, cosines
from trispectra_training.losses.distillation import distillation
from trispectra_training.losses.hetero_center import hetero_center
from trispectra_training.losses.prototypes import PrototypeLoss
from trispectra_training.networks.backbones import build_backbone
from trispectra_training.networks.network import Network, mean_of_present
from trispectra_training.networks.stream import Stream
from trispectra_training.recipes.schema import DefaultSettings


class _Embedded(NamedTuple):
    """Each is [sightings, 3, D], with a place for every modality."""

    features: Tensor
    shared: Tensor
    own: Tensor


class PersonCheck(nn.Module):
    """Below zero for a crop that shows nobody. Until it is fitted, it takes all for people."""

    weight: Tensor
    bias: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(len(MODALITIES), width))
        self.register_buffer("bias", torch.ones(len(MODALITIES)))

    def forward(self, features: Tensor) -> Tensor:
        """[sightings, 3, D] to [sightings, 3]. Each modality has weights of its own."""
        return (features * self.weight).sum(2) + self.bias


class DefaultNetwork(Network):
    """PFNet's attention and parts, beside a global part, describe a crop.

    Each modality has a block of its own, which is a projection of those features. A shared block,
    aligned by the hetero-center loss, is PFNet's sum over the modalities sent.
    """

    projected: Tensor
    """Until the own blocks have projections, training uses the whole features in their place."""

    def __init__(self, settings: DefaultSettings, groups: Sequence[int]) -> None:
        stream = Stream(
            build_backbone(settings),
            settings.parts,
            attention=settings.attention,
            power=settings.power,
            whole=True,
            any_polarity=True,
            part_size=settings.part_size,
        )
        super().__init__({"all": stream}, dict.fromkeys(MODALITIES, "all"))
        self.settings, size = settings, settings.block_size
        self.blocks = [Block(name="shared", size=size)]
        self.blocks += [Block(name=name, size=size, needs=(name,)) for name in MODALITIES]
        width = self.parts * self.channels
        self.norm = nn.BatchNorm1d(width, affine=False, momentum=0.02)
        self.shared = nn.Linear(width, size, bias=False)
        self.own = nn.ModuleList(nn.Linear(width, size) for _ in MODALITIES)
        for head in self.shared, *self.own:
            nn.init.orthogonal_(head.get_parameter("weight"))
        self.person = PersonCheck(width)
        self.register_buffer("projected", torch.tensor(False))
        self.objective["identity"] = PrototypeLoss(groups, width)

    def standardise(self, parts: Tensor) -> Tensor:
        """Crops' pooled parts, [N, parts, C], as features of zero mean and unit variance."""
        features: Tensor = self.norm(parts.flatten(1))
        return features

    def fuse(self, features: Tensor, present: Tensor) -> Tensor:
        return self.outputs(features, present)["blocks"]

    def outputs(self, features: Tensor, present: Tensor) -> dict[str, Tensor]:
        standard = torch.unflatten(
            self.standardise(features.flatten(0, 1)), 0, (-1, len(MODALITIES))
        )
        shared = self.shared(mean_of_present(standard, present))
        own = [head(each) for head, each in zip(self.own, standard.unbind(1), strict=True)]
        return {"blocks": torch.cat([shared, *own], 1), "person": self.person(standard)}

    def freeze_projections(self) -> None:
        self.shared.requires_grad_(False)
        self.own.requires_grad_(False)

    def look_alikes(self) -> Tensor:
        return cast(PrototypeLoss, self.objective["identity"]).look_alikes()

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        parts, _ = self.encode(batch.crops, batch.slots)
        present, temperature = batch.slots >= 0, self.settings.temperature
        sighting, modality = present.nonzero(as_tuple=True)
        owners, taught = batch.labels[sighting], len(batch.targets) > 0
        if taught:
            self.projected.fill_(True)  # The teacher's blocks are what they learn to project onto.
        with full_precision(parts):
            embedded = self._embed(parts, present)
            features = embedded.features[present]
            each_part = cosines(torch.unflatten(features, 1, (self.parts, -1)).transpose(0, 1))
            alike = (modality[:, None] == modality) & (sighting[:, None] != sighting)
            losses = {
                "identity": self.objective["identity"](features, owners, modality == 0),
                "parts": contrast(each_part, owners, temperature, alike),
                "contrast": contrast(_served_cosines(embedded, present), batch.labels, temperature),
                "hetero_center": self._alignment(embedded.shared[present], owners, modality),
            }
            if taught:
                learnt = _distillation(embedded, present, batch.targets)
                losses["distillation"] = self.settings.distillation_weight * learnt
            return losses

    def _embed(self, parts: Tensor, present: Tensor) -> _Embedded:
        crops = self.standardise(parts[present])
        features = crops.new_zeros(*present.shape, crops.shape[1]).index_put((present,), crops)
        own = features
        if self.projected:
            own = torch.stack([head(features[:, n]) for n, head in enumerate(self.own)], 1)
        return _Embedded(features, self.shared(features), own)

    def _alignment(self, shared: Tensor, owners: Tensor, modality: Tensor) -> Tensor:
        """The hetero-center loss, as a mean over identities and pairs of modalities."""
        units = functional.normalize(shared)
        distances = [
            hetero_center(units, owners, modality == one, modality == other)
            for one, other in combinations(range(len(MODALITIES)), 2)
        ]
        mean: Tensor = torch.stack(distances).mean() / len(torch.unique(owners))
        return self.settings.hetero_center_weight * mean


def _served_cosines(embedded: _Embedded, present: Tensor) -> Tensor:
    """Of every pair of sightings, over the blocks on which `Layout` compares them."""
    both = present.T[:, :, None] & present.T[:, None, :]
    on_shared = (present[:, None] == present).all(2) | ~both.any(0)
    own = (cosines(embedded.own.transpose(0, 1)) * both).sum(0)
    shared = cosines(mean_of_present(embedded.shared, present)) * on_shared
    return (own + shared) / (both.sum(0) + on_shared)


def _distillation(embedded: _Embedded, present: Tensor, targets: Tensor) -> Tensor:
    """Every crop learns its sighting's shared block, and its modality's own."""
    shared, *own = targets.chunk(1 + len(MODALITIES), 1)
    total = distillation(embedded.shared[present], shared[present.nonzero()[:, 0]])
    for number, rows in enumerate(present.T):
        total = total + distillation(embedded.own[rows, number], own[number][rows])
    return total / present.sum()
