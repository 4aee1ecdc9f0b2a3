"""Who is asking, as the audit log records it."""

from dataclasses import dataclass

from trispectra.domain.records import Role


@dataclass(frozen=True)
class Caller:
    key_id: int | None = None
    """None is the service itself."""
    roles: frozenset[Role] = frozenset()
    operator: str | None = None
    case: str | None = None

    @property
    def may_read(self) -> bool:
        """Whether it may learn who is in the gallery, which even a count can give away."""
        return bool(self.roles & {"search", "admin"})
