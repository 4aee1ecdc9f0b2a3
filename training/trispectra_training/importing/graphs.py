"""A bundle's two graphs, around a model that knows nothing of modalities."""

from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, compose, helper, numpy_helper, parser

from trispectra_training.importing.original import Original, constants_of

_INSIDE = "original/"
"""Put before the model's own names, so that none can clash with a bundle's."""


def encoder(original: Original, width: int, batch: int | None) -> onnx.ModelProto:
    """The model between the nodes that turn uint8 crops into its input and flatten its output."""
    model = compose.add_prefix(deepcopy(original.model), _INSIDE)
    graph, kind = model.graph, original.input.type.tensor_type.elem_type
    if original.batch and not batch:
        _free_batch(graph, original.batch)
    order = np.array([2, 1, 0] if original.bgr else [0, 1, 2])
    constants: dict[str, NDArray[Any]] = {"order": order}
    for name, values in ("mean", original.mean), ("std", original.std):
        constants[name] = np.array(values, np.float32)[order].reshape(3, 1, 1)
    layout = [0, 2, 3, 1] if original.channels_last else [0, 1, 2, 3]
    nodes = [
        helper.make_node("Cast", ["crops"], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["pixels"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Gather", ["planes", "order"], ["ordered"], axis=1),
        helper.make_node("Sub", ["ordered", "mean"], ["centred"]),
        helper.make_node("Div", ["centred", "std"], ["normalised"]),
        helper.make_node("Transpose", ["normalised"], ["laid"], perm=layout),
        helper.make_node("Cast", ["laid"], [_INSIDE + original.input.name], to=kind),
        *graph.node,
        helper.make_node("Flatten", [graph.output[0].name], ["flat"], axis=1),
        helper.make_node("Cast", ["flat"], ["features"], to=TensorProto.FLOAT),
    ]
    count, declare = batch or "batch", helper.make_tensor_value_info
    inputs = [
        declare("crops", TensorProto.UINT8, [count, *original.size, 3]),
        declare("modality", TensorProto.INT64, [count]),
    ]
    outputs = [declare("features", TensorProto.FLOAT, [count, width])]
    weights = [*graph.initializer, *(numpy_helper.from_array(v, n) for n, v in constants.items())]
    graph.CopyFrom(helper.make_graph(nodes, "encoder", inputs, outputs, weights))
    model.ir_version = max(model.ir_version, 4)  # Before that, weights had to be inputs too.
    return model


def fusion(width: int) -> onnx.ModelProto:
    """Each modality's block is the model's own vector, and the shared block is their sum."""
    return parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 18]>
        fusion (float[batch, 3, {width}] features, bool[batch, 3] present)
            => (float[batch, {4 * width}] blocks)
            <int64[1] modalities = {{1}}, int64[1] channels = {{2}}, float tiny = {{1e-12}}> {{
            lengths = ReduceL2(features, channels)
            divisors = Max(lengths, tiny)
            units = Div(features, divisors)
            shared = ReduceSum(units, modalities)
            stacked = Concat<axis = 1>(shared, units)
            blocks = Flatten(stacked)
        }}""")


def _free_batch(graph: onnx.GraphProto, batch: int) -> None:
    """An export at one batch size writes that size into its reshapes. 0 there keeps the input's."""
    constants = constants_of(graph)
    for node in graph.node:
        if node.op_type == "Reshape" and node.input[1] in constants:
            shape = numpy_helper.to_array(constants[node.input[1]]).copy()
            if shape.size and shape[0] == batch:
                shape[0], node.input[1] = 0, f"{node.output[0]}/shape"
                graph.initializer.append(numpy_helper.from_array(shape, node.input[1]))
                del node.attribute[:]  # `allowzero` would take the 0 at its word.
