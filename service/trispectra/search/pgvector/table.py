"""Searching one modality set's table: through its graph, or exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
from pgvector import HalfVector
from pgvector.psycopg import register_vector
from sqlalchemy import (
    Connection,
    Float,
    Integer,
    Label,
    Select,
    TableClause,
    bindparam,
    column,
    func,
    select,
    table,
    text,
)
from sqlalchemy.sql.util import ClauseAdapter

from trispectra.domain.limits import SIGHTINGS_SHOWN
from trispectra.search.candidates import Found, Search, Want, cut
from trispectra.search.headcount import EXACT_ROWS, Headcount
from trispectra.search.pgvector.vector_tables import table_name
from trispectra.storage import descriptors
from trispectra.storage.samples import count_up_to, in_set
from trispectra.storage.tables import sightings
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet

Rows = Select[*tuple[Any, ...]]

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
_FETCH = bindparam("fetch", type_=Integer, literal_execute=True)
"""In the statement's text, so that a plan which is kept knows how few rows are wanted."""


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
    _counted: dict[tuple[object, ...], int] = field(default_factory=dict)

    def search(self, probes: Floats, wants: Sequence[Want]) -> list[Found]:
        return [self._search(probe, want) for probe, want in zip(probes, wants, strict=True)]

    def count_identities(self, search: Search) -> int:
        everyone = self._everyone()
        if not search.narrowed:
            return everyone
        passing, own = self._passing(search), _owners(self.modalities).where(*_tests(search))
        if passing < EXACT_ROWS:
            return self._count(own)[1]
        if _COUNTED * EXACT_ROWS <= passing < everyone:
            share = min(1, EXACT_ROWS / self.headcount.rows)
            some = sightings.tablesample(func.system(100 * share), seed=text("0"))
            sampled, _ = self._count(ClauseAdapter(some).traverse(own))
            passing = max(passing, round(sampled / share))
        return min(everyone, passing)

    def _everyone(self) -> int:
        return self.headcount.at_most(lambda: self._count(_owners(self.modalities)))

    def _passing(self, search: Search) -> int:
        """How many rows pass, counted as far as is of use. A few left out by id are ignored."""
        most = max(EXACT_ROWS, min(self._everyone(), _COUNTED * EXACT_ROWS))
        if not replace(search, without=()).narrowed:
            return self.headcount.rows
        if (key := (search.filter, search.without, search.identity_ids)) not in self._counted:
            rows = _owners(self.modalities).where(*_tests(search))
            self._counted[key] = count_up_to(self.db, rows, most)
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
        tests, asked = _tests(want.search), {"probe": HalfVector(probe)}
        if not (tests and self._few_pass(want.search)):
            nearest = _nearest(self.modalities)
            nearest = nearest.where(*tests) if tests else nearest
            fetch = max(_BROAD, _ROWS_PER_IDENTITY * want.identities)
            if want.floor > -1:  # Another table has set it.
                above = _above(nearest) if tests else _nearest_above(self.modalities)
                values = asked | {"farthest": -want.floor}
                for breadth in (_GLANCE, _NARROW) if want.unlike else (_NARROW,):
                    rows = self.db.execute(above, values | {"fetch": breadth}).all()
                    found = _cut([row[2:] for row in rows], want)
                    if rows and _IN_HAND[breadth] * len(found.ids) < rows[0].walked:
                        return found
            while fetch <= _MOST_FETCHED:
                fetched = self.db.execute(nearest, asked | {"fetch": fetch}).all()
                found = _cut(fetched, want)
                if len(found.ids) < len(fetched):
                    return found
                if len(fetched) < fetch:  # The table has ended, or the graph's scan gave up.
                    break
                fetch *= 4
        exactly = _exactly(_scored(self.modalities).where(*tests), want)
        return _cut(self.db.execute(exactly, asked).all(), want)


def _tests(search: Search) -> list[Any]:
    tests = descriptors.within(search.filter)
    if search.without:
        tests.append(sightings.c.id.not_in(search.without))
    if search.identity_ids is not None:
        tests.append(sightings.c.identity_id.in_(search.identity_ids))
    return tests


@cache
def _owners(modalities: ModalitySet) -> Select[int]:
    return select(sightings.c.identity_id).where(in_set(modalities))


def _distances(modalities: ModalitySet) -> tuple[TableClause, Label[float]]:
    vectors = table(table_name(modalities), column("id"), column("vector"))
    distance = vectors.c.vector.op("<#>", return_type=Float)(bindparam("probe"))
    return vectors, distance.label("distance")


def _scored(modalities: ModalitySet) -> Rows:
    vectors, distance = _distances(modalities)
    return select(distance, *descriptors.ENTRY).where(vectors.c.id == sightings.c.id)


@cache
def _nearest(modalities: ModalitySet) -> Rows:
    return _scored(modalities).order_by("distance").limit(_FETCH)


@cache
def _nearest_above(modalities: ModalitySet) -> Rows:
    """With no filter, only the rows above the floor need their sightings looked up."""
    vectors, distance = _distances(modalities)
    above = _above(select(distance, vectors.c.id).order_by("distance").limit(_FETCH))
    rows = above.subquery()
    return select(*rows.c["walked", "least", "distance"], *descriptors.ENTRY).where(
        rows.c.id == sightings.c.id
    )


def _above(nearest: Rows) -> Rows:
    """How many rows a walk found, beside the nearest and each that is above the floor.

    So no rows at all means that the walk gave up. The floor applies after the walk, since in its
    WHERE it would only keep the walk going.
    """
    rows = nearest.subquery()
    walked, least = func.count().over(), func.min(rows.c.distance).over()
    counted = select(walked.label("walked"), least.label("least"), rows).subquery()
    farthest = func.greatest(bindparam("farthest", type_=Float), counted.c.least)
    return select(counted).where(counted.c.distance <= farthest)


def _exactly(rows: Rows, want: Want) -> Rows:
    """The best few rows of each identity, so that no one identity can fill the reply."""
    scored = rows.cte().prefix_with("MATERIALIZED")
    place = func.row_number().over(partition_by=scored.c.identity_id, order_by=scored.c.distance)
    placed = select(scored, place.label("place")).where(scored.c.distance <= -want.floor).subquery()
    best = select(*list(placed.c)[:-1]).where(placed.c.place <= SIGHTINGS_SHOWN)
    return best.order_by(placed.c.distance).limit(SIGHTINGS_SHOWN * want.identities)


def _cut(rows: Sequence[Any], want: Want) -> Found:
    distances, *numbers, cameras = list(zip(*sorted(map(tuple, rows)), strict=True)) or [()] * 5
    cosines = -np.array(distances, np.float32)
    ids, identities, times = (np.array(each, np.int64) for each in numbers)
    end, floor = cut(cosines, identities, want)
    return Found(cosines[:end], ids[:end], identities[:end], times[:end], cameras[:end], floor)
