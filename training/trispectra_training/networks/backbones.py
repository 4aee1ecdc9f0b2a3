"""Convolutional trunks: OSNet, or any timm CNN by name."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import timm
import torch
from torch import Tensor, nn

from trispectra_training.errors import RecipeError
from trispectra_training.networks.attention import NonLocal
from trispectra_training.networks.osnet import WIDTHS, OSNet
from trispectra_training.networks.style import mix_style
from trispectra_training.recipes.schema import NetworkSettings
from trispectra_training.weights import load_into

Shapes = dict[nn.Module, tuple[torch.Size, torch.Size]]


class Backbone(nn.Module):
    """Maps normalised images to their last feature map, of `channels` channels."""

    def __init__(self, settings: NetworkSettings, non_local: Mapping[str, int] = {}) -> None:
        super().__init__()
        self._name, self._size = settings.backbone, settings.size
        self.trunk: Any = _create(settings)
        if settings.weights:
            load_into(self.trunk, settings.weights, f"the backbone {self._name}")
        try:
            shapes = self._trace()
            if settings.last_stride == 1 and settings.backbone not in WIDTHS:
                self._undo_last_stride(shapes)
                shapes = self._trace()
        except (RuntimeError, AssertionError, IndexError) as error:
            raise RecipeError(
                f"backbone {self._name} cannot run at {settings.height}x{settings.width} with "
                f"last_stride = {settings.last_stride}: {error}"
            ) from None
        self.channels = shapes[self][1][1]
        for layer, count in non_local.items():
            self._add_non_local(layer, count, shapes)

    def forward(self, images: Tensor) -> Tensor:
        maps: Tensor = self.trunk.forward_features(images)
        return maps

    def mix_styles(self, chance: float) -> None:
        """After the stages at 1/4 and 1/8 of the input's size, where timm names them."""
        for stage in getattr(self.trunk, "feature_info", ()):
            if stage["reduction"] in (4, 8):
                layer = self.trunk.get_submodule(stage["module"])
                layer.register_forward_hook(partial(mix_style, chance))

    def freeze(self, stride: int) -> None:
        """Stop training the layers down to the end of that stage, where timm names it."""
        for stage in getattr(self.trunk, "feature_info", ()):
            if stage["reduction"] == stride:
                layers = list(self.trunk.parameters())
                *_, last = self.trunk.get_submodule(stage["module"]).parameters()
                for parameter in layers[: 1 + list(map(id, layers)).index(id(last))]:
                    parameter.requires_grad_(False)

    def _trace(self) -> Shapes:
        """Every module's input and output shape."""
        shapes: Shapes = {}

        def note(module: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
            if inputs and isinstance(inputs[0], Tensor) and isinstance(output, Tensor):
                shapes[module] = inputs[0].shape, output.shape

        hooks = [module.register_forward_hook(note) for module in self.modules()]
        with torch.no_grad():
            maps = self.eval()(torch.zeros(1, 3, *self._size))
        for hook in hooks:
            hook.remove()
        self.train()
        if maps.ndim != 4 or maps.shape[1] != self.trunk.num_features:
            raise RecipeError(f"backbone {self._name} is not a CNN: it gives no feature map")
        return shapes

    def _undo_last_stride(self, shapes: Shapes) -> None:
        last = shapes[self][1][2:]
        for name, module in list(self.named_modules()):
            before, after = shapes.get(module, ((), ()))
            if after[2:] != last or before[2:] == last:
                continue
            if isinstance(module, nn.Conv2d):
                module.stride = (1, 1)
            elif isinstance(module, nn.AvgPool2d | nn.MaxPool2d):
                self.set_submodule(name, nn.Identity())

    def _add_non_local(self, layer: str, count: int, shapes: Shapes) -> None:
        """Follow each of the last `count` units of `layer` with a non-local block."""
        layers = {
            name: module
            for name, module in self.trunk.named_modules()
            if isinstance(module, nn.Sequential) and name.count(".") < 2 and len(module)
        }
        if count and (layer not in layers or count > len(layers[layer])):
            known = ", ".join(f"{name} ({len(module)})" for name, module in layers.items())
            raise RecipeError(
                f"network.non_local: {self._name} has no {count} units in {layer}; it has {known}"
            )
        for index in range(-count, 0):
            unit = layers[layer][index]
            layers[layer][index] = nn.Sequential(unit, NonLocal(shapes[unit][1][1]))


def _create(settings: NetworkSettings) -> nn.Module:
    name, download = settings.backbone, settings.pretrained and not settings.weights
    if name in WIDTHS:
        if download:
            raise RecipeError(
                f"{name} has no weights to download: set network.weights to a file, "
                "or network.pretrained to false"
            )
        return OSNet(WIDTHS[name])
    if not timm.is_model(name):
        raise RecipeError(
            f"unknown backbone {name}: use {', '.join(WIDTHS)} or a timm CNN such as "
            "resnet50 or mobilenetv2_100"
        )
    try:
        return timm.create_model(name, pretrained=download, num_classes=0)
    except Exception as error:  # The hub's client raises errors of many unrelated types.
        raise RecipeError(
            f"cannot get the weights of {name} ({error}); set network.weights to a local file"
        ) from None
