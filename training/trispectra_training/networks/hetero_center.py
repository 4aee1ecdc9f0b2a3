"""The two-stream network of the hetero-center paper (its section 3.1)."""

import torch
from torch import Tensor
from torch.nn import functional

from trispectra_models.layout import Block
from trispectra_training.batches import Batch
from trispectra_training.hardware import full_precision
from trispectra_training.losses.hetero_center import hetero_center
from trispectra_training.losses.identity import IdentityLoss
from trispectra_training.networks.backbones import build_backbone
from trispectra_training.networks.network import Network, mean_of_present
from trispectra_training.networks.parts import PartHeads
from trispectra_training.networks.stream import Stream
from trispectra_training.recipes.schema import HeteroCenterSettings


class HeteroCenterNetwork(Network):
    """A visible and an infrared stream that share only their stripe heads and classifiers."""

    def __init__(self, settings: HeteroCenterSettings, identities: int) -> None:
        streams = {
            name: Stream(
                build_backbone(settings, settings.non_local), settings.parts, attention=False
            )
            for name in ("visible", "infrared")
        }
        super().__init__(streams, {"rgb": "visible", "ni": "infrared", "ti": "infrared"})
        self.settings = settings
        sizes = [settings.part_size] * settings.parts
        self.blocks = [Block(name=f"stripe{n + 1}", size=size) for n, size in enumerate(sizes)]
        self.heads = PartHeads(self.channels, sizes)
        self.objective["stripes"] = IdentityLoss(sizes, identities, settings.label_smoothing)

    def _embed(self, features: Tensor, present: Tensor) -> Tensor:
        stripes: Tensor = self.heads(features.flatten(0, 1), present.flatten())
        return torch.unflatten(stripes, 0, (-1, features.shape[1]))

    def fuse(self, features: Tensor, present: Tensor) -> Tensor:
        return mean_of_present(self._embed(features, present), present)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        features, _ = self.encode(batch.crops, batch.slots)
        present = batch.slots >= 0
        sighting, modality = present.nonzero(as_tuple=True)
        labels, visible = batch.labels[sighting], modality == 0
        with full_precision(features):
            stripes = self._embed(features, present)[present]
            units = functional.normalize(torch.unflatten(stripes, 1, (self.parts, -1)), dim=2)
            distance = hetero_center(units, labels, visible, ~visible)
            # Eq. 5.
            return {
                "identity": self.objective["stripes"](stripes, labels),
                "hetero_center": self.settings.hetero_center_weight * distance,
            }
