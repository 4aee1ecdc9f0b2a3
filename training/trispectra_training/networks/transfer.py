"""PFNet's cross-modality transfer (eq. 7-8): the layers before a stream, and the decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trispectra_models.modalities import MODALITIES, Modality


def _block(inputs: int, inner: int, outputs: int) -> nn.Sequential:
    """The paper's convolutional block: 1x1, 3x3, 1x1."""
    return nn.Sequential(
        nn.Conv2d(inputs, inner, 1, bias=False),
        nn.BatchNorm2d(inner),
        nn.ReLU(),
        nn.Conv2d(inner, inner, 3, padding=1, bias=False),
        nn.BatchNorm2d(inner),
        nn.ReLU(),
        nn.Conv2d(inner, outputs, 1),
    )


class Transfer(nn.Module):
    """Adapts an image of another modality to the `target` stream, and leaves its own alone."""

    def __init__(self, target: Modality) -> None:
        super().__init__()
        self.target = MODALITIES.index(target)
        self.layers = _block(3 + len(MODALITIES), 8, 3)

    def forward(self, images: Tensor, modality: Tensor) -> Tensor:
        source = modality[:, None] == torch.arange(len(MODALITIES), device=modality.device)
        planes = source.to(images.dtype)[:, :, None, None].expand_as(images)
        change: Tensor = self.layers(torch.cat([images, planes], 1))
        return images + change * (modality != self.target).to(images.dtype)[:, None, None, None]


class Decoder(nn.Module):
    """Four nearest-neighbour doublings from a feature map back to an image. Never exported."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for outputs in (channels // 8, channels // 32, channels // 128, 3):
            width = max(outputs, 3)
            self.layers.extend(
                [nn.Upsample(scale_factor=2), _block(channels, max(width, 8), width)]
            )
            channels = width

    def forward(self, maps: Tensor, originals: Tensor) -> Tensor:
        """Eq. 7: the mean squared error against the missing modality's real images."""
        decoded = functional.interpolate(self.layers(maps), originals.shape[2:])
        return functional.mse_loss(decoded.float(), originals)
