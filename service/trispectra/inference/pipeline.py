"""Decoding and embedding, off the event loop and batched across callers."""

import asyncio
import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from trispectra.batcher import Batcher
from trispectra.inference.decoding import Decoded, Upload, decode
from trispectra.metrics import Metrics
from trispectra_models.crops import Sensor, read_crop
from trispectra_models.embedder import Crops, Descriptor, Embedder
from trispectra_models.errors import InputError
from trispectra_models.modalities import Modality


class Pipeline:
    def __init__(
        self, embedder: Embedder, metrics: Metrics, *, decoders: int, workers: int, batch: int
    ) -> None:
        self._embedder = embedder
        self._decoding = Batcher("decode", self._decode, metrics, most=1, workers=decoders)
        self._embedding = Batcher("embed", self._embed, metrics, most=batch, workers=workers)
        self._drawing = ThreadPoolExecutor(decoders, "draw")

    async def describe(self, upload: Upload) -> tuple[Descriptor, Decoded]:
        decoded = await self._decoding.run(upload)
        return await self._embedding.run(decoded.crops), decoded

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
        self._decoding.close()
        self._embedding.close()

    def _decode(self, uploads: list[Upload]) -> list[Decoded]:
        return [decode(upload, self._embedder.bundle.manifest) for upload in uploads]

    def _embed(self, sightings: list[Crops]) -> list[Descriptor]:
        return embed_finite(self._embedder, sightings)


def embed_finite(embedder: Embedder, sightings: Sequence[Crops]) -> list[Descriptor]:
    descriptors = embedder.embed(sightings)
    for modalities, vector in descriptors:
        if not np.isfinite(vector).all():
            cause = "the model overflowed on this crop"
            raise InputError(", ".join(modalities), cause, code="not_finite")
    return descriptors
