"""The gallery in PostgreSQL, shared by any number of replicas."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError, IntegrityError

from trispectra.domain.errors import DamageError, DatabaseAwayError, DiskFullError, StoreError
from trispectra_models.errors import SetupError

# The URL may override these. They find a lost server within seconds, and never take a standby.
_DEFAULTS = {
    "application_name": "trispectra",
    "client_encoding": "utf8",
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
    "target_session_attrs": "read-write",
}
_MIGRATION_LOCK = 0x7472697370656374


class Postgres:
    """Each transaction sees one moment, and those that change the gallery take turns.

    So changes commit in the order of their numbers, which a sequence alone would not give.
    """

    name, shared = "the database", True

    def __init__(self, url: str) -> None:
        try:
            options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:
            raise SetupError(
                "TRISPECTRA_DATABASE_URL: not a valid URL; percent-encode the password's symbols"
            ) from None
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(**options),
            poolclass=NullPool,
            hide_parameters=True,
            isolation_level="REPEATABLE READ",
        )

        @event.listens_for(self.engine, "handle_error")
        def reconnect_if_demoted(context: Any) -> None:
            if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
                context.is_disconnect = True

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except DamageError as error:
            raise error.of(self.name) from None
        except (DBAPIError, psycopg.Error) as error:
            original = getattr(error, "orig", error)
            cause = str(original).partition("\n")[0]  # Later lines may quote a row.
            if isinstance(original, psycopg.errors.DiskFull):
                raise DiskFullError("the database's") from None
            lost = isinstance(error, DBAPIError) and error.connection_invalidated
            if lost or isinstance(original, psycopg.OperationalError):
                raise DatabaseAwayError(f"cannot reach the database: {cause}") from None
            raise StoreError(f"cannot use the database: {cause}") from None

    @contextmanager
    def opening(self, db: Connection) -> Iterator[None]:
        with db.begin():
            # After waiting for the lock, see what its holder made.
            db.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            yield

    def lock(self, db: Connection) -> None:
        """LOCK takes no snapshot, so the transaction sees all that committed while it waited.

        The timeout frees the lock if this replica freezes or its host dies while holding it.
        """
        db.exec_driver_sql(
            "SET LOCAL idle_in_transaction_session_timeout = '20s'; "
            "LOCK TABLE changes IN EXCLUSIVE MODE"
        )

    def scrub(self, db: Connection) -> bool:
        """The server's log is beyond a client's reach; docs/scaling.md says what follows."""
        return True
