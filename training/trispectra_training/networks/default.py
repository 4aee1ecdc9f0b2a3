"""The shipped network, which joins both papers on one light trunk."""

from itertools import combinations

import torch
from torch import Tensor, nn
from torch.nn import functional

from trispectra_models.layout import Block
from trispectra_models.modalities import MODALITIES
from trispectra_training.batches import Batch
from trispectra_training.hardware import full_precision
from trispectra_training.losses.contrast import contrast
from trispectra_training.losses.hetero_center import hetero_center
from trispectra_training.losses.identity import IdentityLoss
from trispectra_training.networks.backbones import Backbone
from trispectra_training.networks.network import Network, mean_of_present
from trispectra_training.networks.parts import PartHeads
from trispectra_training.networks.stream import Stream
from trispectra_training.recipes.schema import DefaultSettings

_COSINE_SCALE = 16.0


class DefaultNetwork(Network):
    """PFNet's attention and parts give each modality a block of its own.

    A shared block, aligned by the hetero-center loss, is PFNet's sum over the modalities sent.
    """

    def __init__(self, settings: DefaultSettings, identities: int) -> None:
        stream = Stream(Backbone(settings), settings.parts, attention=True, power=settings.power)
        stream.backbone.mix_styles(settings.mix_style)
        super().__init__({"all": stream}, dict.fromkeys(MODALITIES, "all"))
        self.settings = settings
        sizes = [settings.part_size] * settings.parts
        self.blocks = [Block(name="shared", size=sum(sizes))]
        self.blocks += [Block(name=name, size=sum(sizes), needs=(name,)) for name in MODALITIES]
        self.heads = nn.ModuleDict()
        for block in self.blocks:
            head = self.heads[block.name] = PartHeads(self.channels, sizes)
            # A bias would let all descriptors drift one way, which tells nobody apart.
            head.norm.bias.requires_grad_(False)
            nn.init.constant_(head.norm.weight, 0.5 if block.needs else 1)
            self.objective[block.name] = IdentityLoss(
                sizes, identities, settings.label_smoothing, _COSINE_SCALE
            )

    def _embed(self, features: Tensor, present: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Each crop's share of the shared block, [B, 3, D], and each modality's own block."""
        features = functional.dropout(features, self.settings.dropout, self.training)
        shared = self.heads["shared"](features.flatten(0, 1), present.flatten())
        shared = shared.unflatten(0, (-1, len(MODALITIES)))
        # An own block adds to the shared one, which has learnt from every modality's crops.
        return shared, [
            shared[:, n].detach() + self.heads[name](own, present[:, n])
            for n, (name, own) in enumerate(zip(MODALITIES, features.unbind(1), strict=True))
        ]

    def fuse(self, features: Tensor, present: Tensor) -> Tensor:
        shared, own = self._embed(features, present)
        return torch.cat([mean_of_present(shared, present), *own], 1)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        features, _ = self.encode(batch.crops, batch.slots)
        present, labels, legs = batch.slots >= 0, batch.labels, batch.legs
        with full_precision(features):
            shared, own = self._embed(features, present)
            identity = self.objective["shared"](mean_of_present(shared, present), labels, legs)
            shared = functional.normalize(shared, dim=2)
            owners = labels[:, None].expand_as(present)[present]
            temperature = self.settings.temperature
            # On the trunk's own features too, which then suit people whom no classifier knows.
            pooled = features[present].flatten(1)
            pooled = (pooled - pooled.mean(0)) / (pooled.var(0) + 1e-3).sqrt()
            apart = contrast(pooled, owners, temperature)
            apart = apart + contrast(shared[present], owners, temperature)
            for n, name in enumerate(MODALITIES):
                rows = present[:, n]
                weight = rows.float().mean()
                identity += weight * self.objective[name](own[n][rows], labels[rows], legs[rows])
                apart = apart + weight * contrast(own[n][rows], labels[rows], temperature)
            return {
                "identity": identity / self.parts,
                "contrast": apart,
                "hetero_center": self._alignment(shared, present, labels),
            }

    def _alignment(self, shared: Tensor, present: Tensor, labels: Tensor) -> Tensor:
        """The hetero-center loss, as a mean over identities and pairs of modalities."""
        sighting, modality = present.nonzero(as_tuple=True)
        distances = [
            hetero_center(shared[present], labels[sighting], modality == one, modality == other)
            for one, other in combinations(range(len(MODALITIES)), 2)
        ]
        mean: Tensor = torch.stack(distances).mean() / len(torch.unique(labels))
        return self.settings.hetero_center_weight * mean
