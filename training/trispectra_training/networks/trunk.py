"""What a stream asks of its trunk, be it convolutional or a transformer."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from torch import Tensor, nn


class Maps(NamedTuple):
    grid: Tensor
    """The last feature map, [N, C, H, W]."""
    whole: Tensor | None = None
    """The trunk's own summary of each crop, [N, C], if it makes one."""


class Backbone(nn.Module, ABC):
    def __init__(self, trunk: nn.Module, channels: int) -> None:
        super().__init__()
        self.trunk: Any = trunk
        self.channels = channels

    @abstractmethod
    def forward(self, images: Tensor) -> Maps:
        """Describe normalised images."""

    @abstractmethod
    def stages(self) -> list[list[nn.Parameter]]:
        """All parameters, in groups from the input to the output."""

    def drop_tokens(self, share: float) -> None:
        """In training, skip this share of each crop's patches. Only a transformer can."""
