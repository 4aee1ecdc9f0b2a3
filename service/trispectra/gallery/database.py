"""Opening the SQLite database: its safety settings, its migrations and its errors."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, NullPool, create_engine, event
from sqlalchemy.exc import DatabaseError, IntegrityError

from trispectra.errors import DiskFullError, StoreError

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # A commit is on the disk before it is acknowledged.
    "secure_delete = ON",  # Deleted rows are overwritten with zeros.
    "foreign_keys = ON",
    "temp_store = MEMORY",  # No personal data goes to the system's temporary folder.
    "busy_timeout = 0",
)


def connect(path: Path) -> Connection:
    """The one connection that writes. A second could meet SQLite's WAL race (up to 3.51.2)."""
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        poolclass=NullPool,
        hide_parameters=True,
        connect_args={"check_same_thread": False, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: Any) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    # The driver's own transactions would leave a migration's statements outside them.
    event.listen(engine, "begin", lambda connection: _driver(connection).execute("BEGIN"))
    return engine.connect()


def migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "trispectra.gallery:migrations")
    try:
        command.upgrade(config, "head")
    except CommandError:
        raise StoreError("a later Trispectra wrote this gallery; upgrade to open it") from None


def check(connection: Connection) -> None:
    """Read every page once, so that damage stops start-up instead of spoiling answers."""
    verdict = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar_one()
    if verdict != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split()))


def empty_log(connection: Connection) -> bool:
    """Move the write-ahead log into the database and empty it. A running backup prevents this."""
    busy, *_ = _driver(connection).execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not busy


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn the database's failures into errors that say what to do."""
    try:
        yield
    except IntegrityError:
        raise
    except (DatabaseError, sqlite3.DatabaseError) as error:
        cause = getattr(error, "orig", error)
        name = getattr(cause, "sqlite_errorname", "SQLITE_CORRUPT")
        # A quota or a limit on file size shows as a failed write.
        if name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
            message = "the data folder's disk is full or refuses writes; make room and try again"
            raise DiskFullError(message) from None
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise StoreError(f"{path} is damaged ({cause}); restore a backup") from None
        raise StoreError(f"cannot use {path}: {cause}") from None


def _driver(connection: Connection) -> sqlite3.Connection:
    driver = connection.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    return driver
