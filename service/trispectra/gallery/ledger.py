"""An open gallery: its one connection, its model, and what every commit must do."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, insert

from trispectra.errors import StoreError
from trispectra.gallery import bundles, changes, facts, tables, vector_tables
from trispectra.gallery.databases import Database
from trispectra.gallery.databases.sqlite import Sqlite
from trispectra.gallery.folder import DataFolder
from trispectra.gallery.transaction import Caller, Transaction
from trispectra.settings import Settings
from trispectra_models.bundle import Bundle
from trispectra_models.scorer import Scorer

_AUDIT = insert(tables.audit)


@dataclass(frozen=True)
class Ledger:
    database: Database
    db: Connection
    folder: DataFolder
    bundle: Bundle

    @classmethod
    @contextmanager
    def open(cls, settings: Settings, *, create: bool = False) -> Iterator[Self]:
        folder = DataFolder(settings.data)
        with ExitStack() as stack:
            database: Database
            if settings.database_url:
                from trispectra.gallery.databases.postgres import Postgres

                database = Postgres(settings.database_url.get_secret_value())
            else:
                if not create:
                    folder.require_gallery()
                stack.enter_context(folder.locked())
                database = Sqlite(folder.open_database())
            with database.explaining():
                db = stack.enter_context(database.engine.connect())
                with database.opening(db):
                    migrate(db)
                    bundle = stack.enter_context(bundles.bind(db, database, folder, settings.model))
            if not database.shared:
                bundle = folder.keep(bundle)
            yield cls(database, db, folder, bundle)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.database.explaining(), self.db.begin():
            yield self.db

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """A transaction of a command's own."""
        with self.reading() as db:
            self.database.lock(db)
            before, tx = self.scorer(), Transaction(db, Caller(), changes.Changes())
            yield tx
            self.record([tx], before)

    def scorer(self) -> Scorer:
        return Scorer(self.bundle, facts.adaptation(self.db))

    def record(self, transactions: Sequence[Transaction], before: Scorer) -> None:
        """End a transaction: write its audit entries, and tell the other replicas of it."""
        if entries := [entry for tx in transactions for entry in tx.entries]:
            self.db.execute(_AUDIT, entries)
        if self.database.shared and (made := transactions[0].changes):
            vector_tables.keep_up(self.db, made, before)
            changes.publish(self.db, made)


def migrate(db: Connection) -> None:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "trispectra.gallery:migrations")
    try:
        command.upgrade(config, "head")
    except CommandError:
        raise StoreError("a later Trispectra wrote this gallery; upgrade to open it") from None
