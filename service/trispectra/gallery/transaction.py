"""What an operation on the gallery works with: the database, the audit log and a change list."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from trispectra.gallery.changes import Changes
from trispectra.schemas import Action, Role, Verdict
from trispectra.times import now


@dataclass(frozen=True)
class Caller:
    key_id: int | None = None
    """None is the service itself."""
    roles: frozenset[Role] = frozenset()
    operator: str | None = None
    case: str | None = None


@dataclass
class Transaction:
    """An operation's share of a commit. Its effects beyond the database wait for that commit."""

    db: Connection
    caller: Caller
    changes: Changes
    """Shared by all the operations of the commit."""
    entries: list[dict[str, Any]] = field(default_factory=list)

    def audit(
        self,
        action: Action,
        identities: Iterable[int] = (),
        sightings: Iterable[int] = (),
        verdict: Verdict | None = None,
        subject: int | None = None,
    ) -> None:
        self.entries.append(
            {
                "at": now(),
                "key_id": self.caller.key_id,
                "operator": self.caller.operator,
                "case_reference": self.caller.case,
                "action": action,
                "verdict": verdict,
                "identity_ids": spell_ids(identities),
                "sighting_ids": spell_ids(sightings),
                "subject_id": subject,
            }
        )


def spell_ids(ids: Iterable[int]) -> str:
    return f" {' '.join(map(str, dict.fromkeys(ids)))} "
