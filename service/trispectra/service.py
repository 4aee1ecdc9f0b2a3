"""The running service: a model, a gallery, and the jobs that need both."""

import asyncio
import io
import logging
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Self

from joblib import cpu_count
from PIL import Image

from trispectra.devices import Device, open_device
from trispectra.errors import StoreError
from trispectra.gallery import enrolment, sightings
from trispectra.gallery.cameras import Cameras
from trispectra.gallery.filters import Filter
from trispectra.gallery.folder import DataFolder
from trispectra.gallery.index import Index, Search
from trispectra.gallery.keys import Keyring
from trispectra.gallery.store import Store
from trispectra.gallery.transaction import Caller, Transaction
from trispectra.inference.decoding import Upload
from trispectra.inference.pipeline import Pipeline
from trispectra.metrics import Metrics
from trispectra.schemas import Answer, Devices, Embedding, Enrolment, Readiness, Skipped
from trispectra.settings import Settings
from trispectra.times import now
from trispectra_models.bundle import Bundle
from trispectra_models.crops import read_crop
from trispectra_models.modalities import Modality

logger = logging.getLogger(__name__)

_THUMBNAIL_SIZE = (192, 96)
_RETENTION_SECONDS = 60


@dataclass(frozen=True)
class Service:
    settings: Settings
    bundle: Bundle
    device: Device
    metrics: Metrics
    pipeline: Pipeline
    store: Store
    keyring: Keyring
    cameras: Cameras

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator[Self]:
        folder, metrics = DataFolder(settings.data), Metrics()
        with ExitStack() as stack:
            stack.enter_context(folder.locked())
            bundle = folder.choose_bundle(settings.model)
            device = open_device(bundle, settings.device, settings.workers)
            store = Store(folder.open_database(), Index(bundle, device.new_index), metrics)
            stack.callback(store.close)
            folder.keep(bundle)
            pipeline = Pipeline(
                device.embedder,
                metrics,
                decoders=settings.workers or cpu_count(),
                workers=device.workers,
                batch=device.batch,
            )
            stack.callback(pipeline.close)
            key = (
                settings.admin_key.get_secret_value() if settings.admin_key else folder.admin_key()
            )
            service = cls(
                settings, bundle, device, metrics, pipeline, store, Keyring(key), Cameras()
            )
            await store.run(Caller(), service.keyring.load)
            await store.run(Caller(), service.cameras.load)
            await service.expire()
            retention = asyncio.create_task(service._keep_expiring())
            stack.callback(retention.cancel)
            yield service

    def readiness(self) -> Readiness:
        self.store.check_ready()
        devices = Devices(inference=self.device.name, index=self.device.name)
        return Readiness(model=self.bundle.label, precision=self.device.precision, devices=devices)

    async def enrol(
        self,
        caller: Caller,
        upload: Upload,
        labels: enrolment.Labels,
        receipt: enrolment.Receipt | None = None,
    ) -> Enrolment:
        descriptor, decoded = await self.pipeline.describe(upload)
        files = decoded.files if self.settings.keep_crops else {}
        sighting = await self.store.run(
            caller, enrolment.enrol, labels, descriptor, files, upload.sensor, receipt
        )
        return Enrolment(**dict(sighting), skipped=decoded.skipped)

    async def query(self, caller: Caller, by: Upload | int, k: int, within: Filter) -> Answer:
        """Search by crops, or by the id of a stored sighting. No answer leaves unaudited."""
        skipped: list[Skipped] = []
        if isinstance(by, int):
            search = Search(await self.store.run(caller, sightings.descriptor, by), k, within, by)
        else:
            descriptor, decoded = await self.pipeline.describe(by)
            search, skipped = Search(descriptor, k, within), decoded.skipped
        verdict, matches, identity_ids = await self.store.search(search)
        shown = [each.id for match in matches for each in match.sightings]
        await self.store.run(
            caller, Transaction.audit, "search", identity_ids, shown, verdict, search.without
        )
        modalities = search.descriptor.modalities
        return Answer(verdict=verdict, matches=matches, modalities=modalities, skipped=skipped)

    async def embed(self, caller: Caller, upload: Upload) -> Embedding:
        descriptor, decoded = await self.pipeline.describe(upload)
        await self.store.run(caller, Transaction.audit, "embed")
        return Embedding(
            embedding=descriptor.vector.tolist(),
            modalities=descriptor.modalities,
            model=self.bundle.label,
            skipped=decoded.skipped,
        )

    async def thumbnail(self, caller: Caller, sighting_id: int, modality: Modality | None) -> bytes:
        """A JPEG of the crop as the model reads it, so thermal is white-hot whatever was sent."""
        file, shown, sensor = await self.store.run(
            caller, sightings.first_crop, sighting_id, modality
        )

        def draw() -> bytes:
            jpeg = io.BytesIO()
            Image.fromarray(read_crop(file, shown, _THUMBNAIL_SIZE, sensor)).save(jpeg, "JPEG")
            return jpeg.getvalue()

        return await asyncio.to_thread(draw)

    async def expire(self) -> None:
        """Erase what is older than the retention period, a few sightings at a time."""
        if days := self.settings.retention_days:
            before = now() - round(days * 86400e6)
            while await self.store.erase(Caller(), sightings.expire, before):
                pass

    async def _keep_expiring(self) -> None:
        while days := self.settings.retention_days:
            await asyncio.sleep(min(_RETENTION_SECONDS, days * 86400))
            try:
                await self.expire()
            except StoreError as error:
                logger.error(
                    "Old sightings could not be erased, and will be tried again: %s", error
                )
