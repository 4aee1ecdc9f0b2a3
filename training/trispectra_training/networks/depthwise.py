"""A faster input gradient for depthwise convolutions on the CPU.

PyTorch's own kernel for it can take half of a MobileNet's training step. The same gradient is a
forward convolution with the flipped kernel, and forward kernels are well tuned.
"""

from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, kernel: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(maps, kernel)
        ctx.stride = stride
        return functional.conv2d(maps, kernel, None, stride, kernel.shape[2] // 2, 1, len(kernel))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        maps, kernel = ctx.saved_tensors
        stride, padding, groups = ctx.stride, kernel.shape[2] // 2, len(kernel)
        spread = gradient
        if stride > 1:
            spread = torch.zeros_like(maps)
            spread[:, :, ::stride, ::stride] = gradient
        of_maps = functional.conv2d(spread, kernel.flip(2, 3), None, 1, padding, 1, groups)
        of_kernel = torch.ops.aten.convolution_backward(
            *(gradient, maps, kernel, None, [stride] * 2, [padding] * 2, [1, 1]),
            *(False, [0, 0], groups, [False, True, False]),
        )[1]
        return of_maps, of_kernel, None


def _forward(conv: nn.Conv2d, maps: Tensor) -> Tensor:
    if not conv.training:
        return nn.Conv2d.forward(conv, maps)
    if torch.is_autocast_enabled("cpu"):
        maps = maps.to(torch.get_autocast_dtype("cpu"))
    kernel = conv.weight.to(maps.dtype)
    convolved: Tensor = _Depthwise.apply(maps, kernel, conv.stride[0])
    return convolved


def speed_up_depthwise(network: nn.Module) -> None:
    for conv in network.modules():
        if (
            type(conv) is nn.Conv2d
            and conv.groups == conv.in_channels == conv.out_channels > 1
            and conv.bias is None
            and conv.kernel_size in ((3, 3), (5, 5), (7, 7))
            and conv.padding == (conv.kernel_size[0] // 2,) * 2
            and conv.dilation == (1, 1)
        ):
            conv.forward = MethodType(_forward, conv)  # type: ignore[method-assign]
