"""Reading the audit log, newest first."""

import csv
import io
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any, NamedTuple

from sqlalchemy import Row, func, or_, select

from trispectra.filters import Filter
from trispectra.gallery.paging import Paging
from trispectra.gallery.store import Store
from trispectra.gallery.tables import audit
from trispectra.gallery.transaction import Caller, Transaction, spell_ids
from trispectra.schemas import Action, AuditEntry, Page
from trispectra.times import to_datetime

_WINDOW = 5000
"""Rows read in one turn, so that a long log never holds up the searches behind it."""
_CHUNK = 200


class AuditFilter(NamedTuple):
    within: Filter = Filter()
    action: Action | None = None
    key_id: int | None = None
    operator: str | None = None
    case: str | None = None
    identity_id: int | None = None


async def entries(
    store: Store, caller: Caller, wanted: AuditFilter, before: int | None = None
) -> AsyncGenerator[AuditEntry, None]:
    """An identity's entries include those of the identities that were merged into it."""
    end = await store.read(caller, _begin)
    position = end if before is None else min(before, end)
    identity_ids = set() if wanted.identity_id is None else {wanted.identity_id}
    if identity_ids:
        identity_ids = await _with_merged(store, caller, identity_ids, end)
    async for entry in _scan(store, caller, wanted, identity_ids, position):
        yield entry


async def page(
    store: Store, caller: Caller, wanted: AuditFilter, paging: Paging
) -> Page[AuditEntry]:
    (before,) = paging.position(1) or (None,)
    items: list[AuditEntry] = []
    async with aclosing(entries(store, caller, wanted, before)) as found:
        async for entry in found:
            if len(items) == paging.limit:
                return Page(items=items, next=str(items[-1].id))
            items.append(entry)
    return Page(items=items, next=None)


async def as_csv(found: AsyncIterator[AuditEntry]) -> AsyncIterator[str]:
    text = io.StringIO()
    text.write("\ufeff")  # Spreadsheets need the mark to read UTF-8.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(AuditEntry.model_fields)
    async for entry in found:
        writer.writerow(map(_cell, entry.model_dump(mode="json").values()))
        if text.tell() > 1 << 16:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, list):
        return " ".join(map(str, value))
    # A spreadsheet would run text that starts like a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value


async def _with_merged(store: Store, caller: Caller, ids: set[int], end: int) -> set[int]:
    async for merge in _scan(store, caller, AuditFilter(action="merge"), set(), end):
        source, target = merge.identity_ids
        if target in ids:
            ids = ids | {source}
    return ids


async def _scan(
    store: Store, caller: Caller, wanted: AuditFilter, identity_ids: set[int], position: int
) -> AsyncIterator[AuditEntry]:
    while position > 1:
        found = await store.read(caller, _read, wanted, identity_ids, position)
        position = found[-1].id if len(found) == _CHUNK else position - _WINDOW
        for entry in found:
            yield entry


def _begin(tx: Transaction) -> int:
    tx.audit("read_audit")
    last: int | None = tx.db.scalar(select(func.max(audit.c.id)))
    return (last or 0) + 1


def _read(
    tx: Transaction, wanted: AuditFilter, identity_ids: set[int], before: int
) -> list[AuditEntry]:
    exact = {
        "action": wanted.action,
        "key_id": wanted.key_id,
        "operator": wanted.operator,
        "case_reference": wanted.case,
    }
    query = select(audit).filter_by(
        **{key: each for key, each in exact.items() if each is not None}
    )
    query = query.where(audit.c.id.between(before - _WINDOW, before - 1))
    if wanted.within.since is not None:
        query = query.where(audit.c.at >= wanted.within.since)
    if wanted.within.until is not None:
        query = query.where(audit.c.at <= wanted.within.until)
    if identity_ids:
        query = query.where(
            or_(*(audit.c.identity_ids.contains(spell_ids([n])) for n in identity_ids))
        )
    return [
        _as_entry(row) for row in tx.db.execute(query.order_by(audit.c.id.desc()).limit(_CHUNK))
    ]


def _as_entry(row: Row[*tuple[Any, ...]]) -> AuditEntry:
    converted = {
        "at": to_datetime(row.at),
        "case": row.case_reference,
        "identity_ids": row.identity_ids.split(),
        "sighting_ids": row.sighting_ids.split(),
    }
    return AuditEntry.model_validate(row._asdict() | converted)
