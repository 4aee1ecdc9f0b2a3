"""PFNet (Zheng et al., "Robust Multi-Modality Person Re-identification", AAAI 2021)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trispectra_models.layout import Block
from trispectra_models.modalities import MODALITIES, MODALITY_SETS, ModalitySet, set_name
from trispectra_training.batches import Batch
from trispectra_training.hardware import full_precision
from trispectra_training.losses.identity import IdentityLoss
from trispectra_training.losses.triplet import batch_hard_triplet
from trispectra_training.networks.backbones import build_backbone
from trispectra_training.networks.network import Network
from trispectra_training.networks.parts import PartHeads
from trispectra_training.networks.stream import Stream
from trispectra_training.networks.transfer import Decoder, Transfer
from trispectra_training.recipes.schema import PFNetSettings


class PFNet(Network):
    """A stream for each modality, and a branch for each of RGB, NI, TI, RGB+NI and RGB+TI."""

    def __init__(self, settings: PFNetSettings, identities: int) -> None:
        transfer = settings.transfer and len(settings.modalities) > 1
        streams: dict[str, Stream] = {
            modality: Stream(
                build_backbone(settings),
                settings.parts,
                attention=settings.attention,
                transfer=Transfer(modality) if transfer else None,
            )
            for modality in settings.modalities
        }
        super().__init__(streams, {name: name for name in settings.modalities}, stand_in=transfer)
        self.settings = settings
        self.branches: list[ModalitySet] = [(modality,) for modality in settings.modalities]
        if settings.fusion and "rgb" in settings.modalities:
            self.branches += [("rgb", infrared) for infrared in settings.modalities[1:]]
        sizes, smoothing = [settings.part_size] * settings.parts, settings.label_smoothing
        self.blocks = [
            Block(name=set_name(branch), size=sum(sizes), prefers=branch)
            if transfer
            else Block(name=set_name(branch), size=sum(sizes), needs=branch)
            for branch in self.branches
        ]
        self.heads = nn.ModuleList(PartHeads(self.channels, sizes) for _ in self.branches)
        for block in self.blocks:
            self.objective[block.name] = IdentityLoss(sizes, identities, smoothing)
        total = sum(block.size for block in self.blocks)
        self.objective["global"] = IdentityLoss([total], identities, smoothing)
        for modality in settings.modalities if transfer else ():
            self.objective[f"decoder_{modality}"] = Decoder(self.channels)

    def _embed(self, features: Tensor, present: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each branch's embeddings, and the rows that have the branch."""
        embedded = []
        for branch, heads in zip(self.branches, self.heads, strict=True):
            columns = [MODALITIES.index(modality) for modality in branch]
            rows = present[:, columns].all(1) | self.stand_in
            # Summing and average pooling commute, so the fusion runs on pooled parts.
            embedded.append((heads(features[:, columns].sum(1), rows), rows))
        return embedded

    def fuse(self, features: Tensor, present: Tensor) -> Tensor:
        return torch.cat([branch for branch, _ in self._embed(features, present)], 1)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        slots = self._hide_modalities(batch.slots) if self.stand_in else batch.slots
        features, maps = self.encode(batch.crops, slots)
        losses = {"transfer": self._transfer_loss(batch, slots, maps)} if self.stand_in else {}
        labels = batch.labels
        with full_precision(features):
            embedded = self._embed(features, slots >= 0)
            parts = [
                self.objective[block.name](branch[rows], labels[rows])
                for block, (branch, rows) in zip(self.blocks, embedded, strict=True)
            ]
            joined = torch.cat([branch for branch, _ in embedded], 1)
            # Eq. 6 is part + global + triplet, and eq. 8 adds the transfer loss.
            return losses | {
                "part": torch.stack(parts).sum(),
                "global": self.objective["global"](joined, labels),
                "triplet": batch_hard_triplet(
                    functional.normalize(joined), labels, self.settings.triplet_margin
                ),
            }

    def _hide_modalities(self, slots: Tensor) -> Tensor:
        """Put `missing_share` of the sightings in one of the cases of missing modalities."""
        cases = [
            [modality in kept for modality in MODALITIES]
            for kept in MODALITY_SETS
            if set(kept) < set(self.modalities)
        ]
        shown = torch.tensor(cases)[torch.randint(len(cases), (len(slots),))]
        shown |= torch.rand(len(slots), 1) >= self.settings.missing_share
        hidden = slots.masked_fill(~shown.to(slots.device), -1)
        return torch.where((hidden >= 0).any(1, keepdim=True), hidden, slots)

    def _transfer_loss(self, batch: Batch, shown: Tensor, maps: dict[str, Tensor]) -> Tensor:
        loss = torch.zeros((), device=shown.device)
        for modality in self.modalities:
            column = MODALITIES.index(modality)
            rows = (shown[:, column] < 0) & (batch.slots[:, column] >= 0)
            if rows.any():
                originals = self.streams[modality].normalise(batch.crops[batch.slots[rows, column]])
                loss += self.objective[f"decoder_{modality}"](maps[modality][rows], originals)
        return loss
