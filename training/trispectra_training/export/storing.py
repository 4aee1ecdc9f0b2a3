"""Each weight once, in 8 bits: the graphs read theirs out of the file that `--init` reads."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file
from safetensors.torch import save_file
from torch import nn

from trispectra_training.weights import SCALE

_FEWEST_NUMBERS = 1024
"""A smaller layer is not worth rounding."""
_TOLERANCE = 2e-3
"""How far a graph's weights may be from a multiple of the stored ones: fp16 rounds them again."""


@torch.no_grad()
def round_and_save(network: nn.Module, path: Path) -> None:
    """Round the network's own weights to what is saved, with a scale for each output channel."""
    state = {name: each.contiguous() for name, each in network.state_dict().items()}
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.weight.numel() >= _FEWEST_NUMBERS:
            weight = layer.weight
            scale = weight.abs().amax(tuple(range(1, weight.ndim)), True).clamp(min=1e-20) / 127
            levels = (weight / scale).round()
            weight.copy_(levels * scale)
            state[f"{name}.weight"] = levels.to(torch.int8).contiguous()
            state[f"{name}.weight{SCALE}"] = scale.flatten().view(scale.shape).contiguous()
    save_file(state, path)


class _Stored(NamedTuple):
    levels: NDArray[np.int8]
    offset: int


def share_weights(graph_file: Path, weights_file: Path) -> None:
    """Replace a graph's weights by nodes that rebuild them, which ONNX Runtime runs once, on load.

    Export transposes some, folds norms into others and renames most, so they are known by value.
    """
    model, stored = onnx.load(graph_file), _read_stored(weights_file)
    graph, nodes, kept = model.graph, [], []
    for initializer in graph.initializer:
        values = numpy_helper.to_array(initializer)
        found = _find(values, stored) if values.ndim > 1 else None
        if found is None:
            kept.append(initializer)
            continue
        source, factors, transposed = found
        name = initializer.name
        levels = TensorProto(
            name=f"{name}/levels", data_type=TensorProto.INT8, dims=source.levels.shape
        )
        levels.data_location = TensorProto.EXTERNAL
        place = {
            "location": weights_file.name,
            "offset": source.offset,
            "length": source.levels.size,
        }
        for key, value in place.items():
            levels.external_data.add(key=key, value=str(value))
        kept += [levels, numpy_helper.from_array(factors, f"{name}/factors")]
        order = [1, 0] if transposed else list(range(values.ndim))
        nodes += [
            helper.make_node("Transpose", [levels.name], [f"{name}/laid"], perm=order),
            helper.make_node("Cast", [f"{name}/laid"], [f"{name}/wide"], to=TensorProto.FLOAT),
            helper.make_node("Mul", [f"{name}/wide", f"{name}/factors"], [f"{name}/scaled"]),
            helper.make_node("Cast", [f"{name}/scaled"], [name], to=initializer.data_type),
        ]
    shared = helper.make_graph([*nodes, *graph.node], graph.name, graph.input, graph.output, kept)
    graph.CopyFrom(shared)
    graph_file.write_bytes(model.SerializeToString())


def _read_stored(path: Path) -> list[_Stored]:
    """A safetensors file starts with the length of a JSON table of where its tensors lie."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        table = json.loads(file.read(length))
    return [
        _Stored(levels, 8 + length + table[name]["data_offsets"][0])
        for name, levels in load_file(path).items()
        if levels.dtype == np.int8
    ]


def _find(
    values: NDArray[Any], stored: list[_Stored]
) -> tuple[_Stored, NDArray[np.float32], bool] | None:
    """The stored tensor of which each of `values`' channels is a multiple, and those multiples."""
    for transposed in (False, True)[: 1 + (values.ndim == 2)]:
        wanted = (values.T if transposed else values).astype(np.float32)
        axes = tuple(range(1, wanted.ndim))
        for source in (each for each in stored if each.levels.shape == wanted.shape):
            levels = source.levels.astype(np.float32)
            squares = np.square(levels).sum(axes, keepdims=True).clip(1)
            factors = (wanted * levels).sum(axes, keepdims=True) / squares
            if values.dtype == np.int8:
                factors = factors.round()
            if np.linalg.norm(wanted - factors * levels) <= _TOLERANCE * np.linalg.norm(wanted):
                return source, factors.T if transposed else factors, transposed
    return None
