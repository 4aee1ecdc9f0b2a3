"""What holds for a whole gallery: the model that made it, and its adaptation to the site."""

from typing import Literal

from sqlalchemy import Connection, delete, insert, select

from trispectra.gallery.tables import facts
from trispectra.gallery.transaction import Transaction
from trispectra_models.adaptation import Adaptation

Fact = Literal["model", "next_model", "adaptation"]


def read(db: Connection, name: Fact) -> str | None:
    value: str | None = db.scalar(select(facts.c.value).filter_by(name=name))
    return value


def write(db: Connection, name: Fact, value: str | None) -> None:
    db.execute(delete(facts).filter_by(name=name))
    if value is not None:
        db.execute(insert(facts), {"name": name, "value": value})


def adaptation(db: Connection) -> Adaptation:
    return Adaptation.model_validate_json(read(db, "adaptation") or "{}")


def adapt(tx: Transaction, to: Adaptation) -> None:
    write(tx.db, "adaptation", to.model_dump_json())
    tx.changes.scoring = True
