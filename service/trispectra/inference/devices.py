"""Choosing where the model and the index run. Every line that needs a GPU is in `_cuda`."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from joblib import cpu_count

from trispectra.inference.fixed_batches import BATCH_SIZES, Provider, fixed_batch_encoder
from trispectra.inference.self_check import check_against_cpu, check_index
from trispectra.process.settings import DeviceChoice
from trispectra_models.bundle import Bundle
from trispectra_models.embedder import Embedder
from trispectra_models.errors import SetupError
from trispectra_models.runtime import installed_build, onnx_runtime

logger = logging.getLogger(__name__)

CUDA = Provider(
    "cuda",
    "CUDAExecutionProvider",
    # The arena takes only what it needs, because FAISS shares the card.
    {"cudnn_conv_algo_search": "HEURISTIC", "arena_extend_strategy": "kSameAsRequested"},
)
_CPU_BATCH = 2
"""Larger batches leave a core idle while their requests move through the other stages together."""
_FAISS_SCRATCH_BYTES = 256 << 20


@dataclass(frozen=True)
class Device:
    name: Literal["cpu", "cuda"]
    precision: str
    embedder: Embedder
    workers: int
    """How many threads may use the embedder at once."""
    batch: int
    new_index: Callable[[int], Any]
    """Makes an empty, exact, fp16 inner-product FAISS index for so many dimensions."""


def open_device(bundle: Bundle, choice: DeviceChoice, workers: int | None = None) -> Device:
    """`auto` takes the GPU if there is one. Once chosen, a GPU that fails is never replaced."""
    build = installed_build()
    import faiss

    if choice == "cuda" and build != "gpu":
        raise SetupError("--device cuda needs the [gpu] extra, but the [cpu] extra is installed")
    if choice != "cpu" and build == "gpu":
        if faiss.get_num_gpus():
            return _cuda(bundle, faiss)
        if choice == "cuda":
            raise SetupError(
                "--device cuda: no CUDA device is visible; check `nvidia-smi`, and that a "
                "container is given the GPU"
            )
        logger.warning("No CUDA device is visible, so the model and the index run on the CPU.")
    precisions = {graphs.cpu_precision for graphs in bundle.manifest.encoders.values()}
    return Device(
        "cpu",
        "+".join(sorted(precisions)),
        Embedder.on_cpu(bundle),
        workers or cpu_count(),
        _CPU_BATCH,
        cpu_index,
    )


def cpu_index(size: int) -> Any:
    import faiss

    faiss.omp_set_num_threads(1)  # For this thread. Idle OpenMP threads spin on the model's cores.
    return faiss.IndexScalarQuantizer(
        size, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
    )


def fixed_batch_embedder(bundle: Bundle, provider: Provider) -> Embedder:
    embedder = Embedder(
        bundle, lambda each: fixed_batch_encoder(bundle.path / each.cuda, provider, each.batch)
    )
    check_against_cpu(embedder)
    return embedder


def _cuda(bundle: Bundle, faiss: Any) -> Device:
    onnx_runtime().preload_dlls()
    resources, config = faiss.StandardGpuResources(), faiss.GpuIndexFlatConfig()
    resources.setTempMemory(_FAISS_SCRATCH_BYTES)
    config.useFloat16 = True

    def new_index(size: int) -> Any:
        return faiss.GpuIndexFlatIP(resources, size, config)

    check_index(new_index)
    precision = "+".join(
        sorted({each.cuda_precision for each in bundle.manifest.encoders.values()})
    )
    return Device(
        "cuda", precision, fixed_batch_embedder(bundle, CUDA), 1, BATCH_SIZES[-1], new_index
    )
