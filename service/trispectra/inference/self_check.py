"""The start-up check that a device's descriptors are the CPU's."""

import numpy as np

from trispectra.inference.fixed_batches import BATCH_SIZES
from trispectra_models.embedder import Crops, Embedder, cpu_encoder
from trispectra_models.errors import SetupError

_LOWEST_COSINE = 0.99


def check_against_cpu(embedder: Embedder) -> None:
    """Run known inputs through every encoder at every batch size."""
    bundle = embedder.bundle
    # The same graph as the device's, since INT8 has an error of its own.
    reference = Embedder(bundle, lambda graphs: cpu_encoder(bundle.path / graphs.cuda))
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
