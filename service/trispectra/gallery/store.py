"""The gallery's two threads: one owns the database, and one owns the index that follows it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import insert, select

from trispectra.batcher import Batcher
from trispectra.errors import StoreError
from trispectra.gallery import database, tables
from trispectra.gallery.index import Change, Index, Search
from trispectra.gallery.loading import load_index
from trispectra.gallery.ranking import Ranking
from trispectra.gallery.transaction import Caller, Transaction
from trispectra.metrics import Metrics
from trispectra_models.bundle import Bundle
from trispectra_models.errors import BundleError

logger = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Job = tuple[Caller, Callable[[Transaction], Any]]
IndexJob = Search | list[Change]

_GROUP = 64
_BACKUP_POLL_SECONDS = 0.2


class Store:
    """Runs operations in group commits. One is answered only once it is durable and searchable."""

    def __init__(self, path: Path, index: Index, metrics: Metrics) -> None:
        self._path, self._index = path, index
        self._index_is_sound = True
        with ExitStack() as stack, database.explaining(path):
            self._db = stack.enter_context(database.connect(path))
            with self._db.begin():
                database.check(self._db)
                database.migrate(self._db)
                self._bind_model(index.bundle)
            database.empty_log(self._db)
            # FAISS's GPU indexes are not thread-safe, even for reads.
            self._searches = Batcher("search", self._serve_index, metrics, most=_GROUP)
            stack.callback(self._searches.close)
            with self._db.begin():
                load_index(self._db, lambda change: self._searches.submit([change]).result())
            self._commits = Batcher("store", self._commit, metrics, most=_GROUP)
            stack.callback(self._commits.close)
            self.close = stack.pop_all().close
        metrics.gallery_size.labels("sightings").set_function(lambda: index.sightings)
        metrics.gallery_size.labels("identities").set_function(lambda: len(index.names))

    async def run(
        self,
        caller: Caller,
        operation: Callable[Concatenate[Transaction, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        result: Result = await self._commits.run(
            (caller, lambda tx: operation(tx, *args, **kwargs))
        )
        return result

    async def erase(
        self,
        caller: Caller,
        operation: Callable[Concatenate[Transaction, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Like `run`, and then wait until no file holds what the operation removed."""
        try:
            return await self.run(caller, operation, *args, **kwargs)
        finally:
            # Also when nothing was found: this may be the retry of an erasure that got no further.
            while not await self._scrub():
                await asyncio.sleep(_BACKUP_POLL_SECONDS)

    async def search(self, search: Search) -> Ranking:
        ranking = await self._searches.run(search)
        assert ranking is not None
        return ranking

    def check_ready(self) -> None:
        if not self._index_is_sound:
            raise StoreError("the index has fallen behind the database; restart to rebuild it")

    def _bind_model(self, bundle: Bundle) -> None:
        facts = tables.facts
        made_by = self._db.scalar(select(facts.c.value).where(facts.c.name == "model"))
        if made_by is None:
            self._db.execute(insert(facts), {"name": "model", "value": bundle.fingerprint})
        elif made_by != bundle.fingerprint:
            raise BundleError(
                f"{self._path} was made with the model {made_by[:12]}, not with {bundle.label}; "
                "put that bundle back in the data folder, or name it with --model"
            )

    async def _scrub(self) -> bool:
        emptied: list[bool] = []

        def empty_log() -> None:
            with database.explaining(self._path):
                emptied.append(database.empty_log(self._db))

        await self.run(Caller(), lambda tx: tx.on_commit.append(empty_log))
        return all(emptied)

    def _commit(self, jobs: list[Job]) -> list[Any]:
        transactions = [Transaction(self._db, caller) for caller, _ in jobs]
        with database.explaining(self._path), self._db.begin():
            results = [work(tx) for tx, (_, work) in zip(transactions, jobs, strict=True)]
            if entries := [entry for tx in transactions for entry in tx.entries]:
                self._db.execute(insert(tables.audit), entries)
        # Nothing below may raise, or the batcher would run the committed jobs again.
        if changes := [change for tx in transactions for change in tx.index_changes]:
            self._searches.submit(changes)  # Searches queue behind it, so they will see it.
        for number, tx in enumerate(transactions):
            try:
                for effect in tx.on_commit:
                    effect()
            except Exception as error:
                results[number] = error
        return results

    def _serve_index(self, jobs: list[IndexJob]) -> list[Ranking | None]:
        # Every change here is committed already, so the searches may see them all.
        searches = [job for job in jobs if isinstance(job, Search)]
        for job in jobs:
            if isinstance(job, list):
                self._change(job)
                job.clear()  # So that a retry of the batch does not apply it twice.
        self.check_ready()
        rankings = iter(self._index.search(searches))
        return [next(rankings) if isinstance(job, Search) else None for job in jobs]

    def _change(self, changes: list[Change]) -> None:
        try:
            for change in changes:
                change(self._index)
        except Exception:
            logger.exception("The index could not follow the database, so searches are refused.")
            self._index_is_sound = False
