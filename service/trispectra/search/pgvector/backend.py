"""Searching in pgvector, so that a replica holds no vectors."""

from collections.abc import Collection
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from threading import local
from typing import Any

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from trispectra.process.batcher import Batcher
from trispectra.process.metrics import Metrics
from trispectra.process.patience import WORK_SECONDS, within
from trispectra.search.candidates import Search
from trispectra.search.headcount import Headcount
from trispectra.search.pgvector.table import Table, prepare, walk_together
from trispectra.search.pgvector.vector_tables import table_name
from trispectra.search.ranking import Ranking, rank
from trispectra.storage.changes import Changes
from trispectra.storage.databases import Database
from trispectra_models.modalities import MODALITY_SETS, ModalitySet, parse_set, set_name
from trispectra_models.scorer import Scorer

_CONNECTIONS = 4


class PgvectorBackend:
    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._database, self._thread, self._stack = database, local(), ExitStack()
        self._sets: frozenset[ModalitySet] = frozenset()
        self._headcounts = {each: Headcount() for each in MODALITY_SETS}
        self._jobs = Batcher("search", self._serve, metrics, most=1, workers=_CONNECTIONS)

    def follow(
        self, db: Connection, changes: Changes, scorer: Scorer, stale: Collection[ModalitySet]
    ) -> None:
        self._scorer = scorer
        elsewhere = len(changes.erased) + sum(len(ids) for ids, _ in changes.moved)
        for each, headcount in self._headcounts.items():
            headcount.note(elsewhere + changes.enrolled.count(set_name(each)))
        self._headcounts |= {each: Headcount() for each in stale}
        self._sets |= set(map(parse_set, changes.enrolled))
        self._sets |= {
            each
            for each in MODALITY_SETS
            if each in stale and db.scalar(text(f"SELECT true FROM {table_name(each)} LIMIT 1"))
        }

    async def search(self, search: Search) -> Ranking:
        return await within(WORK_SECONDS, self._jobs.run(search))

    def applied(self) -> Future[Any]:
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def check_ready(self) -> None:
        """The tables change with the rows that they index, so they cannot fall behind."""

    def close(self) -> None:
        self._jobs.close()
        self._stack.close()

    def _serve(self, searches: list[Search]) -> list[Ranking]:
        with self._database.explaining():
            try:
                return self._rank(searches)
            except DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                return self._rank(searches)  # It may have lain idle since the server went away.

    def _rank(self, searches: list[Search]) -> list[Ranking]:
        if not hasattr(self._thread, "db"):
            connection = self._stack.enter_context(self._database.engine.connect())
            self._thread.db = connection.execution_options(isolation_level="READ COMMITTED")
        db: Connection = self._thread.db
        with db.begin():
            prepare(db, narrowed=any(each.narrowed for each in searches))
            tables = {each: Table(db, each, self._headcounts[each]) for each in self._sets}
            return rank(self._scorer, tables, searches, partial(walk_together, db, tables))
