"""Applying, confirming, rejecting and undoing links, and merging, which is a link made by hand.

A link lists every sighting that it moves, and the last few of the identity that they join. So it
can be undone whatever has been renamed or linked since. Once rejected or undone, it keeps its
parts from being proposed as one person again.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, func, select, update

from trispectra.domain.errors import ConflictError, NotFoundError
from trispectra.domain.links import LinkState
from trispectra.domain.records import Action
from trispectra.domain.times import now
from trispectra.gallery import names
from trispectra.gallery.sightings import Move, note_moves, reassign
from trispectra.storage.descriptors import WITH_SEALS
from trispectra.storage.links import IN_FORCE, PROPOSED, Member, add, add_members, withdraw
from trispectra.storage.seals import Seal
from trispectra.storage.statements import Lookup
from trispectra.storage.tables import link_members, links, seals, sightings
from trispectra.storage.transaction import Transaction

SHOWN = 32
_ID, _OWNER = sightings.c.id, sightings.c.identity_id
_MEMBERS = Lookup(
    select(link_members, _OWNER, seals.c.secret)
    .select_from(link_members.join(WITH_SEALS))
    .where(link_members.c.link_id == bindparam("link"))
)
_OWNED = Lookup(
    select(_ID, _OWNER, seals.c.secret)
    .select_from(WITH_SEALS)
    .where(_OWNER.in_(bindparam("ids", expanding=True)))
)
_LAST = Lookup(select(_ID).where(bindparam("owner") == _OWNER).order_by(_ID.desc()).limit(SHOWN))
_HAND_OVER = update(sightings).where(bindparam("source") == _OWNER)
_UPDATE = update(links).where(links.c.id == bindparam("link"))


class _Join(NamedTuple):
    """What a link will do once it is in force."""

    link_id: int
    target: int
    members: list[Member]

    @property
    def move(self) -> Move:
        moving = [each for each in self.members if each.moves]
        ids, sources = [each.sighting_id for each in moving], [each.part for each in moving]
        return Move(ids, sources, self.target, self.link_id)


def require(tx: Transaction, link_id: int) -> Any:
    if (link := tx.db.execute(select(links).filter_by(id=link_id)).first()) is None:
        raise NotFoundError(f"id: the gallery holds no link {link_id}")
    return link


def members_for(
    tx: Transaction,
    target: int,
    sources: Collection[int],
    labels: Mapping[int, names.Label] | None = None,
) -> list[Member]:
    """With the sources' `labels`, which undoing needs."""
    members = [Member(each, target, False) for (each,) in _LAST.rows(tx.db, owner=target)]
    for sighting_id, owner, secret in _OWNED.rows(tx.db, ids=list(sources)):
        former = Seal(secret).encrypt(json.dumps(labels[owner]).encode()) if labels else None
        members.append(Member(sighting_id, owner, True, former))
    return members


def former_label(secret: bytes, former: bytes) -> names.Label:
    return names.Label(*json.loads(Seal(secret).decrypt(former)))


def merge(tx: Transaction, source: int, target: int) -> None:
    members = members_for(tx, target, [source], names.labels(tx.db, [source]))
    _join(tx, [_Join(add(tx.db, "merge", "confirmed"), target, members)], "confirmed", "merge")


def apply_some(tx: Transaction, after: int, up_to: int, most: int) -> tuple[int, int | None]:
    """Apply proposed links, never suggestions. Counts them, and gives the id to go on from."""
    waiting = select(links).where(PROPOSED, links.c.kind == "link", links.c.id > after)
    rows = tx.db.execute(waiting.where(links.c.id <= up_to).order_by(links.c.id).limit(most)).all()
    joins, touched = [], set[int]()
    for link in rows:
        if join := _plan(tx, link):
            # After a merge, two links may share an identity. The second must see the first's work.
            if not touched.isdisjoint(parts := {each.part for each in join.members}):
                break
            joins.append(join)
            touched |= parts
        after = link.id
    if joins:
        _join(tx, joins, "applied", "link")
    return len(joins), after if rows else None


def accept(tx: Transaction, link_id: int) -> None:
    link = require(tx, link_id)
    if link.state == "confirmed":
        return
    if link.state == "applied":
        tx.db.execute(_UPDATE, {"link": link_id, "state": "confirmed"})
    elif link.state != "proposed":
        raise ConflictError(f"id: the link was {link.state}; merge its identities instead")
    elif join := _plan(tx, link):
        _join(tx, [join], "confirmed", "link")
        if link.kind == "suggestion":
            _drop_proposals(tx, link_id)
    else:
        raise ConflictError("id: its identities have changed since it was proposed; link again")
    _audit(tx, "confirm", link_id)


