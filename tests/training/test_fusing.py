import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from trispectra_models.runtime import cpu_session
from trispectra_training.export.fusing import fuse_products

GRAPH = """<ir_version: 9, opset_import: ["": 20]>
layer (float[2, 8] x) => (float[2, 4] y) <float step = {{0.02}}, uint8 middle = {{128}}> {{
    levels = QuantizeLinear(x, step, middle)
    values = DequantizeLinear(levels, step, middle)
    weights = DequantizeLinear<axis = 1>(rounded, scales, zeros)
    product = MatMul(values, weights)
    biased = Add(product, bias)
    y = {last}
}}"""


@pytest.mark.parametrize(
    ("last", "left"),
    [("Mul(biased, gain)", []), ("Relu(biased)", ["Relu"]), ("Mul(biased, biased)", ["Mul"])],
)
def test_a_fused_product_gives_what_its_steps_did(last, left, tmp_path):
    rng, model = np.random.default_rng(0), parser.parse_model(GRAPH.format(last=last))
    constants = {name: np.float32(rng.normal(size=4)) for name in ("bias", "gain")}
    constants |= {"rounded": rng.integers(-60, 60, (8, 4), np.int8), "zeros": np.zeros(4, np.int8)}
    constants["scales"] = np.float32([0.01, 0.02, 0.03, 0.04])
    model.graph.initializer.extend(numpy_helper.from_array(v, n) for n, v in constants.items())
    given = {"x": np.float32(rng.normal(size=(2, 8)))}
    onnx.save(model, path := tmp_path / "layer.onnx")
    expected = cpu_session(path).run(None, given)

    fuse_products(model)
    onnx.checker.check_model(model)
    assert [n.op_type for n in model.graph.node] == [
        "QuantizeLinear",
        "MatMulIntegerToFloat",
        *left,
    ]
    onnx.save(model, path)
    assert np.allclose(cpu_session(path).run(None, given), expected, atol=1e-5)
