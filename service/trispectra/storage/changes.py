"""What a commit changed, and the feed from which replicas learn of each other's commits."""

import json
import secrets
from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection, bindparam, delete, insert, select

from trispectra.storage.tables import changes

_KEPT = 100_000
_SINCE = select(changes).where(changes.c.number >= bindparam("number")).order_by(changes.c.number)
_LATEST = select(changes).order_by(changes.c.number.desc()).limit(1)


@dataclass
class Changes:
    """Ids alone. Whoever follows them reads the rest from the database."""

    enrolled: list[str] = field(default_factory=list)
    """The modality set of each new sighting."""
    erased: list[int] = field(default_factory=list)
    moved: list[tuple[list[int], int]] = field(default_factory=list)
    """Sightings, and the identity that they went to."""
    unnamed: list[int] = field(default_factory=list)
    """Identities that were renamed or are gone."""
    identities: int = 0
    """How many more there are than before."""
    access: bool = False
    """Keys or cameras."""
    scoring: bool = False
    """The model or its adaptation."""

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def absorb(self, later: "Changes") -> None:
        for name, value in vars(later).items():
            if isinstance(value, list):
                getattr(self, name).extend(value)
        self.identities += later.identities
        self.access |= later.access
        self.scoring |= later.scoring


def publish(db: Connection, made: Changes) -> None:
    """Only under the database's lock."""
    latest = db.execute(_LATEST).first()
    number = latest.number + 1 if latest else 0
    row = {"number": number, "token": secrets.token_hex(8), "content": json.dumps(asdict(made))}
    db.execute(insert(changes), row)
    if number % 1000 == 0:
        db.execute(delete(changes).where(changes.c.number < number - _KEPT))


class Feed:
    """One replica's place in the feed."""

    def __init__(self) -> None:
        self._place: tuple[int, str] | None = None

    def forget(self) -> None:
        self._place = None

    def read(self, db: Connection) -> Changes | None:
        """All that is new; None if the replica must load everything afresh.

        That is so when the last entry it read is gone or different: it was away too long, the
        database was restored, or a standby that lagged was promoted.
        """
        rows = db.execute(_SINCE, {"number": self._place[0]}).all() if self._place else []
        if not rows or (rows[0].number, rows[0].token) != self._place:
            latest = db.execute(_LATEST).one()
            self._place = latest.number, latest.token
            return None
        news = Changes()
        for row in rows[1:]:
            news.absorb(Changes(**json.loads(row.content)))
        self._place = rows[-1].number, rows[-1].token
        return news
