"""The audit log as a CSV file that spreadsheets open safely."""

import csv
import io
import re
from collections.abc import AsyncIterator

from trispectra.schemas import AuditEntry

# A spreadsheet would run text that starts like a formula, even after blanks or unseen marks.
_FORMULA = re.compile(r"\W*[=+\-@\uff1d\uff0b\uff0d\uff20]")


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
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
