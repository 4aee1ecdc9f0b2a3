"""PFNet's spatial attention and the hetero-center paper's non-local block."""

import torch
from torch import Tensor, nn


class SpatialAttention(nn.Module):
    """PFNet eq. 1: weigh each position by sigmoid(conv7x7(channel mean + channel max))."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(1, 1, 7, padding=3)
        nn.init.zeros_(self.conv.weight)  # Start even, so that pretrained features pass whole.

    def forward(self, maps: Tensor) -> Tensor:
        # Channels last, as the INT8 trunk leaves them, spares ONNX Runtime a transposition.
        last = maps.permute(0, 2, 3, 1)
        weights = torch.sigmoid(self.conv((last.mean(3) + last.amax(3))[:, None]))
        return (last * weights[:, 0, :, :, None]).permute(0, 3, 1, 2)


class NonLocal(nn.Module):
    """Hetero-center eq. 1 with f a dot product and C the number of positions, as a residual."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.theta, self.phi, self.g = (nn.Conv2d(channels, channels // 2, 1) for _ in range(3))
        self.out = nn.Conv2d(channels // 2, channels, 1, bias=False)
        self.norm = nn.BatchNorm2d(channels)
        nn.init.zeros_(self.norm.weight)  # The block starts as the identity.

    def forward(self, maps: Tensor) -> Tensor:
        theta, phi, g = (conv(maps).flatten(2) for conv in (self.theta, self.phi, self.g))
        channels, positions = theta.shape[1:]
        phi = phi / positions  # Before the products, which could overflow in fp16.
        # With no softmax the product associates freely, so take the cheaper order.
        mixed = (g @ phi.mT) @ theta if channels < positions else g @ (phi.mT @ theta)
        response: Tensor = self.norm(self.out(mixed.unflatten(2, maps.shape[2:])))
        return maps + response