def reject(tx: Transaction, link_id: int) -> None:
    if (link := require(tx, link_id)).state in ("applied", "confirmed"):
        raise ConflictError("id: the link is in force; undo it instead")
    if link.state == "proposed":
        _part(tx, link, "rejected")
        _audit(tx, "reject", link_id)


def undo(tx: Transaction, link_id: int) -> None:
    """Each part gets its id back, and its name unless that has been taken."""
    if (link := require(tx, link_id)).state == "undone":
        return
    if link.state not in ("applied", "confirmed"):
        raise ConflictError(f"id: the link is {link.state}, so there is nothing to undo")
    moved = [row for row in _MEMBERS.rows(tx.db, link=link_id) if row.moves]
    own = select(link_members.c.sighting_id).filter_by(link_id=link_id, moves=True)
    withdraw(tx.db, _ID.in_(own), IN_FORCE & (links.c.applied_at > link.applied_at))
    for part, row in {row.part: row for row in moved}.items():
        names.create_if_free(tx, former_label(row.secret, row.former), part)
        reassign(tx, _ID.in_(own.filter_by(part=part)), part, "unlink", link_id)
    tx.db.execute(update(link_members).filter_by(link_id=link_id).values(former=None))
    _part(tx, link, "undone")


def _plan(tx: Transaction, link: Any) -> _Join | None:
    """None if it would now join more than was proposed."""
    rows = _MEMBERS.rows(tx.db, link=link.id)
    targets, sources = ({r.identity_id for r in rows if r.moves == each} for each in (False, True))
    if len(targets) != 1 or not (sources := sources - targets):
        return None
    (target,), labels = targets, names.labels(tx.db, sources | targets)
    members = members_for(tx, target, sources, labels)
    unnamed = sources | targets if link.kind == "link" else sources
    if (
        any(labels[each].named for each in unnamed)
        or {each.sighting_id for each in members if each.moves} - {r.sighting_id for r in rows}
        or (link.kind == "suggestion" and _seen_together(tx, target, sources))
    ):
        return None
    return _Join(link.id, target, members)


def _join(tx: Transaction, joins: Sequence[_Join], state: LinkState, action: Action) -> None:
    """No two of them may share an identity."""
    ids, moves = [each.link_id for each in joins], [each.move for each in joins]
    tx.db.execute(delete(link_members).where(link_members.c.link_id.in_(ids)))
    add_members(tx.db, {each.link_id: each.members for each in joins})
    tx.db.execute(update(links).where(links.c.id.in_(ids)).values(state=state, applied_at=now()))
    targets = {source: each.target for each in moves for source in each.sources}
    tx.db.execute(_HAND_OVER, [{"source": s, "identity_id": t} for s, t in targets.items()])
    note_moves(tx, moves, action)


def _seen_together(tx: Transaction, target: int, sources: Collection[int]) -> bool:
    """Two suggestions may each fit a person, and yet rule each other out."""
    one, other = sightings.alias().c, sightings.alias().c
    pairs = select(one.id).where(
        one.identity_id.in_(sources),
        other.identity_id == target,
        one.camera + "" == other.camera + "",  # So that no database takes the camera's index.
        one.captured_at <= func.coalesce(other.ended_at, other.captured_at),
        other.captured_at <= func.coalesce(one.ended_at, one.captured_at),
    )
    return tx.db.scalar(pairs.limit(1)) is not None


def _part(tx: Transaction, link: Any, state: LinkState) -> None:
    tx.db.execute(_UPDATE, {"link": link.id, "state": state})
    if (link.kind, state) != ("suggestion", "rejected"):
        _drop_proposals(tx, link.id)


def _drop_proposals(tx: Transaction, link_id: int) -> None:
    """Those that count on the sightings which this link has moved, or will not move after all."""
    own = select(link_members.c.sighting_id).filter_by(link_id=link_id, moves=True)
    sharing = link_members.alias()
    touched = select(sharing.c.link_id).where(sharing.c.sighting_id.in_(own))
    tx.db.execute(delete(links).where(PROPOSED, links.c.id.in_(touched)))


def _audit(tx: Transaction, action: Action, link_id: int) -> None:
    rows = _MEMBERS.rows(tx.db, link=link_id)
    tx.audit(action, [r.identity_id for r in rows], [r.sighting_id for r in rows], None, link_id)
