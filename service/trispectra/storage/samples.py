"""Drawing some people's sightings, to learn from them what the gallery's site is like."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Select, bindparam, exists, func, select

from trispectra.storage import descriptors
from trispectra.storage.links import LABELLED
from trispectra.storage.tables import empty_sightings, sightings
from trispectra_models.adaptation import Sample
from trispectra_models.modalities import ModalitySet, set_name
from trispectra_models.scorer import Scorer

RECENT, MOST_PEOPLE = 16_384, 1024
_MOST_EACH, _MOST_ROWS = 32, 4096
_ID, _OWNER = sightings.c.id, sightings.c.identity_id

SHOWS_A_PERSON = ~exists().where(empty_sightings.c.sighting_id == _ID)


class Drawn(NamedTuple):
    ids: list[int]
    cameras: list[str | None]
    sample: Sample

    @property
    def full(self) -> bool:
        """Whether it is as large as a draw may be, so that more people would not enlarge it."""
        return len(self.ids) >= _MOST_ROWS or len(set(self.sample.identities)) >= MOST_PEOPLE

    def adapted(self, scorer: Scorer, modalities: ModalitySet) -> Sample:
        vectors, identities = self.sample
        return Sample(scorer.adapt(vectors, modalities, self.cameras), identities)


def in_set(modalities: ModalitySet) -> ColumnElement[bool]:
    return sightings.c.modalities == set_name(modalities)


def counting(rows: Select[*tuple[Any, ...]]) -> Select[int]:
    """Counts them, up to the parameter `most`."""
    return select(func.count()).select_from(rows.limit(bindparam("most")).subquery())


class Alike:
    """The sightings that have one value in a column.

    Its statements are built once, since that takes longer than to run them on a small gallery.
    """

    def __init__(self, column: ColumnElement[Any]) -> None:
        which = column == bindparam("value")
        owners = select(_OWNER).where(which)
        self._sightings, self._people = (
            counting(select(_ID).where(which)),
            counting(owners.distinct()),
        )
        self._recent = owners.where(SHOWS_A_PERSON).order_by(_ID.desc()).limit(RECENT)
        place = func.row_number().over(partition_by=_OWNER, order_by=_ID.desc()).label("place")
        theirs = _OWNER.in_(bindparam("people", expanding=True))
        placed = select(_ID, _OWNER, place).where(theirs, which, SHOWS_A_PERSON).subquery()
        self._newest = select(placed).where(placed.c.place <= _MOST_EACH).order_by(placed.c.id)

    def count_sightings(self, db: Connection, value: str, most: int) -> int:
        return db.execute(self._sightings, {"value": value, "most": most}).scalar_one()

    def count_people(self, db: Connection, value: str, most: int) -> int:
        return db.execute(self._people, {"value": value, "most": most}).scalar_one()

    def draw_people(self, db: Connection, value: str) -> dict[ModalitySet, Drawn]:
        """Some of the identities seen lately, each with its newest of these sightings."""
        if not (people := _shuffled(list(db.scalars(self._recent, {"value": value}).all()))):
            return {}
        rows = db.execute(self._newest, {"value": value, "people": people}).all()
        chosen = choose_rows(np.array([owner for _, owner, _ in rows], np.int64))
        return read(db, [rows[each][0] for each in chosen])


OF_SET, OF_CAMERA = Alike(sightings.c.modalities), Alike(sightings.c.camera)


def choose_rows(owners: NDArray[np.int64]) -> list[int]:
    """The last rows of each of some identities, as many as a fit can afford."""
    rows: dict[int, list[int]] = {person: [] for person in _shuffled(owners.tolist())}
    for row, person in enumerate(owners.tolist()):
        rows.get(person, []).append(row)
    return sorted([row for own in rows.values() for row in own[-_MOST_EACH:]][:_MOST_ROWS])


def _shuffled(owners: list[int]) -> list[int]:
    people: list[int] = np.random.default_rng(0).permutation(sorted(set(owners))).tolist()
    return people[:MOST_PEOPLE]


def newest(db: Connection, modalities: ModalitySet, most: int) -> Drawn | None:
    """Of the sightings that a person has labelled."""
    ids = select(_ID).where(in_set(modalities), SHOWS_A_PERSON, LABELLED)
    return read(db, list(db.scalars(ids.order_by(_ID.desc()).limit(most)))).get(modalities)


def read(db: Connection, ids: list[int]) -> dict[ModalitySet, Drawn]:
    """In the order of the ids."""
    rows = descriptors.BY_IDS.rows(db, ids=ids)
    drawn = {}
    for modalities, entries, vectors in descriptors.by_set(rows):
        own, owners, _, cameras = map(list, zip(*entries, strict=True))
        drawn[modalities] = Drawn(own, cameras, Sample(vectors, np.array(owners)))
    return drawn
