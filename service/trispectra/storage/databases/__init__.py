"""All that differs between SQLite and PostgreSQL. No other module asks which one it has."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Literal, Protocol

from sqlalchemy import Connection, Engine

from trispectra.process.settings import Settings
from trispectra.storage.changes import ChangeLog
from trispectra.storage.databases.sqlite import Sqlite
from trispectra.storage.folder import DataFolder
from trispectra_models.bundle import Bundle


class Database(Protocol):
    kind: Literal["sqlite", "postgresql"]
    name: str
    """For messages. It holds no password."""
    engine: Engine
    change_log: ChangeLog
    index_folder: Path
    index_lasts: bool
    """Whether the search index's files may outlive this process."""

    def explaining(self) -> AbstractContextManager[None]:
        """Turn the database's failures into errors that say what to do."""

    def opening(self, db: Connection) -> AbstractContextManager[object]:
        """The transaction in which a sound database is migrated, by one process at a time."""

    def later_checks(self) -> Iterator[None]:
        """Look for the damage that `opening` had no time for. Each step is one short read."""

    def reading_aside(self) -> AbstractContextManager[Connection]:
        """A transaction that only reads, on a connection of its own. Any thread may call it."""

    def taking_turn(self) -> AbstractContextManager[object]:
        """Goes around every transaction that writes anything, and around `scrub`."""

    def using_reserve(self) -> AbstractContextManager[None]:
        """Lend the room that is kept for a full disk, and set it aside again afterwards."""

    def lock(self, db: Connection) -> None:
        """Begin a transaction that will change the gallery."""

    def scrub(self, db: Connection) -> bool:
        """Drop what the database's log holds of erased rows. False means try again later."""

    def vacuum(self) -> None:
        """Drop the row versions that erasures left and `scrub` could not. It may take long."""

    def has_vector_tables(self, db: Connection) -> bool:
        """Whether pgvector holds a copy of the descriptors, which every writer must keep up."""

    def kept_bundle(self, db: Connection, fingerprint: str) -> AbstractContextManager[Bundle]:
        """The gallery's copy of its bundle."""

    def stage_bundle(self, db: Connection, bundle: Bundle) -> None:
        """Call this in the transaction that moves the gallery to `bundle`."""

    def keep_bundle(self, bundle: Bundle) -> Bundle:
        """Call this once the gallery has `bundle` as its model. Returns the copy to use."""


def open_database(
    settings: Settings, *, create: bool, beside: bool
) -> AbstractContextManager[Database]:
    folder = DataFolder(settings.data)
    if not settings.database_url:
        return Sqlite.open(folder, create=create, beside=beside)
    from trispectra.storage.databases.postgres import Postgres  # Its driver is slow to import.

    return nullcontext(Postgres(settings.database_url.get_secret_value(), folder))
