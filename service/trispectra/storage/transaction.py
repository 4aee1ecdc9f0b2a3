"""What an operation on the gallery works with: the database, the audit log and a change list."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection

from trispectra.domain.records import Action, Verdict
from trispectra.domain.times import now
from trispectra.storage.changes import Changes


class Event(NamedTuple):
    """An audit entry, less who asked for it."""

    at: int
    action: Action
    identities: list[int]
    sightings: list[int]
    verdict: Verdict | None
    subject: int | None


@dataclass
class Transaction:
    """An operation's share of a commit. Its effects beyond the database wait for that commit."""

    db: Connection
    changes: Changes = field(default_factory=Changes)
    events: list[Event] = field(default_factory=list)

    def audit(
        self,
        action: Action,
        identities: Iterable[int] = (),
        sightings: Iterable[int] = (),
        verdict: Verdict | None = None,
        subject: int | None = None,
    ) -> None:
        event = Event(now(), action, list(identities), list(sightings), verdict, subject)
        self.events.append(event)
