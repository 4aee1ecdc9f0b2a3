"""Searching one modality set's table: through its graph, or exactly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pgvector.psycopg import register_vector
from sqlalchemy import Connection, Select, func, select, text
from sqlalchemy.sql.util import ClauseAdapter

from trispectra.search.candidates import Asked, Found, Search, Want, cut
from trispectra.search.headcount import EXACT_ROWS, Headcount
from trispectra.search.pgvector import queries
from trispectra.search.pgvector.queries import Rows
from trispectra.storage.samples import counting
from trispectra.storage.tables import sightings
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet

_STRIDE = 50
"""A walk through a graph goes on by so many rows at a time, so its LIMIT sets its cost."""
_GLANCE, _NARROW, _BROAD = _STRIDE, 2 * _STRIDE, 3 * _STRIDE
# For each transaction, since a pooler gives the next one to another session.
_TUNING = f"""SET LOCAL hnsw.ef_search = {_STRIDE}; SET LOCAL hnsw.iterative_scan = relaxed_order;
SET LOCAL hnsw.max_scan_tuples = 100000; SET LOCAL hnsw.scan_mem_multiplier = 8;
SET LOCAL jit = off"""
_PLAN_AFRESH = "; SET LOCAL plan_cache_mode = force_custom_plan"
_ROWS_PER_IDENTITY, _MOST_FETCHED = 12, 4000
_IN_HAND = {_GLANCE: 12, _NARROW: 2}
"""A short walk is trusted if it holds more rows than this for each that passes the floor."""
_COUNTED = 4
"""Past this many times `EXACT_ROWS`, the rows that pass a filter are estimated from a sample."""
_WALK_ROWS = 512
"""An unfiltered walk costs about as much as scoring so many rows directly."""


def prepare(db: Connection, *, narrowed: bool = True) -> None:
    """Call this first in each transaction that searches. A filter's plan depends on its values."""
    db.exec_driver_sql(_TUNING + _PLAN_AFRESH * narrowed)
    driver: Any = db.connection.driver_connection
    if not driver.adapters.types.get("halfvec"):  # As text, probes are slow to write and to parse.
        register_vector(driver)


@dataclass
class Table:
    """Lasts for one transaction."""

    db: Connection
    modalities: ModalitySet
    headcount: Headcount
    first_walk: Sequence[Any] = ()
    """The next search's rows, if `walk_together` has fetched them."""
    _counted: dict[tuple[object, ...], int] = field(default_factory=dict)

    def search(self, probes: Floats, wants: Sequence[Want]) -> list[Found]:
        return [self._search(probe, want) for probe, want in zip(probes, wants, strict=True)]

    def count_identities(self, search: Search) -> int:
        everyone = self._everyone()
        if not search.narrowed:
            return everyone
        passing, own = (
            self._passing(search),
            queries.owners(self.modalities).where(*queries.tests(search)),
        )
        if passing < EXACT_ROWS:
            return self._count(own)[1]
        if _COUNTED * EXACT_ROWS <= passing < everyone:
            share = min(1, EXACT_ROWS / self.headcount.rows)
            some = sightings.tablesample(func.system(100 * share), seed=text("0"))
            sampled, _ = self._count(ClauseAdapter(some).traverse(own))
            passing = max(passing, round(sampled / share))
        return min(everyone, passing)

    def _everyone(self) -> int:
        return self.headcount.at_most(lambda: self._count(queries.owners(self.modalities)))

    def _passing(self, search: Search) -> int:
        """How many rows pass, counted as far as is of use. A few left out by id are ignored."""
        most = max(EXACT_ROWS, min(self._everyone(), _COUNTED * EXACT_ROWS))
        if not replace(search, without=()).narrowed:
            return self.headcount.rows
        if (key := (search.filter, search.without, search.identity_ids)) not in self._counted:
            rows = queries.owners(self.modalities).where(*queries.tests(search))
            self._counted[key] = self.db.execute(counting(rows), {"most": most}).scalar_one()
        return self._counted[key]

    def _few_pass(self, search: Search) -> bool:
        """A walk is longer by as much as its filter is narrow."""
        passing = self._passing(search)
        return passing < EXACT_ROWS and passing**2 <= _WALK_ROWS * self.headcount.rows

    def _count(self, owners: Select[int]) -> tuple[int, int]:
        """Rows, and distinct identities."""
        counts = select(func.count(), func.count(owners.subquery().c.identity_id.distinct()))
        rows, identities = self.db.execute(counts).one()
        return rows, identities

    def _search(self, probe: Floats, want: Want) -> Found:
        own, tests = self.modalities, queries.tests(want.search)

        def run(rows: Rows, fetch: int = 0) -> Sequence[Any]:
            return self.db.execute(rows, queries.parameters(own, probe, want, fetch)).all()

        if not (tests and self._few_pass(want.search)):
            nearest = queries.nearest(own).where(*tests) if tests else queries.nearest(own)
            if want.floor > -1:  # Another table has set it.
                above = queries.above(own, nearest) if tests else queries.nearest_above(own)
                for breadth in _short_walks(want):
                    rows, self.first_walk = self.first_walk or run(above, breadth), ()
                    found = _cut([row[2:] for row in rows], want)
                    if rows and _IN_HAND[breadth] * len(found.ids) < rows[0][0]:
                        return found
            fetch = max(_BROAD, _ROWS_PER_IDENTITY * want.identities)
            while fetch <= _MOST_FETCHED:
                found = _cut(fetched := run(nearest, fetch), want)
                if len(found.ids) < len(fetched):
                    return found
                if len(fetched) < fetch:  # The table has ended, or the graph's scan gave up.
                    break
                fetch *= 4
        return _cut(run(queries.exactly(own, want)), want)


def walk_together(
    db: Connection, tables: Mapping[ModalitySet, Table], asked: Mapping[ModalitySet, Asked]
) -> None:
    """Make several tables' first walks in one statement, since a statement costs half a walk."""
    if sets := tuple(each for each, (_, want) in asked.items() if _is_plain(want)):
        values: dict[str, Any] = {}
        for each in sets:
            probe, want = asked[each]
            values |= queries.parameters(each, probe, want, _short_walks(want)[0])
        rows = db.execute(queries.nearest_above_in_each(sets), values).all()
        for place, each in enumerate(sets):
            tables[each].first_walk = [row[:-1] for row in rows if row[-1] == place]


def _is_plain(want: Want) -> bool:
    return want.floor > -1 and not want.search.narrowed


def _short_walks(want: Want) -> tuple[int, ...]:
    return (_GLANCE, _NARROW) if want.unlike else (_NARROW,)


def _cut(rows: Sequence[Any], want: Want) -> Found:
    distances, *numbers, cameras = list(zip(*sorted(map(tuple, rows)), strict=True)) or [()] * 5
    cosines = -np.array(distances, np.float32)
    ids, identities, times = (np.array(each, np.int64) for each in numbers)
    end, floor = cut(cosines, identities, want)
    return Found(cosines[:end], ids[:end], identities[:end], times[:end], cameras[:end], floor)
