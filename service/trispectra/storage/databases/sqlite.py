"""The gallery in a SQLite file: its safety settings and its errors."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, NullPool, create_engine, event
from sqlalchemy.exc import DatabaseError, IntegrityError

from trispectra.domain.errors import DamageError, DiskFullError, StoreError

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # A commit is on the disk before it is acknowledged.
    "secure_delete = ON",  # Deleted rows are overwritten with zeros.
    "foreign_keys = ON",
    "temp_store = MEMORY",  # No personal data goes to the system's temporary folder.
    "busy_timeout = 0",
)
_CHECKED_BYTES = 512 << 20


class Sqlite:
    """Only one connection may write. A second could meet SQLite's WAL race (up to 3.51.2)."""

    shared = False

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path)
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            poolclass=NullPool,
            hide_parameters=True,
            connect_args={"check_same_thread": False, "isolation_level": None},
        )

        @event.listens_for(self.engine, "connect")
        def prepare(connection: sqlite3.Connection, _: Any) -> None:
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")

        # The driver's own transactions would leave a migration's statements outside them.
        event.listen(self.engine, "begin", lambda db: _driver(db).execute("BEGIN"))

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except DamageError as error:
            raise error.of(self.name) from None
        except (DatabaseError, sqlite3.DatabaseError) as error:
            cause = getattr(error, "orig", error)
            name = getattr(cause, "sqlite_errorname", "")
            # A quota or a limit on file size shows as a failed write.
            if name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
                raise DiskFullError("the data folder's") from None
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise DamageError(str(cause)).of(self.name) from None
            raise StoreError(f"cannot use {self.name}: {cause}") from None

    @contextmanager
    def opening(self, db: Connection) -> Iterator[None]:
        """Read every page once, unless that would hold up the start for seconds."""
        with db.begin():
            if self.path.stat().st_size <= _CHECKED_BYTES:
                verdict = db.exec_driver_sql("PRAGMA quick_check(1)").scalar_one()
                if verdict != "ok":
                    raise DamageError(" ".join(verdict.split()))
            yield
        self.scrub(db)

    def lock(self, db: Connection) -> None:
        """The data folder's lock has kept every other writer out."""

    def scrub(self, db: Connection) -> bool:
        """Move the write-ahead log into the database and empty it. A running backup prevents it."""
        busy, *_ = _driver(db).execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not busy


def _driver(db: Connection) -> sqlite3.Connection:
    driver = db.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    return driver
