"""What differs between SQLite and PostgreSQL. All else in the gallery is the same for both."""

from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection, Engine


class Database(Protocol):
    name: str
    """For messages. It holds no password."""
    shared: bool
    """Whether other processes write to it too."""
    engine: Engine

    def explaining(self) -> AbstractContextManager[None]:
        """Turn the database's failures into errors that say what to do."""

    def opening(self, db: Connection) -> AbstractContextManager[object]:
        """The transaction in which a sound database is migrated, by one process at a time."""

    def lock(self, db: Connection) -> None:
        """Begin a transaction that will change the gallery."""

    def scrub(self, db: Connection) -> bool:
        """Drop what the database's log holds of erased rows. False means try again later."""
