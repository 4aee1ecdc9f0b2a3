"""Searching in pgvector, so that a replica holds no vectors."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from threading import local
from typing import Any, NamedTuple

import numpy as np
from pgvector import HalfVector
from sqlalchemy import Connection, Float, Select, column, func, select, table, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.util import ClauseAdapter

from trispectra.domain.limits import SIGHTINGS_SHOWN
from trispectra.process.batcher import Batcher
from trispectra.process.metrics import Metrics
from trispectra.process.patience import WORK_SECONDS, within
from trispectra.search.candidates import Found, Search, Want, cut
from trispectra.search.headcount import EXACT_ROWS, Headcount
from trispectra.search.pgvector.vector_tables import table_name
from trispectra.search.ranking import Ranking, rank
from trispectra.storage import descriptors
from trispectra.storage.changes import Changes
from trispectra.storage.databases import Database
from trispectra.storage.samples import count_up_to, in_set
from trispectra.storage.tables import sightings
from trispectra_models.layout import Floats
from trispectra_models.modalities import MODALITY_SETS, ModalitySet, parse_set, set_name
from trispectra_models.scorer import Scorer

_CONNECTIONS = 4
_ROWS_PER_IDENTITY, _MOST_FETCHED = 12, 4000
_SCORED_DIRECTLY = 5000
"""A filter that passes fewer rows than this is quicker without the graph."""
# For each transaction, since a pooler gives the next one to another session.
_TUNING = """SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL hnsw.ef_search = 150;
SET LOCAL hnsw.max_scan_tuples = 100000; SET LOCAL hnsw.scan_mem_multiplier = 8;
SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off"""


class _Table(NamedTuple):
    db: Connection
    modalities: ModalitySet
    headcount: Headcount

    def search(self, probes: Floats, wants: Sequence[Want]) -> list[Found]:
        return [self._search(probe, want) for probe, want in zip(probes, wants, strict=True)]

    def count_identities(self, search: Search) -> int:
        own = select(sightings.c.identity_id).where(in_set(self.modalities))
        if not (tests := self._tests(search)):
            return self.headcount.at_most(lambda: self._count(own))
        rows, identities = self._count(own.where(*tests).limit(EXACT_ROWS))
        if rows < EXACT_ROWS:
            return identities
        everyone = self.headcount.at_most(lambda: self._count(own))
        share = min(1, EXACT_ROWS / max(self.headcount.rows, 1))
        some = sightings.tablesample(func.system(100 * share), seed=text("0"))
        sampled, _ = self._count(ClauseAdapter(some).traverse(own.where(*tests)))
        return min(everyone, max(identities, round(sampled / share)))

    def _count(self, owners: Select[int]) -> tuple[int, int]:
        """Rows, and distinct identities."""
        counts = select(func.count(), func.count(owners.subquery().c.identity_id.distinct()))
        rows, identities = self.db.execute(counts).one()
        return rows, identities

    def _search(self, probe: Floats, want: Want) -> Found:
        vectors = table(table_name(self.modalities), column("id"), column("vector"))
        asked = text("CAST(:probe AS halfvec)").bindparams(probe=HalfVector(probe).to_text())
        distance = vectors.c.vector.op("<#>", return_type=Float)(asked).label("distance")
        tests = self._tests(want.search)
        rows = select(distance, *descriptors.ENTRY).where(vectors.c.id == sightings.c.id, *tests)
        fetch = _ROWS_PER_IDENTITY * want.identities
        if not (tests and self._few_pass(tests)):
            while fetch <= _MOST_FETCHED:
                fetched = self.db.execute(rows.order_by(distance).limit(fetch)).all()
                found = _cut(fetched, want)
                if len(found.ids) < len(fetched):
                    return found
                if len(fetched) < fetch:  # The table has ended, or the graph's scan gave up.
                    break
                fetch *= 4
        return _cut(self.db.execute(_exactly(rows, want)).all(), want)

    def _tests(self, search: Search) -> list[Any]:
        tests = descriptors.within(search.filter)
        if search.without is not None:
            tests.append(sightings.c.id != search.without)
        if search.identity_id is not None:
            tests.append(sightings.c.identity_id == search.identity_id)
        return tests

    def _few_pass(self, tests: list[Any]) -> bool:
        passing = select(sightings.c.id).where(in_set(self.modalities), *tests)
        return count_up_to(self.db, passing, _SCORED_DIRECTLY) < _SCORED_DIRECTLY


def _exactly(rows: Select[*tuple[Any, ...]], want: Want) -> Select[*tuple[Any, ...]]:
    """The best few rows of each identity, so that no one identity can fill the reply."""
    scored = rows.cte().prefix_with("MATERIALIZED")
    place = func.row_number().over(partition_by=scored.c.identity_id, order_by=scored.c.distance)
    placed = select(scored, place.label("place")).subquery()
    best = select(*list(placed.c)[:-1]).where(placed.c.place <= SIGHTINGS_SHOWN)
    return best.order_by(placed.c.distance).limit(SIGHTINGS_SHOWN * want.identities)


def _cut(rows: Sequence[Any], want: Want) -> Found:
    distances, *numbers, cameras = list(zip(*sorted(map(tuple, rows)), strict=True)) or [()] * 5
    cosines = -np.array(distances, np.float32)
    ids, identities, times = (np.array(each, np.int64) for each in numbers)
    end, floor = cut(cosines, identities, want)
    return Found(cosines[:end], ids[:end], identities[:end], times[:end], cameras[:end], floor)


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
            db.exec_driver_sql(_TUNING)
            tables = {each: _Table(db, each, self._headcounts[each]) for each in self._sets}
            return rank(self._scorer, tables, searches)
