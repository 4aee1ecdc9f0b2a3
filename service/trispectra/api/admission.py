"""Sharing the service's places and memory among keys, so that no one of them can take it all."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from trispectra.domain.errors import OverloadedError

_SHARE = 3
"""A holder may have this many times what is left free: three quarters, when it is alone."""


class Pool:
    """Only the event loop may use it."""

    def __init__(self, size: int, what: str) -> None:
        self._size, self._what = size, what
        self._held = Counter[Hashable]()
        self.used = 0

    @property
    def largest_share(self) -> int:
        return max(1, self._size * _SHARE // (_SHARE + 1))

    def check(self, holder: Hashable, amount: int) -> None:
        """A holder that has nothing may take all that is free."""
        own, free = self._held[holder], self._size - self.used - amount
        if free < 0 or (own and own + amount > _SHARE * free):
            raise OverloadedError(
                f"this key has all the {self._what} that can be spared; try again"
            )

    def add(self, holder: Hashable, amount: int) -> None:
        self.used += amount
        self._held[holder] += amount
        if not self._held[holder]:
            del self._held[holder]


@dataclass
class Lease:
    """The memory that one request holds, until its reply has left."""

    pool: Pool
    holder: Hashable
    held: int = 0

    def take(self, size: int) -> None:
        """Before the memory is used. Any request that is within the limits can run alone."""
        if (size := min(size, self.pool.largest_share - self.held)) > 0:
            self.pool.check(self.holder, size)
            self.resize(self.held + size)

    def resize(self, size: int) -> None:
        """For memory that is in use already, and so cannot be refused."""
        self.pool.add(self.holder, size - self.held)
        self.held = size
