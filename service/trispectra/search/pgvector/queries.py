"""The statements that search pgvector's tables.

A table's parameters are named after it, so that one statement may walk several.
"""

from functools import cache
from typing import Any

from pgvector import HalfVector
from sqlalchemy import (
    CompoundSelect,
    Float,
    Integer,
    Label,
    Select,
    TableClause,
    bindparam,
    column,
    func,
    literal_column,
    select,
    table,
    union_all,
)

from trispectra.domain.limits import SIGHTINGS_SHOWN
from trispectra.search.candidates import Search, Want
from trispectra.search.pgvector.vector_tables import table_name
from trispectra.storage import descriptors
from trispectra.storage.samples import in_set
from trispectra.storage.tables import sightings
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet

Rows = Select[*tuple[Any, ...]]


def parameters(modalities: ModalitySet, probe: Floats, want: Want, fetch: int) -> dict[str, Any]:
    given = {"probe": HalfVector(probe), "farthest": -want.floor, "fetch": fetch}
    return {_named(name, modalities): value for name, value in given.items()}


def tests(search: Search) -> list[Any]:
    made = descriptors.within(search.filter)
    if search.without:
        made.append(sightings.c.id.not_in(search.without))
    if search.identity_ids is not None:
        made.append(sightings.c.identity_id.in_(search.identity_ids))
    return made


@cache
def owners(modalities: ModalitySet) -> Select[int]:
    return select(sightings.c.identity_id).where(in_set(modalities))


@cache
def nearest(modalities: ModalitySet) -> Rows:
    return _walk(modalities, _scored(modalities))


@cache
def nearest_above(modalities: ModalitySet) -> Rows:
    """With no filter, only the rows above the floor need their sightings looked up."""
    vectors, distance = _distances(modalities)
    rows = above(modalities, _walk(modalities, select(distance, vectors.c.id))).subquery()
    return select(*rows.c["walked", "least", "distance"], *descriptors.ENTRY).where(
        rows.c.id == sightings.c.id
    )


@cache
def nearest_above_in_each(sets: tuple[ModalitySet, ...]) -> CompoundSelect[*tuple[Any, ...]]:
    """Each row ends with its set's place among `sets`."""
    return union_all(
        *(nearest_above(each).add_columns(literal_column(str(n))) for n, each in enumerate(sets))
    )


def above(modalities: ModalitySet, walk: Rows) -> Rows:
    """How many rows a walk found, beside the nearest and each that is above the floor.

    So no rows at all means that the walk gave up. The floor applies after the walk, since in its
    WHERE it would only keep the walk going.
    """
    rows = walk.subquery()
    walked, least = func.count().over(), func.min(rows.c.distance).over()
    counted = select(walked.label("walked"), least.label("least"), rows).subquery()
    farthest = bindparam(_named("farthest", modalities), type_=Float)
    return select(counted).where(counted.c.distance <= func.greatest(farthest, counted.c.least))


def exactly(modalities: ModalitySet, want: Want) -> Rows:
    """The best few rows of each identity, so that no one identity can fill the reply."""
    scored = _scored(modalities).where(*tests(want.search)).cte().prefix_with("MATERIALIZED")
    place = func.row_number().over(partition_by=scored.c.identity_id, order_by=scored.c.distance)
    placed = select(scored, place.label("place")).where(scored.c.distance <= -want.floor).subquery()
    best = select(*list(placed.c)[:-1]).where(placed.c.place <= SIGHTINGS_SHOWN)
    return best.order_by(placed.c.distance).limit(SIGHTINGS_SHOWN * want.identities)


def _walk(modalities: ModalitySet, rows: Rows) -> Rows:
    """The limit is in the text, so that a plan which is kept knows how few rows are wanted."""
    fetch = bindparam(_named("fetch", modalities), type_=Integer, literal_execute=True)
    return rows.order_by("distance").limit(fetch)


def _scored(modalities: ModalitySet) -> Rows:
    vectors, distance = _distances(modalities)
    return select(distance, *descriptors.ENTRY).where(vectors.c.id == sightings.c.id)


def _distances(modalities: ModalitySet) -> tuple[TableClause, Label[float]]:
    vectors = table(table_name(modalities), column("id"), column("vector"))
    distance = vectors.c.vector.op("<#>", return_type=Float)(bindparam(_named("probe", modalities)))
    return vectors, distance.label("distance")


def _named(parameter: str, modalities: ModalitySet) -> str:
    return "_".join((parameter, *modalities))
