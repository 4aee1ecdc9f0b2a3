"""OSNet (Zhou et al., "Omni-Scale Feature Learning for Person Re-Identification", ICCV 2019).

Layers carry the names that the authors' published weight files use, so those load as they are.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn

WIDTHS = {"osnet_x1_0": 64, "osnet_x0_75": 48, "osnet_x0_5": 32, "osnet_x0_25": 16}


def _named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _conv(inputs: int, outputs: int, kernel: int = 1, *, relu: bool = True) -> nn.Sequential:
    return _named(
        conv=nn.Conv2d(inputs, outputs, kernel, 2 if kernel > 1 else 1, kernel // 2, bias=False),
        bn=nn.BatchNorm2d(outputs),
        relu=nn.ReLU() if relu else nn.Identity(),
    )


def _lite(channels: int) -> nn.Sequential:
    """The paper's Lite 3x3: pointwise, then depthwise."""
    return _named(
        conv1=nn.Conv2d(channels, channels, 1, bias=False),
        conv2=nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False),
        bn=nn.BatchNorm2d(channels),
        relu=nn.ReLU(),
    )


class OmniScaleBlock(nn.Module):
    """Four streams of growing receptive field, weighed by one shared channel gate."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        inner = outputs // 4
        self.conv1 = _conv(inputs, inner)
        self.conv2a = _lite(inner)
        self.conv2b, self.conv2c, self.conv2d = (
            nn.Sequential(*(_lite(inner) for _ in range(depth))) for depth in (2, 3, 4)
        )
        self.gate = _named(
            pool=nn.AdaptiveAvgPool2d(1),
            fc1=nn.Conv2d(inner, inner // 16, 1),
            relu=nn.ReLU(),
            fc2=nn.Conv2d(inner // 16, inner, 1),
            sigmoid=nn.Sigmoid(),
        )
        self.conv3 = _conv(inner, outputs, relu=False)
        self.downsample = nn.Identity() if inputs == outputs else _conv(inputs, outputs, relu=False)

    def forward(self, maps: Tensor) -> Tensor:
        inner = self.conv1(maps)
        scales = [stream(inner) for stream in (self.conv2a, self.conv2b, self.conv2c, self.conv2d)]
        gated = sum(scale * self.gate(scale) for scale in scales)
        return torch.relu(self.conv3(gated) + self.downsample(maps))


def _stage(inputs: int, outputs: int, *, halve: bool) -> nn.Sequential:
    stage = nn.Sequential(OmniScaleBlock(inputs, outputs), OmniScaleBlock(outputs, outputs))
    return stage.append(nn.Sequential(_conv(outputs, outputs), nn.AvgPool2d(2))) if halve else stage


class OSNet(nn.Sequential):
    """The trunk up to its last feature map, which is 1/16 of the input with no change of stride."""

    def __init__(self, width: int) -> None:
        super().__init__(
            OrderedDict(
                conv1=_conv(3, width, 7),
                maxpool=nn.MaxPool2d(3, 2, 1),
                conv2=_stage(width, 4 * width, halve=True),
                conv3=_stage(4 * width, 6 * width, halve=True),
                conv4=_stage(6 * width, 8 * width, halve=False),
                conv5=_conv(8 * width, 8 * width),
            )
        )
        self.num_features = 8 * width

    forward_features = nn.Sequential.forward
