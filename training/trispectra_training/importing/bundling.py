"""The imported bundle, which exists only once it has given the original's descriptors."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from joblib import cpu_count
from PIL import Image

from trispectra_models.bundle import Bundle, Graphs, Manifest, Training
from trispectra_models.embedder import Embedder
from trispectra_models.intensity import Pixels
from trispectra_models.layout import Block, Floats
from trispectra_models.modalities import MODALITIES
from trispectra_training.datasets.holdout import hold_back
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Dataset
from trispectra_training.errors import ModelImportError
from trispectra_training.evaluation.descriptors import Describer
from trispectra_training.export.calibration import fit_calibrations
from trispectra_training.importing import graphs
from trispectra_training.importing.original import Original

LOWEST_COSINE = 0.9995
"""It leaves room for a model in fp16, which rounds differently from one batch size to another."""
_EXAMPLES, _WIDEST = 7, 8192
_ENCODER, _FUSION = "all.onnx", "fusion.onnx"


class Imported(NamedTuple):
    bundle: Bundle
    lowest_cosine: float


def import_model(original: Original, name: str, out: Path, dataset: Dataset | None) -> Imported:
    """The training identities of `dataset` calibrate the scores."""
    if out.exists() and any(out.iterdir()):
        raise ModelImportError(f"{out} is not empty; choose another --out")
    crops = _examples(original.size)
    expected = np.stack([original.describe(crop) for crop in crops])
    if not np.isfinite(expected).all() or expected.shape[1] > _WIDEST:
        raise ModelImportError(
            f"the model's vectors must be finite, not zero, and of {_WIDEST:,} numbers or fewer"
        )
    draft = out.resolve().with_name(out.resolve().name + ".partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        manifest, cosine = _write(original, name, draft, crops, expected)
        if dataset:
            _calibrate(draft, manifest, dataset)
        shutil.copytree(draft, out, dirs_exist_ok=True)
    finally:
        shutil.rmtree(draft)
    return Imported(Bundle.open(out), cosine)


def _write(
    original: Original, name: str, draft: Path, crops: Sequence[Pixels], expected: Floats
) -> tuple[Manifest, float]:
    """For any batch size if the graph can be freed from its own, and otherwise for that one."""
    width, cosine = expected.shape[1], 0.0
    onnx.save(graphs.fusion(width), draft / _FUSION)
    for batch in (None, original.batch or 1):
        onnx.save(graphs.encoder(original, width, batch), draft / _ENCODER)
        manifest = _manifest(original, name, width, batch)
        if (cosine := _agreement(Bundle.write(draft, manifest), crops, expected)) >= LOWEST_COSINE:
            return manifest, cosine
    raise ModelImportError(
        f"the bundle's descriptors differ from the model's own (cosine {cosine:.4f}), so none was "
        "written; a model that was exported in training mode does that"
    )


def _manifest(original: Original, name: str, width: int, batch: int | None) -> Manifest:
    halved = original.input.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    precision = "fp16" if halved else "fp32"
    encoder = {"cpu": _ENCODER, "cuda": _ENCODER, "batch": batch}
    precisions = {"cpu_precision": precision, "cuda_precision": precision}
    return Manifest(
        name=name,
        size=original.size,
        encoders={"all": Graphs.model_validate(encoder | precisions)},
        routes=dict.fromkeys(MODALITIES, "all"),
        stand_in=False,
        fusion=_FUSION,
        blocks=[
            Block(name="shared", size=width),
            *(Block(name=each, size=width, needs=(each,)) for each in MODALITIES),
        ],
        training=Training(
            datasets=[],
            terms="Bound by the terms of the model that was imported.",
            simulated=(),
            identities=0,
            steps=0,
            complete=True,
            started_from=None,
            recipe={},
        ),
    )


def _examples(size: tuple[int, int]) -> list[Pixels]:
    """Smooth patches of colour, which differ from each other as much as people's clothes do."""
    patches = np.random.default_rng(0).integers(256, size=(_EXAMPLES, 6, 3, 3), dtype=np.uint8)
    return [np.asarray(Image.fromarray(each).resize(size[::-1])) for each in patches]


def _agreement(bundle: Bundle, crops: Sequence[Pixels], expected: Floats) -> float:
    """The lowest cosine of any block with the original's vector, alone and in a batch."""
    sightings = [{MODALITIES[n % len(MODALITIES)]: [crop]} for n, crop in enumerate(crops)]
    try:
        embedder = Embedder.on_cpu(bundle)
        found = [*embedder.embed(sightings[:1]), *embedder.embed(sightings[1:])]
    except Exception:  # A graph that cannot take another batch size fails in many ways.
        return -1
    blocks = np.stack([each.vector.reshape(2, -1) * 2**0.5 for each in found])
    return float(np.nan_to_num(np.vecdot(blocks, expected[:, None]), nan=-1).min())


def _calibrate(draft: Path, manifest: Manifest, dataset: Dataset) -> None:
    reader = CropReader(manifest.size)
    _, records = hold_back(dataset.train, 1)
    if records:
        describer = Describer(Embedder.on_cpu(Bundle.open(draft)), reader, workers=cpu_count())
        calibrations = fit_calibrations(describer, [reader.readable(records)])
        Bundle.write(draft, manifest.model_copy(update=calibrations))
