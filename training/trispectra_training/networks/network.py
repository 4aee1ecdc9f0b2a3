"""What every network offers to the training loop and to export."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from trispectra_models.layout import Block
from trispectra_models.modalities import MODALITIES, Modality, ModalitySet, modality_set
from trispectra_training.batches import Batch
from trispectra_training.networks.stream import Stream


class Network(nn.Module, ABC):
    """Streams that encode single crops, and a fusion of their pooled parts into blocks.

    Layers that only serve a loss live under `objective`, and are left out of a bundle.
    """

    blocks: list[Block]

    def __init__(
        self, streams: Mapping[str, Stream], routes: dict[Modality, str], *, stand_in: bool = False
    ) -> None:
        super().__init__()
        self.streams = dict(streams)
        self.encoders = nn.ModuleDict(streams)
        self.objective = nn.ModuleDict()
        self.routes, self.stand_in = routes, stand_in
        first = next(iter(streams.values()))
        self.channels, self.parts = first.channels, first.parts

    @property
    def modalities(self) -> ModalitySet:
        return modality_set(self.routes)

    @abstractmethod
    def fuse(self, features: Tensor, present: Tensor) -> Tensor:
        """Turn features [B, 3, parts, C] and presence [B, 3] into all blocks, unnormalised."""

    @abstractmethod
    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The named, weighted terms whose sum is the loss."""

    def outputs(self, features: Tensor, present: Tensor) -> dict[str, Tensor]:
        """What the fusion graph gives, by name."""
        return {"blocks": self.fuse(features, present)}

    def look_alikes(self) -> Tensor | None:
        """For each identity, those that the network now finds most like it, if it keeps track."""
        return None

    def encode(self, crops: Tensor, slots: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Run each stream once, giving the features for `fuse` and each stream's feature maps."""
        sources = torch.arange(len(MODALITIES), device=slots.device).expand_as(slots)
        if self.stand_in:
            first = (slots >= 0).int().argmax(1, keepdim=True)
            sources = torch.where(slots >= 0, sources, first)
            slots = slots.gather(1, sources)
        features = torch.zeros(*slots.shape, self.parts, self.channels, device=slots.device)
        maps = {}
        for name, stream in self.streams.items():
            routed = [self.routes.get(modality) == name for modality in MODALITIES]
            fed = (slots >= 0) & torch.tensor(routed, device=slots.device)
            if fed.any():
                described = stream.maps(crops[slots[fed]], sources[fed])
                maps[name] = described.grid
                features = features.index_put((fed,), stream.pool(described))
        return features, maps

    def describe(self, batch: Batch) -> Tensor:
        return self.fuse(self.encode(batch.crops, batch.slots)[0], batch.slots >= 0)


def mean_of_present(embeddings: Tensor, present: Tensor) -> Tensor:
    """Fuse [B, 3, D] by the sum over the modalities present, scaled to the length of one."""
    weights = present.to(embeddings.dtype)[..., None]
    return (embeddings * weights).sum(1) / weights.sum(1)
