"""A stream: crops in, pooled parts out. Each stream becomes one encoder graph of a bundle."""

import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from trispectra_training.networks.attention import SpatialAttention
from trispectra_training.networks.backbones import Backbone
from trispectra_training.networks.parts import pool_parts
from trispectra_training.networks.transfer import Transfer


class Stream(nn.Module):
    mean: Tensor
    gain: Tensor

    def __init__(
        self,
        backbone: Backbone,
        parts: int,
        *,
        attention: bool,
        transfer: Transfer | None = None,
        power: float = 1,
    ) -> None:
        super().__init__()
        self.backbone, self.parts, self.transfer = backbone, parts, transfer
        self.power = power
        self.attention = SpatialAttention() if attention else nn.Identity()
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN), persistent=False)
        self.register_buffer("gain", 1 / 255 / torch.tensor(IMAGENET_DEFAULT_STD), persistent=False)

    def normalise(self, crops: Tensor) -> Tensor:
        """uint8 [N, H, W, 3] to the trunk's input, which stays channels-last in memory."""
        # Along whole rows: ONNX Runtime broadcasts over an axis of three ten times slower.
        mean, gain = (each.repeat(crops.shape[2]) for each in (self.mean, self.gain))
        rows: Tensor = (crops.flatten(2).to(mean.dtype) - mean) * gain
        return rows.view(crops.shape).permute(0, 3, 1, 2)

    def maps(self, crops: Tensor, modality: Tensor) -> Tensor:
        images = self.normalise(crops)
        if self.transfer is not None:
            images = self.transfer(images, modality)
        maps: Tensor = self.attention(self.backbone(images))
        return maps

    def forward(self, crops: Tensor, modality: Tensor) -> Tensor:
        """`modality` numbers what each crop shows, which need not be what the stream is for."""
        return self.pool(self.maps(crops, modality))

    def pool(self, maps: Tensor) -> Tensor:
        return pool_parts(maps.float(), self.parts, self.power)
