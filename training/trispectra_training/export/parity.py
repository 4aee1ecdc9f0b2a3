"""Holding the ONNX graphs to PyTorch, from file bytes to descriptor."""

from collections.abc import Sequence

import numpy as np
import torch

from trispectra_models.embedder import Crops, Embedder
from trispectra_models.layout import Floats, Layout
from trispectra_models.modalities import modality_set
from trispectra_training.batches import Batch
from trispectra_training.networks import Network

BATCH_SIZES = (1, 3, 17)


@torch.no_grad()
def torch_descriptors(network: Network, sightings: Sequence[Crops]) -> list[Floats]:
    """What the network itself makes of single-frame sightings."""
    layout, device = Layout(network.blocks), next(network.parameters()).device
    outputs: list[Floats] = []
    for start in range(0, len(sightings), 16):
        chunk = [{name: each[name][0] for name in each} for each in sightings[start : start + 16]]
        outputs.extend(network.describe(Batch.of(chunk).to(device)).float().cpu().numpy())
    return [
        layout.descriptors(output, modality_set(crops))
        for output, crops in zip(outputs, sightings, strict=True)
    ]


def agreement(embedder: Embedder, sightings: Sequence[Crops], expected: list[Floats]) -> Floats:
    """The cosines to `expected`, of every sighting at every batch size."""
    cosines = [
        actual.vector @ wanted
        for size in BATCH_SIZES
        for start in range(0, len(sightings), size)
        for actual, wanted in zip(
            embedder.embed(sightings[start : start + size]), expected[start:], strict=False
        )
    ]
    return np.nan_to_num(np.array(cosines, np.float32), nan=-1)
