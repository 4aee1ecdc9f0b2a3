"""A CNN as a trunk, with its last stride undone and non-local blocks added as asked."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from trispectra_training.errors import RecipeError
from trispectra_training.networks.attention import NonLocal
from trispectra_training.networks.osnet import WIDTHS
from trispectra_training.networks.trunk import Backbone, Maps
from trispectra_training.recipes.schema import NetworkSettings

Shapes = dict[nn.Module, tuple[torch.Size, torch.Size]]


class Convolutional(Backbone):
    def __init__(
        self, trunk: nn.Module, settings: NetworkSettings, non_local: Mapping[str, int]
    ) -> None:
        super().__init__(trunk, 0)
        self._name, self._size = settings.backbone, settings.size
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

    def forward(self, images: Tensor) -> Maps:
        return Maps(self.trunk.forward_features(images))

    def stages(self) -> list[list[nn.Parameter]]:
        """One for each resolution, where timm names them."""
        named = getattr(self.trunk, "feature_info", [])[:-1]
        layers = (list(self.trunk.get_submodule(each["module"]).parameters()) for each in named)
        ends = {id(parameters[-1]) for parameters in layers if parameters}
        stages: list[list[nn.Parameter]] = [[]]
        for parameter in self.parameters():
            stages[-1].append(parameter)
            if id(parameter) in ends:
                stages.append([])
        return stages

    def _trace(self) -> Shapes:
        """Every module's input and output shape."""
        shapes: Shapes = {}

        def note(module: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
            if inputs and isinstance(inputs[0], Tensor) and isinstance(output, Tensor):
                shapes[module] = inputs[0].shape, output.shape

        hooks = [module.register_forward_hook(note) for module in self.modules()]
        with torch.no_grad():
            images = torch.zeros(1, 3, *self._size)
            maps = self.eval()(images).grid
        shapes[self] = images.shape, maps.shape
        for hook in hooks:
            hook.remove()
        self.train()
        if maps.ndim != 4 or maps.shape[1] != self.trunk.num_features:
            raise RecipeError(f"backbone {self._name} is neither a CNN nor a plain transformer")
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
