"""What a run of linking reads from the gallery, and how it stores what it proposes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, select

from trispectra.domain.links import LinkKind
from trispectra.gallery.links import members_for
from trispectra.storage import descriptors, properties
from trispectra.storage.links import PROPOSED, add, add_members
from trispectra.storage.samples import SHOWS_A_PERSON
from trispectra.storage.tables import identities, link_members, links, sightings
from trispectra.storage.transaction import Transaction

_MEMBER, _ID = link_members.c, sightings.c.id
_NAMED = select(identities.c.named).where(identities.c.id == sightings.c.identity_id)
_TRACKS = descriptors.SEALED.add_columns(
    sightings.c.ended_at, _NAMED.scalar_subquery().label("named")
).where(SHOWS_A_PERSON)
_PARTED = links.c.state.in_(("rejected", "undone"))
_AT_ONCE = 2048

Key = tuple[str, frozenset[tuple[int, bool]]]
"""A proposal's kind, and whether each of its sightings would move."""


class Proposal(NamedTuple):
    kind: LinkKind
    target: int
    sources: list[int]


class Outset(NamedTuple):
    """Where a run starts from."""

    after: int
    """The last sighting that an earlier run has seen."""
    through: int
    waiting: dict[Key, int]
    """The proposals that nobody has decided, with their ids."""
    apart: set[tuple[int, int]]
    """Identities that a person has said are different people."""
    parted: set[int]
    """The links by which they have said so."""


def outset(db: Connection) -> Outset:
    parted = _parted(db)
    members = select(links.c.kind, *_MEMBER["link_id", "sighting_id", "moves"]).join(link_members)
    waiting: dict[tuple[str, int], set[tuple[int, bool]]] = {}
    for kind, link_id, sighting_id, moves in db.execute(members.where(PROPOSED)):
        waiting.setdefault((kind, link_id), set()).add((sighting_id, moves))
    return Outset(
        int(properties.read(db, "linked_through") or 0),
        db.scalar(select(func.max(_ID))) or 0,
        {(kind, frozenset(own)): link_id for (kind, link_id), own in waiting.items()},
        _apart(db),
        parted,
    )


def _parted(db: Connection) -> set[int]:
    return set(db.scalars(select(links.c.id).where(_PARTED)))


def _apart(db: Connection) -> set[tuple[int, int]]:
    """A suggestion says only that its tracks are not the named person."""
    parts = (
        select(links.c.kind, *_MEMBER["link_id", "part", "moves"], sightings.c.identity_id)
        .select_from(links.join(link_members).join(sightings))
        .where(_PARTED)
        .distinct()
    )
    sides: dict[int, list[tuple[int, int]]] = {}
    for row in db.execute(parts):
        side = row.moves if row.kind == "suggestion" else row.part
        sides.setdefault(row.link_id, []).append((side, row.identity_id))
    return {
        (one, other)
        for own in sides.values()
        for side, one in own
        for other_side, other in own
        if side != other_side and one != other
    }


def read_tracks(db: Connection, after: int, through: int) -> Sequence[Any]:
    """The next few sightings that show a person."""
    chunks = descriptors.in_chunks(db, _TRACKS.where(through >= _ID), after=after, size=_AT_ONCE)
    return next(chunks, ())


def store(tx: Transaction, proposals: Sequence[Proposal], start: Outset) -> list[int]:
    """Their ids. One that was waiting keeps its own.

    One is dropped if it has lost a side during the run, or a person has parted its sightings.
    """
    ids, made = [], {}
    parted = select(_MEMBER.sighting_id).where(_MEMBER.link_id.in_(_parted(tx.db) - start.parted))
    doubted = set(tx.db.scalars(parted))
    for kind, target, sources in proposals:
        members = members_for(tx, target, sources)
        whole = len({each.moves for each in members}) == 2
        if whole and doubted.isdisjoint(each.sighting_id for each in members):
            key = kind, frozenset((each.sighting_id, each.moves) for each in members)
            if (link_id := start.waiting.get(key)) is None:
                link_id = add(tx.db, kind, "proposed")
                made[link_id] = members
            ids.append(link_id)
    add_members(tx.db, made)
    if listed := [each for members in made.values() for each in members]:
        tx.audit("propose", [each.part for each in listed], [each.sighting_id for each in listed])
    return ids


def drop(tx: Transaction, ids: Sequence[int]) -> None:
    tx.db.execute(delete(links).where(PROPOSED, links.c.id.in_(ids)))


def mark_seen(tx: Transaction, through: int) -> None:
    properties.write(tx.db, "linked_through", str(through))
    tx.audit("propose")
