"""How many identities a modality set holds, without counting a large one after every change."""

from collections.abc import Callable

EXACT_ROWS = 4096
"""Up to so many sightings, identities are counted exactly, with or without a filter."""
_SLACK = 16


class Headcount:
    def __init__(self) -> None:
        self.rows = self._identities = self._changes = 0
        self._counted = False

    def note(self, changes: int) -> None:
        """So many sightings were enrolled, moved or erased."""
        self._changes += changes

    def at_most(self, count: Callable[[], tuple[int, int]]) -> int:
        """`count` gives the sightings and the identities. Any change since may have added one."""
        changes = self._changes
        if not self._counted or changes > (self.rows > EXACT_ROWS) * self.rows // _SLACK:
            self.rows, self._identities = count()
            self._changes, self._counted = max(0, self._changes - changes), True
        return self._identities + self._changes
