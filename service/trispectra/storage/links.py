"""The links' rows: writing one, keeping them true as sightings go, and what they make a label."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, exists, select

from trispectra.domain.links import LinkKind, LinkState
from trispectra.domain.times import now
from trispectra.storage import properties
from trispectra.storage.statements import Adding
from trispectra.storage.tables import identities, link_members, links, sightings

IN_FORCE = links.c.state.in_(("applied", "confirmed"))
PROPOSED = links.c.state == "proposed"
_NEW, _NEW_MEMBERS = Adding(links, "id", "applied_at"), Adding(link_members)


class Member(NamedTuple):
    sighting_id: int
    part: int
    moves: bool
    former: bytes | None = None


def add(db: Connection, kind: LinkKind, state: LinkState) -> int:
    return _NEW.one(db, {"kind": kind, "state": state, "made_at": now()})


def add_members(db: Connection, members: Mapping[int, Sequence[Member]]) -> None:
    """By each link's id."""
    rows = [each._asdict() | {"link_id": key} for key, own in members.items() for each in own]
    _NEW_MEMBERS.all(db, rows)


def withdraw(db: Connection, which: ColumnElement[bool], among: ColumnElement[bool]) -> None:
    """Take the sightings out of the links `among`. A link that has lost its point is deleted."""
    own = link_members.c.sighting_id.in_(select(sightings.c.id).where(which))
    chosen = exists().where(links.c.id == link_members.c.link_id, among)
    removal = delete(link_members).where(own, chosen).returning(link_members.c.link_id)
    if touched := set(db.scalars(removal)):
        one, other = link_members.alias(), link_members.alias()
        moves = exists().where(one.c.link_id == links.c.id, one.c.moves)
        joins = moves.where(other.c.link_id == one.c.link_id, other.c.part != one.c.part)
        db.execute(delete(links).where(links.c.id.in_(touched), ~(joins | (moves & IN_FORCE))))


def forget_proposals(db: Connection) -> None:
    """The next run then takes every track as new."""
    db.execute(delete(links).where(PROPOSED))
    properties.write(db, "linked_through", None)


def _unchecked(sighting_id: ColumnElement[int]) -> ColumnElement[bool]:
    member = link_members.c
    return (
        exists()
        .where(member.sighting_id == sighting_id, member.moves, member.link_id == links.c.id)
        .where(links.c.state == "applied")
        .correlate_except(link_members, links)
    )


_OTHER, _OWNER = sightings.alias("other"), identities.alias("owner")
LABELLED = ~_unchecked(sightings.c.id) & (
    exists().where(_OWNER.c.id == sightings.c.identity_id, _OWNER.c.named)
    | exists().where(
        _OTHER.c.identity_id == sightings.c.identity_id,
        _OTHER.c.id != sightings.c.id,
        ~_unchecked(_OTHER.c.id),
    )
)
"""A person has said whose the sighting is: by its name, or by joining it to another."""
