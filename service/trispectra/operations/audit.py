"""Reading the audit log, newest first, over as many transactions as it takes."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass

from trispectra.access.audit import AuditFilter, begin_reading, read_window
from trispectra.access.callers import Caller
from trispectra.domain.paging import Paging
from trispectra.domain.records import AuditEntry, Page
from trispectra.operations.store import Store


@dataclass(frozen=True)
class Audit:
    _store: Store

    async def entries(
        self, caller: Caller, wanted: AuditFilter, before: int | None = None
    ) -> AsyncGenerator[AuditEntry, None]:
        """An identity's entries include those of the identities that were merged into it."""
        end = await self._store.read_and_audit(caller, begin_reading)
        position = end if before is None else min(before, end)
        identity_ids = set() if wanted.identity_id is None else {wanted.identity_id}
        if identity_ids:
            identity_ids = await self._with_merged(caller, identity_ids, end)
        async for entry in self._scan(caller, wanted, identity_ids, position):
            yield entry

    async def page(self, caller: Caller, wanted: AuditFilter, paging: Paging) -> Page[AuditEntry]:
        (before,) = paging.position(1) or (None,)
        items: list[AuditEntry] = []
        async with aclosing(self.entries(caller, wanted, before)) as found:
            async for entry in found:
                if len(items) == paging.limit:
                    return Page(items=items, next=str(items[-1].id))
                items.append(entry)
        return Page(items=items, next=None)

    async def _with_merged(self, caller: Caller, ids: set[int], end: int) -> set[int]:
        async for merge in self._scan(caller, AuditFilter(action="merge"), set(), end):
            source, target = merge.identity_ids
            if target in ids:
                ids = ids | {source}
        return ids

    async def _scan(
        self, caller: Caller, wanted: AuditFilter, identity_ids: set[int], before: int
    ) -> AsyncIterator[AuditEntry]:
        while before > 1:
            found, before = await self._store.read_and_audit(
                caller, read_window, wanted, identity_ids, before
            )
            for entry in found:
                yield entry
