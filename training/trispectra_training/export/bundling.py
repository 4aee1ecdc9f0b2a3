"""Turning a trained network into a bundle, which exists only once it has passed its checks."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from joblib import cpu_count

from trispectra_models.bundle import WEIGHTS, Bundle, Graphs, Manifest, Training
from trispectra_models.embedder import Crops, Embedder
from trispectra_models.modalities import MODALITIES, MODALITY_SETS
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Record, draw
from trispectra_training.errors import ExportError
from trispectra_training.evaluation.descriptors import Describer, read_view
from trispectra_training.export import graphs
from trispectra_training.export.calibration import fit_calibrations
from trispectra_training.export.parity import BATCH_SIZES, agreement, torch_descriptors
from trispectra_training.export.storing import round_and_save, share_weights
from trispectra_training.networks import Network
from trispectra_training.sources import Source

logger = logging.getLogger(__name__)

LOWEST_COSINE = {"fp32": 0.9999, "fp16": 0.995, "int8": 0.98}
_RECORDS_A_SOURCE = 256
_RANGE_PIXELS = 3_000_000
"""How much input sets the INT8 ranges: about 230 crops at 160x80."""


def export_bundle(
    network: Network,
    path: Path,
    *,
    name: str,
    training: Training,
    reader: CropReader,
    sources: Sequence[Source],
    trained_on: set[bytes],
) -> Bundle:
    """Trained records set the INT8 ranges and test the graphs; held-back ones calibrate scores."""
    records = draw([each.records for each in sources], _RECORDS_A_SOURCE, seed=0)
    network.objective.clear()
    network = network.cpu().eval()
    draft = path.with_name(path.name + ".partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    _write_files(network, draft, reader, records)
    manifest = Manifest(
        name=name,
        size=reader.size,
        encoders={},
        routes=network.routes,
        stand_in=network.stand_in,
        fusion="fusion.onnx",
        blocks=network.blocks,
        training=training,
    )
    manifest = _check_graphs(network, draft, manifest, _examples(network, reader, records))
    describer = Describer(
        Embedder.on_cpu(Bundle.write(draft, manifest)), reader, workers=cpu_count()
    )
    calibrations = fit_calibrations(describer, [each.held_back for each in sources])
    Bundle.write(draft, manifest.model_copy(update=calibrations)).with_trained_on(trained_on)
    shutil.rmtree(path, ignore_errors=True)
    return Bundle.open(draft.rename(path))


def _write_files(
    network: Network, draft: Path, reader: CropReader, records: Sequence[Record]
) -> None:
    round_and_save(network, draft / WEIGHTS)
    graphs.export_fusion(network, draft / "fusion.onnx")
    for name, stream in network.streams.items():
        fp32 = draft / f"{name}.fp32.onnx"
        backbone = graphs.export_encoder(stream, reader.size, fp32)
        graphs.to_fp16(fp32, draft / f"{name}.fp16.onnx", backbone)
        feeds = _feeds(network, name, reader, records)
        graphs.to_int8(fp32, draft / f"{name}.int8.onnx", backbone, feeds)
    for graph in draft.glob("*.onnx"):
        share_weights(graph, draft / WEIGHTS)
    shutil.copymode(draft / "fusion.onnx", draft / WEIGHTS)


def _feeds(
    network: Network, stream: str, reader: CropReader, records: Sequence[Record]
) -> Iterator[graphs.Feed]:
    """Batches of what `stream` will be fed in service."""
    fed = [m for m, route in network.routes.items() if route == stream or network.stand_in]
    shuffled = draw([records], len(records), seed=0)
    views = [(each, name) for each in shuffled for name in reader.offers(each) if name in fed]
    views = views[: _RANGE_PIXELS // (reader.size[0] * reader.size[1])]
    for start in range(0, len(views), 8):
        chunk = views[start : start + 8]
        yield {
            "crops": np.stack([read_view(reader, (each, (m,)))[m][0] for each, m in chunk]),
            "modality": np.array([MODALITIES.index(m) for _, m in chunk], np.int64),
        }


def _examples(network: Network, reader: CropReader, records: Sequence[Record]) -> list[Crops]:
    """Sightings in every modality set that the network takes, read afresh from their files."""
    sets = cycle(each for each in MODALITY_SETS if set(each) <= set(network.modalities))
    chosen = islice(cycle(draw([records], max(BATCH_SIZES), seed=1)), max(BATCH_SIZES))
    examples: list[Crops] = []
    for record, modalities in zip(chosen, sets, strict=False):
        crops = read_view(reader, (record, reader.offers(record)))
        # Any crop will do where the record lacks a modality: both sides get the same one.
        examples.append({m: crops.get(m) or next(iter(crops.values())) for m in modalities})
    return examples


def _check_graphs(
    network: Network, draft: Path, manifest: Manifest, examples: list[Crops]
) -> Manifest:
    """Refuse graphs that disagree with PyTorch, and keep INT8 for the CPU only if it agrees."""

    def with_cpu(graph: str, precision: str) -> Manifest:
        encoders = {
            name: Graphs.model_validate(
                {
                    "cpu": f"{name}.{graph}.onnx",
                    "cpu_precision": precision,
                    "cuda": f"{name}.fp16.onnx",
                }
            )
            for name in network.streams
        }
        return manifest.model_copy(update={"encoders": encoders})

    expected = torch_descriptors(network, examples)
    cosines = {}
    for precision, lowest in LOWEST_COSINE.items():
        embedder = Embedder.on_cpu(Bundle(draft, with_cpu(precision, "fp32"), fingerprint=""))
        cosines[precision] = float(agreement(embedder, examples, expected).min())
        if precision != "int8" and cosines[precision] < lowest:
            raise ExportError(
                f"the {precision} ONNX graphs disagree with PyTorch (cosine "
                f"{cosines[precision]:.4f}, and {lowest} is needed), so no bundle was written"
            )
    agrees = cosines["int8"] >= LOWEST_COSINE["int8"]
    kept, dropped = ("int8", "fp32") if agrees else ("fp32", "int8")
    for name in network.streams:
        (draft / f"{name}.{dropped}.onnx").unlink()
    shown = ", ".join(f"{precision} {cosine:.4f}" for precision, cosine in cosines.items())
    logger.info("Lowest cosine to PyTorch: %s. The CPU will run %s.", shown, kept)
    return with_cpu(kept, kept)
