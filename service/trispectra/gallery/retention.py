"""Erasing sightings by age."""

from sqlalchemy import ColumnElement, func, or_, select

from trispectra.domain.times import days_ago
from trispectra.gallery.sightings import erase_where
from trispectra.storage import properties
from trispectra.storage.tables import sightings
from trispectra.storage.transaction import Transaction
from trispectra_models.errors import SetupError

_IN_AN_ENTRY = 500
"""The most sightings that one audit entry lists."""


def adopt(tx: Transaction, days: float | None, *, confirmed: bool) -> None:
    """A slip in a first or shorter period would erase the gallery, so that needs confirming."""
    stored = properties.read(tx.db, "retention_days")
    before = float(stored) if stored else None
    if days and days < (before or float("inf")) and not confirmed:
        count = tx.db.scalar(select(func.count()).where(_older(days_ago(days))))
        if count:
            raise SetupError(
                f"TRISPECTRA_RETENTION_DAYS: a period of {days} days would erase {count} stored "
                "sightings now; if that is meant, start once with "
                f"TRISPECTRA_CONFIRM_RETENTION={days}"
            )
    if days != before:
        properties.write(tx.db, "retention_days", str(days) if days else None)


def expire(tx: Transaction, before: int, most: int) -> int:
    """Erase some of the sightings captured or enrolled before a time, and say how many."""
    ids = tx.db.scalars(select(sightings.c.id).where(_older(before)).limit(most)).all()
    for start in range(0, len(ids), _IN_AN_ENTRY):
        erase_where(tx, sightings.c.id.in_(ids[start : start + _IN_AN_ENTRY]), "expire")
    return len(ids)


def _older(moment: int) -> ColumnElement[bool]:
    return or_(sightings.c.captured_at < moment, sightings.c.enrolled_at < moment)
