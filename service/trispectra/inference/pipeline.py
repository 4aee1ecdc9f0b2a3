"""Decoding and embedding, off the event loop and batched across callers."""

import numpy as np

from trispectra.batcher import Batcher
from trispectra.inference.decoding import Decoded, Upload, decode
from trispectra.metrics import Metrics
from trispectra_models.embedder import Crops, Descriptor, Embedder
from trispectra_models.errors import InputError


class Pipeline:
    def __init__(
        self, embedder: Embedder, metrics: Metrics, *, decoders: int, workers: int, batch: int
    ) -> None:
        self._embedder = embedder
        self._decoding = Batcher("decode", self._decode, metrics, most=1, workers=decoders)
        self._embedding = Batcher("embed", self._embed, metrics, most=batch, workers=workers)

    async def describe(self, upload: Upload) -> tuple[Descriptor, Decoded]:
        decoded = await self._decoding.run(upload)
        return await self._embedding.run(decoded.crops), decoded

    def close(self) -> None:
        self._decoding.close()
        self._embedding.close()

    def _decode(self, uploads: list[Upload]) -> list[Decoded]:
        return [decode(upload, self._embedder.bundle.manifest) for upload in uploads]

    def _embed(self, sightings: list[Crops]) -> list[Descriptor]:
        descriptors = self._embedder.embed(sightings)
        for modalities, vector in descriptors:
            if not np.isfinite(vector).all():
                cause = "the model overflowed on this crop"
                raise InputError(", ".join(modalities), cause, code="not_finite")
        return descriptors
