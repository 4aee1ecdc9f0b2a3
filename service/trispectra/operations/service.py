"""The running service: a model, a gallery, and the jobs that need both."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Self

from joblib import cpu_count

from trispectra.access.callers import Caller
from trispectra.access.keys import Keyring, admin_key_in
from trispectra.domain.errors import StoreError
from trispectra.domain.filters import Filter
from trispectra.domain.records import Devices, Readiness, Skipped, State
from trispectra.domain.times import now
from trispectra.gallery import enrolment, names, searching, sightings
from trispectra.gallery.connection import GalleryConnection
from trispectra.inference.decoding import Upload
from trispectra.inference.devices import Device, open_device
from trispectra.inference.pipeline import Pipeline
from trispectra.operations.cache import GalleryCache
from trispectra.operations.store import Store
from trispectra.process.metrics import Metrics
from trispectra.process.settings import Settings
from trispectra.schemas import Embedding, Enrolment, Verification
from trispectra.search.backend import SearchBackend
from trispectra.search.candidates import Search
from trispectra.search.faiss.backend import FaissBackend
from trispectra.search.faiss.files import IndexFiles
from trispectra.search.faiss.index import LocalIndex
from trispectra.search.pgvector import vector_tables
from trispectra.search.pgvector.backend import PgvectorBackend
from trispectra.storage.bundles import mention_shipped
from trispectra.storage.databases import Database
from trispectra.storage.folder import DataFolder
from trispectra.storage.transaction import Transaction
from trispectra_models.bundle import Bundle
from trispectra_models.errors import InputError, SetupError
from trispectra_models.modalities import Modality
from trispectra_models.scorer import Scorer

logger = logging.getLogger(__name__)

_THUMBNAIL_SIZE = (192, 96)
_RETENTION_SECONDS, _FOLLOW_SECONDS = 60, 1


@dataclass(frozen=True)
class Service:
    settings: Settings
    bundle: Bundle
    device: Device
    metrics: Metrics
    pipeline: Pipeline
    store: Store
    database: Database

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator[Self]:
        if settings.database_url and not settings.admin_key:
            raise SetupError(
                "TRISPECTRA_ADMIN_KEY: replicas need it set, and all to the same long, random text"
            )
        metrics, cores = Metrics(), settings.workers or cpu_count()
        with ExitStack() as stack:
            connection = stack.enter_context(GalleryConnection.open(settings, create=True))
            if not settings.model:
                mention_shipped(connection.bundle)
            device = open_device(connection.bundle, settings.device, cores)
            backend = _open_backend(settings, connection, device, metrics)
            stack.callback(backend.close)
            key = settings.admin_key
            keyring = Keyring(
                key.get_secret_value() if key else admin_key_in(DataFolder(settings.data))
            )
            store = Store(connection, GalleryCache(connection.bundle, backend, keyring), metrics)
            stack.callback(store.close)
            pipeline = Pipeline(
                device.embedder, metrics, decoders=cores, workers=device.workers, batch=device.batch
            )
            stack.callback(pipeline.close)
            service = cls(
                settings, connection.bundle, device, metrics, pipeline, store, connection.database
            )
            await service.expire()
            if days := settings.retention_days:
                sweeps = _repeat(service.expire, min(_RETENTION_SECONDS, days * 86400))
                stack.callback(asyncio.create_task(sweeps).cancel)
            stack.callback(asyncio.create_task(_repeat(store.catch_up, _FOLLOW_SECONDS)).cancel)
            yield service

    @property
    def cache(self) -> GalleryCache:
        return self.store.cache

    async def readiness(self) -> Readiness:
        await self.store.catch_up()
        self.cache.backend.check_ready()
        index = "pgvector" if self.settings.index == "pgvector" else self.device.name
        devices = Devices(inference=self.device.name, index=index)
        return Readiness(model=self.bundle.label, precision=self.device.precision, devices=devices)

    async def state(self, caller: Caller) -> State:
        adaptation = self.cache.scorer.adaptation
        return State(
            **dict(await self.readiness()),
            version=version("trispectra"),
            terms=self.bundle.manifest.training.terms,
            database=self.database.kind,
            sightings=self.cache.sightings,
            identities=self.cache.identities,
            centred=bool(adaptation.centres),
            calibrated=bool(adaptation.pairs or adaptation.projections),
            keeps_crops=self.settings.keep_crops,
            retention_days=self.settings.retention_days,
            notice=self.settings.notice,
            roles=sorted(caller.roles),
        )

    async def enrol(
        self,
        caller: Caller,
        upload: Upload,
        labels: enrolment.Labels,
        receipt: enrolment.Receipt | None = None,
    ) -> tuple[Enrolment, bool]:
        """The enrolment, and whether its receipt had stored it before."""
        descriptor, decoded = await self.pipeline.describe(upload)
        files = decoded.files if self.settings.keep_crops else {}
        sighting, replayed = await self.store.write(
            caller, enrolment.enrol, labels, descriptor, files, upload.sensor, receipt
        )
        return Enrolment(**vars(sighting), skipped=decoded.skipped), replayed

    async def query(
        self, caller: Caller, by: Upload | int, k: int, within: Filter, rate: float
    ) -> searching.Fields:
        """An `Answer`'s fields, by crops or a stored sighting's id. None leaves unaudited."""
        skipped: list[Skipped] = []
        if isinstance(by, int):
            search = Search(
                await self.store.read_and_audit(caller, sightings.descriptor, by), k, within, by
            )
        else:
            descriptor, decoded = await self.pipeline.describe(by)
            search, skipped = Search(descriptor, k, within), decoded.skipped
        ranking = await self.cache.backend.search(search)
        fields = await self.store.read_and_audit(
            caller,
            searching.answer,
            self.cache.names,
            self.cache.identities,
            ranking,
            rate,
            search.without,
        )
        return fields | {"modalities": search.descriptor.modalities, "skipped": skipped}

    async def verify(
        self, caller: Caller, upload: Upload, identity: str, rate: float
    ) -> Verification:
        identity_id = await self.store.read_and_audit(caller, names.require, identity)
        descriptor, decoded = await self.pipeline.describe(upload)
        own, everyone = await asyncio.gather(
            self.cache.backend.search(Search(descriptor, 1, identity_id=identity_id)),
            self.cache.backend.search(Search(descriptor, 1)),
        )
        fields = await self.store.read_and_audit(
            caller,
            searching.verification,
            self.cache.names,
            self.cache.identities,
            identity_id,
            own,
            everyone,
            rate,
        )
        return Verification(**fields, modalities=descriptor.modalities, skipped=decoded.skipped)

    async def embed(self, caller: Caller, upload: Upload) -> Embedding:
        descriptor, decoded = await self.pipeline.describe(upload)
        await self.store.read_and_audit(caller, Transaction.audit, "embed")
        return Embedding(
            embedding=descriptor.vector.tolist(),
            modalities=descriptor.modalities,
            model=self.bundle.label,
            skipped=decoded.skipped,
        )

    async def thumbnail(self, caller: Caller, sighting_id: int, modality: Modality | None) -> bytes:
        file, shown, sensor = await self.store.read_and_audit(
            caller, sightings.first_crop, sighting_id, modality
        )
        return await self.pipeline.picture(file, shown, _THUMBNAIL_SIZE, sensor)

    async def preview(self, upload: Upload) -> bytes:
        if [len(frames) for frames in upload.frames.values()] != [1]:
            raise InputError("rgb, ni, ti", "send exactly one file")
        ((modality, ((file, _),)),) = upload.frames.items()
        return await self.pipeline.picture(file, modality, None, upload.sensor)

    async def expire(self) -> None:
        """Erase what is older than the retention period, a few sightings at a time."""
        if days := self.settings.retention_days:
            before = now() - round(days * 86400e6)
            while await self.store.write_and_scrub(Caller(), sightings.expire, before):
                pass


def _open_backend(
    settings: Settings, connection: GalleryConnection, device: Device, metrics: Metrics
) -> SearchBackend:
    if settings.index == "pgvector":
        with connection.writing() as tx:
            if not connection.database.has_vector_tables(tx.db):
                vector_tables.create(tx.db, connection.scorer())
        return PgvectorBackend(connection.database, metrics)
    index = LocalIndex(
        Scorer(connection.bundle),
        IndexFiles(connection.database.index_folder, lasting=connection.database.index_lasts),
        device.new_index,
        compress=device.name == "cpu",
        builders=device.workers,
    )
    return FaissBackend(index, metrics)


async def _repeat(job: Callable[[], Awaitable[None]], seconds: float) -> None:
    failing = False
    while True:
        await asyncio.sleep(seconds)
        try:
            await job()
        except StoreError as error:
            if not failing:
                logger.error("Upkeep failed, and will be tried again: %s", error)
            failing = True
        else:
            failing = False
