"""What holds for a whole gallery: the model that made it, and its adaptation to the site."""

from typing import Literal

from sqlalchemy import Connection, bindparam, delete, insert, select

from trispectra.storage.statements import Lookup
from trispectra.storage.tables import properties

Property = Literal[
    "model", "next_model", "adaptation", "surveys", "retention_days", "trial", "linked_through"
]
_VALUE = Lookup(select(properties.c.value).filter_by(name=bindparam("name")))


def read(db: Connection, name: Property) -> str | None:
    return next((value for (value,) in _VALUE.rows(db, name=name)), None)


def write(db: Connection, name: Property, value: str | None) -> None:
    db.execute(delete(properties).filter_by(name=name))
    if value is not None:
        db.execute(insert(properties), {"name": name, "value": value})
