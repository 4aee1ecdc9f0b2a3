"""Decoding and embedding, off the event loop and batched across callers."""

import asyncio
import io
from concurrent.futures import ThreadPoolExecutor
from threading import Semaphore

import numpy as np
from PIL import Image

from trispectra.domain.errors import OverloadedError
from trispectra.inference.decoding import Decoded, Upload, decode, shedding
from trispectra.inference.describing import describe
from trispectra.inference.pixel_budget import PixelBudget
from trispectra.process.batcher import Batcher
from trispectra.process.metrics import Metrics
from trispectra_models.crops import Sensor, read_crop
from trispectra_models.embedder import Descriptor, Embedder
from trispectra_models.errors import InputError
from trispectra_models.images import open_image
from trispectra_models.modalities import Modality


class Pipeline:
    def __init__(
        self, embedder: Embedder, metrics: Metrics, *, decoders: int, workers: int, batch: int
    ) -> None:
        self._embedder = embedder
        self._turns = Semaphore(workers)
        self._pixels = PixelBudget()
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
            jpeg, (width, height) = io.BytesIO(), open_image(file, modality).size
            with self._pixels.holding(width * height), shedding():
                pixels = read_crop(file, modality, size, sensor)
                Image.fromarray(pixels).save(jpeg, "JPEG", quality=88)
            return jpeg.getvalue()

        return await asyncio.wrap_future(self._drawing.submit(draw))

    def close(self) -> None:
        self._drawing.shutdown()
        self._batches.close()

    def _describe(self, uploads: list[Upload]) -> list[tuple[Descriptor, Decoded] | Exception]:
        """One thread does both, while the crops are in its cache. On a GPU, threads take turns."""
        outcomes: dict[int, tuple[Descriptor, Decoded] | Exception] = {}
        decoded: dict[int, Decoded] = {}
        with self._decoding.time():
            for number, upload in enumerate(uploads):
                try:
                    decoded[number] = decode(upload, self._embedder.bundle.manifest, self._pixels)
                except (InputError, OverloadedError) as error:
                    outcomes[number] = error
        if decoded:
            with self._turns, self._embedding.time():
                descriptors = describe(self._embedder, list(decoded.values()))
            for (number, own), descriptor in zip(decoded.items(), descriptors, strict=True):
                outcomes[number] = overflow(descriptor) or (descriptor, own)
        return [outcomes[number] for number in range(len(uploads))]


def overflow(descriptor: Descriptor) -> InputError | None:
    """The error for a descriptor that is not finite, which must never be stored or searched by."""
    if np.isfinite(descriptor.vector).all():
        return None
    cause = "the model overflowed on this crop"
    return InputError(", ".join(descriptor.modalities), cause, code="not_finite")
