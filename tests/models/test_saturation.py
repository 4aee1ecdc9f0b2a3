"""INT8 convolutions give exact sums on any CPU."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from trispectra_models import runtime
from trispectra_models.bundle import SHIPPED

DEQUANTISED = """
    values = DequantizeLinear(x, one, none)
    weights = DequantizeLinear<axis = 0>(levels, ones, zeros)
    sums = Conv<group = {groups}>(values, weights)
    y = QuantizeLinear(sums, step, none)"""
INTEGER = "y = QLinearConv<group = {groups}>(x, one, none, levels, ones, zeros, step, none)"


@pytest.fixture(autouse=True)
def _saturating(monkeypatch):
    """So that the rewriting runs on a CPU with VNNI too."""
    monkeypatch.setattr(runtime, "_int8_saturates", lambda: True)


@pytest.mark.parametrize("groups", [1, 2, 32])
@pytest.mark.parametrize("nodes", [DEQUANTISED, INTEGER], ids=["dequantised", "integer"])
def test_the_largest_products_do_not_saturate(tmp_path, nodes, groups):
    body = nodes.format(groups=groups)
    model = parser.parse_model(f"""<ir_version: 8, opset_import: ["": 13]>
        conv (uint8[1, 32, 3, 3] x) => (uint8[1, 32, 1, 1] y) {{ {body} }}""")
    levels = np.full((32, 32 // groups, 3, 3), 127, np.int8)
    constants = {
        "levels": levels,
        "ones": np.ones(32, np.float32),
        "zeros": np.zeros(32, np.int8),
        "one": np.float32(1),
        "none": np.uint8(0),
        "step": np.float32(255 * levels[0].sum() / 200),
    }
    model.graph.initializer.extend(numpy_helper.from_array(v, n) for n, v in constants.items())
    onnx.save(model, graph := tmp_path / "conv.onnx")
    (sums,) = runtime.cpu_session(graph).run(None, {"x": np.full((1, 32, 3, 3), 255, np.uint8)})
    assert sums.ravel().tolist() == [200] * 32


def test_fast_gives_what_it_would_with_every_weight_unsigned():
    graph, options = SHIPPED["fast"] / "all.int8.onnx", runtime.session_options()
    options.add_session_config_entry("session.x64quantprecision", "1")
    reference = runtime.onnx_runtime().InferenceSession(graph, options, ["CPUExecutionProvider"])
    crops = np.random.default_rng(0).integers(256, size=(3, 160, 80, 3), dtype=np.uint8)
    feed = {"crops": crops, "modality": np.arange(3)}
    found, wanted = (each.run(None, feed)[0] for each in (runtime.cpu_session(graph), reference))
    assert found == pytest.approx(wanted, abs=1e-5)
