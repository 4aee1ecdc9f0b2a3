"""All that a process holds in memory of the gallery, and how it follows the database's changes."""

from collections.abc import Collection
from concurrent.futures import Future
from typing import Any, Protocol

from sqlalchemy import Connection, func, select

from trispectra.errors import StoreError
from trispectra.gallery import facts, tables
from trispectra.gallery.cameras import Cameras
from trispectra.gallery.changes import Changes
from trispectra.gallery.keys import Keyring
from trispectra.gallery.names import NameCache
from trispectra.index.ranking import Ranking
from trispectra.index.search import Search
from trispectra_models.bundle import Bundle
from trispectra_models.modalities import MODALITY_SETS, ModalitySet
from trispectra_models.scorer import Scorer


class Searcher(Protocol):
    """FAISS in this process, or pgvector."""

    def follow(
        self, db: Connection, changes: Changes, scorer: Scorer, stale: Collection[ModalitySet]
    ) -> None:
        """`stale` names the sets whose vectors are all to be read afresh."""

    async def search(self, search: Search) -> Ranking: ...

    def applied(self) -> Future[Any]: ...

    def check_ready(self) -> None: ...

    def close(self) -> None: ...


class Follower:
    def __init__(self, bundle: Bundle, searcher: Searcher, keyring: Keyring) -> None:
        self.scorer, self.searcher, self.keyring = Scorer(bundle), searcher, keyring
        self.cameras, self.names = Cameras(), NameCache()
        self.sightings = self.identities = 0

    def follow(self, db: Connection, changes: Changes | None) -> None:
        """With None, read everything."""
        afresh, before = changes is None, self.scorer
        if changes is None:
            changes, self.names = Changes(access=True, scoring=True), NameCache()
            self.sightings, self.identities = (
                db.execute(select(func.count()).select_from(table)).scalar_one()
                for table in (tables.sightings, tables.identities)
            )
        self.sightings += len(changes.enrolled) - len(changes.erased)
        self.identities += changes.identities
        self.names.forget(changes.unnamed)
        if changes.access:
            self.keyring.load(db)
            self.cameras.load(db)
        stale = []
        if changes.scoring:
            if facts.read(db, "model") != before.bundle.fingerprint:
                raise StoreError("the gallery has moved to another model; restart this replica")
            now = self.scorer = Scorer(before.bundle, facts.adaptation(db))
            stale = [s for s in MODALITY_SETS if afresh or now.version(s) != before.version(s)]
        self.searcher.follow(db, changes, self.scorer, stale)
