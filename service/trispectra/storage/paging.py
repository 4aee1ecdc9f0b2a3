"""Pages that stay right while rows come and go, by resuming after the last row shown."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column, Connection, Row, Select, literal, tuple_

from trispectra.domain.paging import Paging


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
