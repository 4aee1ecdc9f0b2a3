"""Keeping an INT8 CNN exact on a CPU that sums pairs of signed 8-bit products in 16 bits.

A convolution's values fill the 8 bits, so such a sum can saturate. A transformer's lie near zero,
where it fits. Unsigned weights take another kernel, which is exact and slower.
"""

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

_SHIFT = "unsigned/shift"
_INTEGER_CONVOLUTIONS = "QLinearConv", "ConvInteger"
_INTEGER_PRODUCTS = *_INTEGER_CONVOLUTIONS, "QLinearMatMul", "MatMulInteger", "QGemm"


def has_int8_convolutions(graph: GraphProto) -> bool:
    return any(node.op_type in _INTEGER_CONVOLUTIONS for node in graph.node) or any(
        product.op_type == "Conv" for product, _ in _rounded_products(graph)
    )


def unsign_weights(graph: GraphProto) -> bool:
    """Rewrite the convolutions that could saturate. Depthwise ones sum no pairs in 16 bits.

    False, with nothing done, if the graph has 8-bit products of another form than export's.
    """
    signed = {each.name: each for each in graph.initializer if each.data_type == TensorProto.INT8}
    products = _rounded_products(graph)
    if any(node.op_type in _INTEGER_PRODUCTS for node in graph.node) or any(
        product.op_type != "Conv" or weights.input[-1] not in signed
        for product, weights in products
    ):
        return False
    graph.initializer.append(numpy_helper.from_array(np.array(128, np.int32), _SHIFT))
    mixing = {
        weights.output[0]: weights
        for convolution, weights in products
        if not _is_depthwise(convolution, signed[weights.input[-1]])
        and not _has_seven_bits(signed.get(weights.input[0]))
    }
    for name, weights in mixing.items():
        for place in 0, 2:  # The levels, and their zero points.
            weights.input[place] = _shifted(graph, weights.input[place], f"{name}/unsigned{place}")
    return True


def _rounded_products(graph: GraphProto) -> list[tuple[NodeProto, NodeProto]]:
    """Each with the node that gives it its weights."""
    rounded = {node.output[0]: node for node in graph.node if node.op_type == "DequantizeLinear"}
    products = (node for node in graph.node if node.op_type in ("Conv", "Gemm", "MatMul"))
    return [(node, rounded[node.input[1]]) for node in products if node.input[1] in rounded]


def _is_depthwise(convolution: NodeProto, zero_points: TensorProto) -> bool:
    """Whether it has a group for each output channel."""
    groups = next((each.i for each in convolution.attribute if each.name == "group"), 1)
    return groups > 1 and list(zero_points.dims) == [groups]


def _has_seven_bits(levels: TensorProto | None) -> bool:
    """A pair of such products always fits. Weights that lie outside the graph are not read."""
    if levels is None or levels.external_data:
        return False
    return bool(np.abs(numpy_helper.to_array(levels), dtype=int).max() <= 64)


def _shifted(graph: GraphProto, source: str, name: str) -> str:
    """By nodes, which ONNX Runtime runs once, on load."""
    graph.node.extend(
        [
            helper.make_node("Cast", [source], [f"{name}/wide"], to=TensorProto.INT32),
            helper.make_node("Add", [f"{name}/wide", _SHIFT], [f"{name}/shifted"]),
            helper.make_node("Cast", [f"{name}/shifted"], [name], to=TensorProto.UINT8),
        ]
    )
    return name
