"""What can be done with identities. Whatever ends a name also scrubs it from the files."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from trispectra.access.callers import Caller
from trispectra.domain.errors import DiskFullError
from trispectra.domain.paging import Paging
from trispectra.domain.records import Identity, IdentitySummary, Page
from trispectra.gallery import identities
from trispectra.operations.export import export_identity
from trispectra.operations.store import Store
from trispectra_models.bundle import Bundle


@dataclass(frozen=True)
class Identities:
    _store: Store
    _bundle: Bundle

    async def get(self, caller: Caller, name: str) -> Identity:
        return await self._store.read_and_audit(caller, identities.get, name)

    async def page(self, caller: Caller, paging: Paging) -> Page[IdentitySummary]:
        return await self._store.read_and_audit(caller, identities.page, paging)

    async def export(self, caller: Caller, name: str) -> AsyncIterator[bytes]:
        return await export_identity(self._store, caller, name, self._bundle.label)

    async def rename(self, caller: Caller, name: str, new_name: str) -> Identity:
        return await self._store.write_and_scrub(caller, identities.rename, name, new_name)

    async def merge(self, caller: Caller, name: str, into: str) -> Identity:
        return await self._store.write_and_scrub(caller, identities.merge, name, into)

    async def erase(self, caller: Caller, name: str) -> None:
        try:
            await self._store.write_and_scrub(caller, identities.erase, name)
        except DiskFullError:
            # The database's log needs as much room as is erased in one commit.
            while await self._store.write_and_scrub(caller, identities.erase_one_sighting, name):
                pass
