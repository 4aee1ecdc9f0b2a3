"""An open gallery: its one connection, its model, and what every commit must do."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection

from trispectra.access import audit
from trispectra.access.callers import Caller
from trispectra.process.settings import Settings
from trispectra.search.pgvector import vector_tables
from trispectra.search.site import load_adaptation
from trispectra.storage import bundles, changes
from trispectra.storage.databases import Database
from trispectra.storage.databases.sqlite import Sqlite
from trispectra.storage.folder import DataFolder
from trispectra.storage.migrations import migrate
from trispectra.storage.transaction import Transaction
from trispectra_models.bundle import Bundle
from trispectra_models.scorer import Scorer


@dataclass(frozen=True)
class GalleryConnection:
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
                from trispectra.storage.databases.postgres import Postgres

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
            before, tx = self.scorer(), Transaction(db)
            yield tx
            audit.record(db, [(Caller(), event) for event in tx.events])
            self.publish(tx.changes, before)

    def scorer(self) -> Scorer:
        return Scorer(self.bundle, load_adaptation(self.db))

    def publish(self, made: changes.Changes, before: Scorer) -> None:
        """End a transaction: tell pgvector's tables and the other replicas what it changed."""
        if self.database.shared and made:
            vector_tables.keep_up(self.db, made, before)
            changes.publish(self.db, made)
