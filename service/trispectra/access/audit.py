"""Writing the audit log, and reading it a window at a time."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, func, insert, or_, select

from trispectra.access.callers import Caller
from trispectra.domain.filters import Filter
from trispectra.domain.records import Action, AuditEntry
from trispectra.domain.times import to_datetime
from trispectra.storage.tables import audit
from trispectra.storage.transaction import Event, Transaction

_WINDOW = 5000
"""Rows read in one turn, so that a long log never holds up the searches behind it."""
_CHUNK = 200
_INSERT = insert(audit)


class AuditFilter(NamedTuple):
    within: Filter = Filter()
    action: Action | None = None
    key_id: int | None = None
    operator: str | None = None
    case: str | None = None
    identity_id: int | None = None


def record(db: Connection, events: Iterable[tuple[Caller, Event]]) -> None:
    rows = [
        {
            "at": event.at,
            "key_id": caller.key_id,
            "operator": caller.operator,
            "case_reference": caller.case,
            "action": event.action,
            "verdict": event.verdict,
            "identity_ids": _spell(event.identities),
            "sighting_ids": _spell(event.sightings),
            "subject_id": event.subject,
        }
        for caller, event in events
    ]
    if rows:
        db.execute(_INSERT, rows)


def begin_reading(tx: Transaction) -> int:
    """The id before which the entries so far lie."""
    tx.audit("read_audit")
    last: int | None = tx.db.scalar(select(func.max(audit.c.id)))
    return (last or 0) + 1


def read_window(
    tx: Transaction, wanted: AuditFilter, identity_ids: set[int], before: int
) -> tuple[list[AuditEntry], int]:
    """Some entries from before an id, newest first, and the id before which to go on."""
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
            or_(*(audit.c.identity_ids.contains(_spell([n])) for n in identity_ids))
        )
    found = list(map(_as_entry, tx.db.execute(query.order_by(audit.c.id.desc()).limit(_CHUNK))))
    return found, found[-1].id if len(found) == _CHUNK else before - _WINDOW


def _spell(ids: Iterable[int]) -> str:
    return f" {' '.join(map(str, dict.fromkeys(ids)))} "


def _as_entry(row: Row[*tuple[Any, ...]]) -> AuditEntry:
    converted = {
        "at": to_datetime(row.at),
        "case": row.case_reference,
        "identity_ids": row.identity_ids.split(),
        "sighting_ids": row.sighting_ids.split(),
    }
    return AuditEntry.model_validate(row._asdict() | converted)
