"""An open gallery: its one connection, its model, and what every commit must do."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection

from trispectra.access import audit
from trispectra.access.callers import Caller
from trispectra.domain.errors import ConflictError
from trispectra.process.settings import Settings
from trispectra.search.pgvector import vector_tables
from trispectra.search.site import load_scorer
from trispectra.storage import bundles, changes, properties
from trispectra.storage.databases import Database, open_database
from trispectra.storage.migrations import migrate
from trispectra.storage.transaction import Transaction
from trispectra_models.bundle import Bundle
from trispectra_models.scorer import Scorer


@dataclass
class GalleryConnection:
    database: Database
    db: Connection
    bundle: Bundle
    _last_scorer: Scorer | None = None

    @classmethod
    @contextmanager
    def open(
        cls, settings: Settings, *, create: bool = False, beside: bool = False
    ) -> Iterator[Self]:
        """With `beside`, a service may be running. Enrol, move and erase nothing then."""
        with ExitStack() as stack:
            database = stack.enter_context(open_database(settings, create=create, beside=beside))
            with database.explaining():
                db = stack.enter_context(database.engine.connect())
                with database.opening(db):
                    migrate(db)
                    bundle = stack.enter_context(bundles.bind(db, database, settings.model))
            yield cls(database, db, database.keep_bundle(bundle))

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.database.explaining(), self.db.begin():
            yield self.db

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """A transaction of a command's own."""
        with self.database.taking_turn(), self.reading() as db:
            self.database.lock(db)
            if properties.read(db, "model") != self.bundle.fingerprint:
                raise ConflictError("the gallery has moved to another model meanwhile")
            before, tx = self.scorer(), Transaction(db)
            yield tx
            audit.record(db, [(Caller(), event) for event in tx.events])
            self.publish(tx.changes, before)

    def scorer(self) -> Scorer:
        self._last_scorer = load_scorer(self.db, self._last_scorer or Scorer(self.bundle))
        return self._last_scorer

    def publish(self, made: changes.Changes, before: Scorer) -> None:
        """End a transaction: tell pgvector's tables and the other replicas what it changed."""
        if made:
            if (made.enrolled or made.scoring) and self.database.has_vector_tables(self.db):
                vector_tables.keep_up(self.db, made, before)
            self.database.change_log.publish(self.db, made)
