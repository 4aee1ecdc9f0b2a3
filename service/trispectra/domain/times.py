"""Times as callers write them, and as the gallery keeps them: microseconds since 1970, in UTC."""

import re
import time
from datetime import UTC, datetime, timedelta, tzinfo

from trispectra_models.errors import InputError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DATE = re.compile(r"\d{4}-\d\d-\d\d|(19|20)\d{6}")
_NUMBER = re.compile(r"\d+(\.\d*)?(E\+?\d+)?")
_LAST_SECOND = 10**11


def now() -> int:
    return time.time_ns() // 1000


def days_ago(days: float) -> int:
    return now() - round(days * 86400e6)


def to_datetime(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


def parse_time(text: str, field: str, zone: tzinfo | None, *, day_end: bool = False) -> int:
    """Read ISO 8601 or epoch seconds. With `day_end`, a bare date stands for its last moment."""
    text = text.strip().upper()
    is_date = _DATE.fullmatch(text)
    if _NUMBER.fullmatch(text) and not is_date:
        if float(text) >= _LAST_SECOND:
            raise InputError(field, "too large for epoch seconds; divide milliseconds by 1000")
        return round(float(text) * 1e6)
    try:
        moment = datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$", "Z", text))
    except ValueError:
        cause = "expected ISO 8601, such as 2026-03-01T21:14:00Z, or epoch seconds"
        raise InputError(field, cause) from None
    if not 1900 <= moment.year < 5000:
        raise InputError(field, "the year must be from 1900 to 4999")
    if is_date and day_end:
        moment += timedelta(days=1) - _MICROSECOND
    if moment.tzinfo is None:
        moment = _in_zone(moment, field, zone)
    return (moment - _EPOCH) // _MICROSECOND


def _in_zone(moment: datetime, field: str, zone: tzinfo | None) -> datetime:
    if zone is None:
        cause = "the time has no zone; add Z or an offset, or set TRISPECTRA_TIME_ZONE"
        raise InputError(field, cause, code="ambiguous_time")
    local = moment.replace(tzinfo=zone)
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        cause = f"the clocks change at that time in {zone}; add its offset"
        raise InputError(field, cause, code="ambiguous_time")
    return local
