"""A stream: crops in, pooled parts out. Each stream becomes one encoder graph of a bundle."""

import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from trispectra_training.hardware import full_precision
from trispectra_training.networks.attention import SpatialAttention
from trispectra_training.networks.parts import pool_parts
from trispectra_training.networks.polarity import polarity
from trispectra_training.networks.transfer import Transfer
from trispectra_training.networks.trunk import Backbone, Maps

_MIDDLE_GREY = 127.5


class Stream(nn.Module):
    """With `whole`, a global part comes before the stripes."""

    gain: Tensor
    offset: Tensor

    def __init__(
        self,
        backbone: Backbone,
        stripes: int,
        *,
        attention: bool,
        transfer: Transfer | None = None,
        power: float = 1,
        whole: bool = False,
        any_polarity: bool = False,
        part_size: int | None = None,
    ) -> None:
        super().__init__()
        self.backbone, self.transfer, self.parts = backbone, transfer, stripes + whole
        self._stripes, self._power, self._whole = stripes, power, whole
        self._any_polarity = any_polarity
        self.attention = SpatialAttention() if attention else nn.Identity()
        self.channels = part_size or backbone.channels
        self.reduction = (
            nn.Linear(backbone.channels, part_size, bias=False) if part_size else nn.Identity()
        )
        mean, spread = torch.tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD]) * 255
        self.register_buffer("gain", 1 / spread, persistent=False)
        self.register_buffer("offset", (_MIDDLE_GREY - mean) / spread, persistent=False)

    def normalise(self, crops: Tensor, modality: Tensor | None = None) -> Tensor:
        """uint8 [N, H, W, 3] to the trunk's input, which stays channels-last in memory."""
        # Along whole rows: ONNX Runtime broadcasts over an axis of three ten times slower.
        gain, offset = (each.repeat(crops.shape[2]) for each in (self.gain, self.offset))
        rows = crops.flatten(2).to(gain.dtype) - _MIDDLE_GREY
        if self._any_polarity and modality is not None:
            gain = gain * polarity(rows, modality, doubts=self.training)[:, None, None]
        return (rows * gain + offset).view(crops.shape).permute(0, 3, 1, 2)

    def maps(self, crops: Tensor, modality: Tensor) -> Maps:
        images = self.normalise(crops, modality)
        if self.transfer is not None:
            images = self.transfer(images, modality)
        grid, whole = self.backbone(images)
        return Maps(self.attention(grid), whole)

    def forward(self, crops: Tensor, modality: Tensor) -> Tensor:
        """`modality` numbers what each crop shows, which need not be what the stream is for."""
        return self.pool(self.maps(crops, modality))

    def pool(self, maps: Maps) -> Tensor:
        parts = pool_parts(maps.grid.float(), self._stripes, self._power)
        if self._whole:
            whole = parts.amax(1) if maps.whole is None else maps.whole.float()
            parts = torch.cat([whole[:, None], parts], 1)
        with full_precision(parts):
            reduced: Tensor = self.reduction(parts)
        return reduced
