"""What can be done with sightings."""

import asyncio
import logging
from dataclasses import dataclass, field
from typing import NamedTuple

from trispectra.access.callers import Caller
from trispectra.domain.errors import DiskFullError, ForbiddenError
from trispectra.domain.filters import Filter
from trispectra.domain.paging import Paging
from trispectra.domain.records import CropWarning, Sighting, SightingPage, Skipped
from trispectra.domain.references import IdentityRef, Who
from trispectra.domain.times import days_ago
from trispectra.gallery import retention, sightings
from trispectra.gallery.enrolment import Labels, enrol
from trispectra.gallery.receipts import Receipt
from trispectra.inference.decoding import Upload
from trispectra.inference.pipeline import Described, Pipeline
from trispectra.operations.store import Store
from trispectra.process.settings import Settings
from trispectra_models.modalities import Modality

logger = logging.getLogger(__name__)

THUMBNAIL_SIZE = (192, 96)
_EXPIRED_AT_ONCE, _EXPIRED_ALONE = 500, 16_000


class EnrolmentResult(NamedTuple):
    sighting: Sighting
    skipped: list[Skipped]
    warnings: list[CropWarning]
    replayed: bool
    """Whether its receipt had stored it before."""


@dataclass(frozen=True)
class Sightings:
    _store: Store
    _pipeline: Pipeline
    _settings: Settings
    _thumbnails: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(4))
    """A stored crop may be as large as any upload, and no request has paid for its memory."""

    async def enrol(
        self, caller: Caller, upload: Upload, labels: Labels, receipt: Receipt | None = None
    ) -> EnrolmentResult:
        return await self.keep(caller, upload, await self.describe(upload), labels, receipt)

    async def describe(self, upload: Upload) -> Described:
        return await self._pipeline.describe(upload)

    async def keep(
        self,
        caller: Caller,
        upload: Upload,
        described: Described,
        labels: Labels,
        receipt: Receipt | None,
    ) -> EnrolmentResult:
        """The second half of `enrol`. Sightings are numbered in the order of these calls."""
        if (labels.only_new or isinstance(labels.identity, IdentityRef)) and not caller.may_read:
            # Either answer would tell it who is in the gallery.
            raise ForbiddenError("Authorization: identity_id and only_new need the role search too")
        descriptor, decoded = described
        files = decoded.files if self._settings.keep_crops else {}
        sighting, replayed = await self._store.write(
            caller, enrol, labels, descriptor, files, upload.sensor, receipt
        )
        if not caller.may_read:
            sighting.identity_id = None  # An old id would show that the name was in use.
        return EnrolmentResult(sighting, decoded.skipped, decoded.warnings, replayed)

    async def get(self, caller: Caller, sighting_id: int) -> Sighting:
        return await self._store.read_and_audit(caller, sightings.get, sighting_id)

    async def page(
        self, caller: Caller, within: Filter, paging: Paging, *, identity: Who | None = None
    ) -> SightingPage:
        return await self._store.read_and_audit(caller, sightings.page, identity, within, paging)

    async def thumbnail(self, caller: Caller, sighting_id: int, modality: Modality | None) -> bytes:
        async with self._thumbnails:
            file, shown, sensor = await self._store.read_and_audit(
                caller, sightings.first_crop, sighting_id, modality
            )
            return await self._pipeline.picture(file, shown, THUMBNAIL_SIZE, sensor)

    async def move(
        self, caller: Caller, sighting_id: int, identity: Who, *, only_new: bool = False
    ) -> Sighting:
        """It scrubs, because an identity that is left empty loses its name."""
        return await self._store.write_and_scrub(
            caller, sightings.move, sighting_id, identity, only_new=only_new
        )

    async def erase(self, caller: Caller, sighting_id: int) -> None:
        await self._store.write_and_scrub(caller, sightings.erase, sighting_id)

    async def expire(self, *, alone: bool = False) -> None:
        """Erase what is older than the retention period, a few sightings at a time.

        Any commit may have to survey the gallery again. So they are large while it is `alone`,
        with no request to hold up.
        """
        if days := self._settings.retention_days:
            before, total, most = days_ago(days), 0, _EXPIRED_ALONE if alone else _EXPIRED_AT_ONCE
            while True:
                try:
                    count = await self._store.write_and_scrub(
                        Caller(), retention.expire, before, most
                    )
                except DiskFullError:
                    # Fewer need less room in the database's log.
                    if not (most := min(most // 2, _EXPIRED_AT_ONCE)):
                        raise
                    continue
                if not count:
                    break
                total += count
            if total:
                logger.info("Retention erased %d sightings older than %g days.", total, days)
