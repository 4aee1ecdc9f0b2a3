"""The gallery's adaptation to its site, as it is stored."""

from sqlalchemy import Connection

from trispectra.storage import properties
from trispectra.storage.transaction import Transaction
from trispectra_models.adaptation import Adaptation


def load_adaptation(db: Connection) -> Adaptation:
    return Adaptation.model_validate_json(properties.read(db, "adaptation") or "{}")


def save_adaptation(tx: Transaction, adaptation: Adaptation) -> None:
    properties.write(tx.db, "adaptation", adaptation.model_dump_json())
    tx.changes.scoring = True
