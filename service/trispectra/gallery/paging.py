"""Pages that stay right while rows come and go, by resuming after the last row shown."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, Row, Select, literal, tuple_

from trispectra_models.errors import InputError

_NUMBER = re.compile(r"-?[0-9]{1,18}")


class Paging(NamedTuple):
    limit: int = 100
    cursor: str | None = None

    def position(self, length: int) -> list[int] | None:
        if not self.cursor:
            return None
        numbers = self.cursor.split("_")
        if len(numbers) != length or not all(map(_NUMBER.fullmatch, numbers)):
            raise InputError("cursor", "send the `next` of the page before, as it was given")
        return list(map(int, numbers))


def read_page(
    db: Connection, query: Select[*tuple[Any, ...]], order: Sequence[Column[int]], paging: Paging
) -> tuple[Sequence[Row[*tuple[Any, ...]]], str | None]:
    """The rows of one page, and the cursor of the next."""
    if position := paging.position(len(order)):
        query = query.where(tuple_(*order) > tuple_(*map(literal, position)))
    rows = db.execute(query.order_by(*order).limit(paging.limit + 1)).all()
    if len(rows) <= paging.limit:
        return rows, None
    return rows[:-1], "_".join(str(getattr(rows[-2], column.name)) for column in order)
