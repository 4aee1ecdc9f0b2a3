"""The running service: it opens a model and a gallery, and offers the operations on them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Self

from joblib import cpu_count

from trispectra.access.callers import Caller
from trispectra.access.keys import Keyring, admin_key_in
from trispectra.domain.errors import ModelChangedError, StoreError
from trispectra.domain.records import Devices, Readiness, State
from trispectra.gallery import retention
from trispectra.gallery.connection import GalleryConnection
from trispectra.inference.devices import Device, open_device
from trispectra.inference.pipeline import Pipeline
from trispectra.operations.audit import Audit
from trispectra.operations.cache import GalleryCache
from trispectra.operations.cameras import Cameras
from trispectra.operations.identities import Identities
from trispectra.operations.keys import Keys
from trispectra.operations.linking import Linking
from trispectra.operations.previews import Previews
from trispectra.operations.reports import Reports
from trispectra.operations.searches import Searches
from trispectra.operations.sightings import Sightings
from trispectra.operations.store import Store
from trispectra.operations.weighing import Weigher
from trispectra.process.metrics import Metrics
from trispectra.process.settings import Settings
from trispectra.search.backend import SearchBackend
from trispectra.search.faiss.backend import FaissBackend
from trispectra.search.faiss.files import IndexFiles
from trispectra.search.faiss.index import LocalIndex
from trispectra.search.pgvector import vector_tables
from trispectra.search.pgvector.backend import PgvectorBackend
from trispectra.search.upkeep import survey_what_lacks
from trispectra.storage.bundles import mention_shipped
from trispectra.storage.folder import DataFolder
from trispectra_models.errors import SetupError
from trispectra_models.scorer import Scorer

logger = logging.getLogger(__name__)

_RETENTION_SECONDS, _FOLLOW_SECONDS, _AUDIT_SECONDS = 60, 1, 5
_VACUUM_SECONDS = 600


class Service:
    def __init__(
        self, settings: Settings, connection: GalleryConnection, device: Device, stack: ExitStack
    ) -> None:
        """`stack` is given all that must be closed."""
        self.settings, self.bundle, self.device = settings, connection.bundle, device
        self.metrics, self._database = Metrics(), connection.database
        self._damage: str | None = None
        self.outdated = asyncio.Event()
        """Set once the gallery has moved to another model, and must be opened again."""
        with connection.writing() as tx:
            days = settings.retention_days
            retention.adopt(tx, days, confirmed=settings.confirm_retention == days)
            survey_what_lacks(tx, connection.scorer())
        backend = _open_backend(settings, connection, device, self.metrics)
        stack.callback(backend.close)
        key, folder = settings.admin_key, DataFolder(settings.data)
        keyring = Keyring(key.get_secret_value() if key else admin_key_in(folder))
        self.cache = GalleryCache(self.bundle, backend, keyring)
        self._store = store = Store(connection, self.cache, self.metrics)
        stack.callback(store.close)
        pipeline = Pipeline(
            device.embedder,
            self.metrics,
            decoders=settings.workers or cpu_count(),
            workers=device.workers,
            batch=device.batch,
        )
        stack.callback(pipeline.close)

        self.searches = Searches(store, self.cache, pipeline, Weigher(self.cache))
        self.previews = Previews(pipeline)
        self.sightings = Sightings(store, pipeline, settings)
        self.reports = Reports(store, pipeline, self.searches, self.sightings, self.bundle)
        self.identities = Identities(store, self.cache, self.bundle)
        self.linking = Linking(store, self.cache)
        stack.callback(self.linking.close)
        self.cameras = Cameras(store, self.cache.sensors)
        self.keys = Keys(store, keyring)
        self.audit = Audit(store)

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator[Self]:
        if settings.database_url and not settings.admin_key:
            raise SetupError(
                "TRISPECTRA_ADMIN_KEY: replicas need it set, and all to the same long, random text"
            )
        with ExitStack() as stack:
            connection = stack.enter_context(GalleryConnection.open(settings, create=True))
            if not settings.model:
                mention_shipped(connection.bundle)
            device = open_device(connection.bundle, settings.device, settings.workers)
            try:
                with connection.database.using_reserve():
                    service = cls(settings, connection, device, stack)
                    await service.sightings.expire(alone=not settings.database_url)
            finally:
                device.watch.check()  # An index that the card cannot hold says only that it failed.
            for job, seconds in service._upkeep():
                stack.callback(asyncio.create_task(_repeat(job, seconds)).cancel)
            stack.callback(asyncio.create_task(service._check_database()).cancel)
            yield service

    def _upkeep(self) -> Iterator[tuple[Callable[[], Awaitable[None]], float]]:
        """Each job that is repeated while the service runs, and the seconds between."""
        yield self._follow, _FOLLOW_SECONDS
        yield self._store.mend_index, _FOLLOW_SECONDS
        yield partial(asyncio.to_thread, self._database.vacuum), _VACUUM_SECONDS
        yield self.audit.index, _AUDIT_SECONDS
        if days := self.settings.retention_days:
            yield self.sightings.expire, min(_RETENTION_SECONDS, days * 86400)
        if days := self.settings.audit_retention_days:
            yield partial(self.audit.expire, days), min(_RETENTION_SECONDS, days * 86400)

    async def _check_database(self) -> None:
        steps = self._database.later_checks()
        try:
            while await asyncio.to_thread(next, steps, True) is None:
                pass
        except StoreError as error:
            logger.error("%s", error)
            self._damage = str(error)

    async def catch_up(self) -> None:
        """Learn of every write that any replica has acknowledged."""
        await self._store.catch_up()

    async def _follow(self) -> None:
        try:
            await self._store.catch_up(surely=True)
        except ModelChangedError:
            self.outdated.set()

    async def readiness(self) -> Readiness:
        self.device.watch.check()
        await self.catch_up()
        await self._store.check_room()
        if self._damage:
            raise StoreError(self._damage)
        self.cache.backend.check_ready()
        return self._description()

    def _description(self) -> Readiness:
        index = "pgvector" if self.settings.index == "pgvector" else self.device.name
        devices = Devices(inference=self.device.name, index=index)
        return Readiness(model=self.bundle.label, precision=self.device.precision, devices=devices)

    async def state(self, caller: Caller) -> State:
        self.cache.backend.check_ready()
        adaptation = self.cache.scorer.adaptation
        return State(
            **dict(self._description()),
            version=version("trispectra"),
            terms=self.bundle.manifest.training.terms,
            database=self._database.kind,
            sightings=self.cache.sightings if caller.may_read else None,
            identities=self.cache.identities if caller.may_read else None,
            centred=bool(adaptation.centres),
            calibrated=bool(adaptation.pairs or adaptation.projections),
            keeps_crops=self.settings.keep_crops,
            retention_days=self.settings.retention_days,
            notice=self.settings.notice,
            roles=sorted(caller.roles),
        )


def _open_backend(
    settings: Settings, connection: GalleryConnection, device: Device, metrics: Metrics
) -> SearchBackend:
    if settings.index == "pgvector":
        with connection.writing() as tx:
            if not connection.database.has_vector_tables(tx.db):
                vector_tables.create(tx.db, connection.scorer())
            if vector_tables.check_version(tx.db) < vector_tables.SAFE_VACUUM:
                logger.warning("Before pgvector 0.8.4, enrolments wait for vacuums; upgrade it.")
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
        except Exception:
            logger.exception("Upkeep failed, and will be tried again.")
        else:
            failing = False
