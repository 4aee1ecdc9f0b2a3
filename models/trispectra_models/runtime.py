"""Loading ONNX Runtime: one build of it, with its telemetry off."""

import os
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np

from trispectra_models.errors import SetupError

BUILDS = {"cpu": ("onnxruntime", "faiss-cpu"), "gpu": ("onnxruntime-gpu", "faiss-gpu")}


def installed_build() -> str:
    """Say whether the `cpu` or the `gpu` extra is installed, or how to mend neither and both."""
    found = {
        extra: [name for name in names if any(distributions(name=name))]
        for extra, names in BUILDS.items()
    }
    if all(found.values()):
        raise SetupError(
            "the CPU and GPU builds of ONNX Runtime and FAISS are both installed, and overwrite "
            f"each other's files; run `pip uninstall {' '.join(found['cpu'] + found['gpu'])}`, "
            "then install Trispectra again with one of the extras [cpu] and [gpu]"
        )
    for extra, names in BUILDS.items():
        if len(found[extra]) == len(names):
            return extra
    raise SetupError(
        "ONNX Runtime or FAISS is not installed; install Trispectra with one of the extras [cpu] "
        "and [gpu], as in `pip install '.[cpu]'`"
    )


def check_one_cudnn() -> None:
    """The `gpu` extra brings cuDNN for CUDA 12, and PyTorch for CUDA 13, under the same names."""
    if all(any(distributions(name=f"nvidia-cudnn-cu{cuda}")) for cuda in (12, 13)):
        raise SetupError(
            "the [gpu] and [train] extras are both installed, and overwrite each other's cuDNN; "
            "install [gpu] to serve and [cpu,train] to train, each in a new environment"
        )


def onnx_runtime() -> Any:
    """The `onnxruntime` module. It reads the telemetry switch only when first imported."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def session_options() -> Any:
    """One thread a session: whole batches run side by side faster than one splits across cores."""
    options = onnx_runtime().SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return options


def cpu_session(graph: Path) -> Any:
    options = session_options()
    source = _unsaturated(graph, options) if _int8_saturates() else graph
    return onnx_runtime().InferenceSession(source, options, ["CPUExecutionProvider"])


def _unsaturated(graph: Path, options: Any) -> Path | bytes:
    import onnx

    from trispectra_models.saturation import has_int8_convolutions, unsign_weights

    model = onnx.load(graph, load_external_data=False)
    if not has_int8_convolutions(model.graph):
        return graph
    if not unsign_weights(model.graph):
        options.add_session_config_entry("session.x64quantprecision", "1")  # It unsigns them all.
        return graph
    folder = str(graph.parent.resolve())
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    return bytes(model.SerializeToString())


@cache
def _int8_saturates() -> bool:
    """Whether this CPU sums pairs of 8-bit products in 16 bits, as x86 does without VNNI."""
    from onnx import parser

    graph = parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13]>
        probe (uint8[4, 4] a, int8[4, 4] b) => (int32[4, 4] sums) { sums = MatMulInteger(a, b) }
    """)
    session = onnx_runtime().InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    largest = {"a": np.full((4, 4), 255, np.uint8), "b": np.full((4, 4), 127, np.int8)}
    return bool((session.run(None, largest)[0] != 4 * 255 * 127).any())
