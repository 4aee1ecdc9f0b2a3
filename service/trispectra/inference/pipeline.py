"""Decoding and embedding, off the event loop and batched across callers."""

import asyncio
import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Semaphore

import numpy as np
from PIL import Image

from trispectra.inference.decoding import Decoded, Upload, decode
from trispectra.process.batcher import Batcher
from trispectra.process.metrics import Metrics
from trispectra_models.crops import Sensor, read_crop
from trispectra_models.embedder import Crops, Descriptor, Embedder
from trispectra_models.errors import InputError
from trispectra_models.modalities import Modality


class Pipeline:
    def __init__(
        self, embedder: Embedder, metrics: Metrics, *, decoders: int, workers: int, batch: int
    ) -> None:
        self._embedder = embedder
        self._turns = Semaphore(workers)
        self._decoding, self._embedding = map(metrics.stage.labels, ("decode", "model"))
        self._batches = Batcher("embed", self._describe, metrics, most=batch, workers=decoders)
        self._drawing = ThreadPoolExecutor(decoders, "draw")

    async def describe(self, upload: Upload) -> tuple[Descriptor, Decoded]:
        return await self._batches.run(upload)

    async def picture(
        self, file: bytes, modality: Modality, size: tuple[int, int] | None, sensor: Sensor
    ) -> bytes:
        """A JPEG of a file as the model reads it, so thermal is white-hot whatever was sent."""

        def draw() -> bytes:
            jpeg = io.BytesIO()
            Image.fromarray(read_crop(file, modality, size, sensor)).save(jpeg, "JPEG", quality=88)
            return jpeg.getvalue()

        return await asyncio.wrap_future(self._drawing.submit(draw))

    def close(self) -> None:
        self._drawing.shutdown()
        self._batches.close()

    def _describe(self, uploads: list[Upload]) -> list[tuple[Descriptor, Decoded]]:
        """One thread does both, while the crops are in its cache. On a GPU, threads take turns."""
        with self._decoding.time():
            decoded = [decode(upload, self._embedder.bundle.manifest) for upload in uploads]
        with self._turns, self._embedding.time():
            descriptors = embed_finite(self._embedder, [each.crops for each in decoded])
        return list(zip(descriptors, decoded, strict=True))


def embed_finite(embedder: Embedder, sightings: Sequence[Crops]) -> list[Descriptor]:
    descriptors = embedder.embed(sightings)
    for modalities, vector in descriptors:
        if not np.isfinite(vector).all():
            cause = "the model overflowed on this crop"
            raise InputError(", ".join(modalities), cause, code="not_finite")
    return descriptors
