"""Reading, listing, moving and erasing sightings."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, select, true, update

from trispectra.domain.errors import NotFoundError
from trispectra.domain.filters import Filter
from trispectra.domain.paging import Paging
from trispectra.domain.records import Action, Sighting, SightingPage
from trispectra.domain.references import Who
from trispectra.gallery import cameras, names, receipts
from trispectra.gallery.stored import ROWS, as_sighting, require
from trispectra.storage import descriptors, links
from trispectra.storage.paging import read_page
from trispectra.storage.seals import Seal, destroy_seals
from trispectra.storage.tables import crops, sightings
from trispectra.storage.transaction import Transaction
from trispectra_models.crops import Sensor
from trispectra_models.modalities import Modality, parse_set


class Move(NamedTuple):
    """Sightings that go to one identity."""

    ids: list[int]
    sources: list[int]
    target: int
    link_id: int | None


def get(tx: Transaction, sighting_id: int) -> Sighting:
    row = require(tx, sighting_id)
    tx.audit("view", [row.identity_id], [sighting_id])
    return as_sighting(row)


def first_crop(
    tx: Transaction, sighting_id: int, modality: Modality | None
) -> tuple[bytes, Modality, Sensor]:
    """The first frame of `modality`, or of the first modality that the sighting has."""
    row = require(tx, sighting_id)
    tx.audit("view", [row.identity_id], [sighting_id])
    wanted = modality or parse_set(row.modalities)[0]
    query = select(crops).filter_by(sighting_id=sighting_id, modality=wanted, frame=0)
    if (crop := tx.db.execute(query).first()) is None:
        raise NotFoundError(f"modality: no {wanted} crop is kept for sighting {sighting_id}")
    return Seal(row.secret).decrypt(crop.file), wanted, Sensor(crop.polarity, crop.palette)


def page(tx: Transaction, identity: Who | None, within: Filter, paging: Paging) -> SightingPage:
    """All sightings in the order of their enrolment, or an identity's in the order of capture."""
    within, warnings = cameras.resolve(tx, within)
    query, order = ROWS, [sightings.c.id]
    if identity is not None:
        query = query.where(sightings.c.identity_id == names.require(tx, identity))
        order = [sightings.c.captured_at, *order]
    rows, cursor = read_page(tx.db, query.where(*descriptors.within(within)), order, paging)
    action: Action = "list" if identity is None else "view"
    tx.audit(action, [row.identity_id for row in rows], [row.id for row in rows])
    return SightingPage(items=[as_sighting(row) for row in rows], next=cursor, warnings=warnings)


def move(tx: Transaction, sighting_id: int, identity: Who, *, only_new: bool = False) -> Sighting:
    """No undoing of an earlier link takes it away again."""
    require(tx, sighting_id)
    links.withdraw(tx.db, sightings.c.id == sighting_id, links.IN_FORCE | links.PROPOSED)
    target = names.find_or_create(tx, identity, only_new=only_new)
    reassign(tx, sightings.c.id == sighting_id, target, "move")
    return as_sighting(require(tx, sighting_id))


def reassign(
    tx: Transaction,
    which: ColumnElement[bool],
    target: int,
    action: Action,
    link_id: int | None = None,
) -> None:
    made = Move(*_owners(tx, which), target, link_id)
    tx.db.execute(update(sightings).where(which).values(identity_id=target))
    note_moves(tx, [made], action)


def note_moves(tx: Transaction, moves: Sequence[Move], action: Action) -> None:
    """All that follows once the sightings' rows have their new identities."""
    names.drop_if_empty(tx, (source for each in moves for source in each.sources))
    for ids, sources, target, link_id in moves:
        tx.changes.moved.append((ids, target))
        tx.audit(action, [*sources, target], ids, subject=link_id)


def erase(tx: Transaction, sighting_id: int) -> None:
    require(tx, sighting_id)
    erase_where(tx, sightings.c.id == sighting_id, "erase")


def erase_where(tx: Transaction, which: ColumnElement[bool], action: Action) -> None:
    ids, owners = _owners(tx, which)
    receipts.reduce_to_marks(tx, select(sightings.c.id).where(which))
    links.withdraw(tx.db, which, true())
    destroy_seals(tx.db, select(sightings.c.seal_id).where(which))
    cameras = tx.db.scalars(delete(sightings).where(which).returning(sightings.c.camera))
    tx.changes.cameras += filter(None, set(cameras))
    tx.changes.erased += ids
    names.drop_if_empty(tx, owners)
    tx.audit(action, owners, ids)


def _owners(tx: Transaction, which: ColumnElement[bool]) -> tuple[list[int], list[int]]:
    rows = tx.db.execute(select(sightings.c.id, sightings.c.identity_id).where(which)).all()
    return [row.id for row in rows], [row.identity_id for row in rows]
