"""The start-up checks that a device's answers are the CPU's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from trispectra.inference.fixed_batches import BATCH_SIZES
from trispectra_models.embedder import Crops, Embedder
from trispectra_models.errors import SetupError

_LOWEST_COSINE = 0.99


def check_against_cpu(embedder: Embedder) -> None:
    """Run known inputs through every encoder at every batch size."""
    bundle = embedder.bundle
    # The same graph as the device's, since INT8 has an error of its own.
    reference = Embedder.on_cpu(bundle, "cuda")
    rows, columns = np.indices(bundle.manifest.size)
    waves = np.stack([np.sin(rows / 9 + n) * np.cos(columns / (5 + n)) for n in range(3)], -1)
    patterns = [(128 + gain * waves).astype(np.uint8) for gain in (120, -60)]
    for modality in bundle.manifest.modalities:
        expected = reference.embed([{modality: [pattern]} for pattern in patterns])
        for size in BATCH_SIZES:
            batch: list[Crops] = [{modality: [patterns[n % 2]]} for n in range(size)]
            found = embedder.embed(batch)
            cosine = np.min([each.vector @ expected[n % 2].vector for n, each in enumerate(found)])
            if not cosine >= _LOWEST_COSINE:
                raise SetupError(
                    f"the GPU's answer to a known {modality} input differs from the CPU's (cosine "
                    f"{cosine:.3f} at batch size {size}); check the driver, or use --device cpu"
                )


def check_index(new_index: Callable[[int], Any]) -> None:
    """Use every call that the gallery makes of a FAISS index, on vectors with a known answer."""
    vectors = np.random.default_rng(0).normal(0, 512**-0.5, (64, 512)).astype(np.float32)
    index = new_index(vectors.shape[1])
    index.add(vectors)
    scores, positions = index.search(vectors[:4], 8)
    expected = np.take_along_axis(vectors[:4] @ vectors.T, positions, 1)
    if not (np.array_equal(positions[:, 0], range(4)) and np.allclose(scores, expected, atol=0.01)):
        raise SetupError("the GPU index's answer to a known query is wrong; check the driver")
