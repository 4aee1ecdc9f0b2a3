"""Which page of a list is asked for."""

import re
from typing import NamedTuple

from trispectra_models.errors import InputError

_NUMBER = re.compile(r"-?[0-9]{1,18}")


class Paging(NamedTuple):
    limit: int = 100
    cursor: str | None = None

    def position(self, length: int) -> list[int] | None:
        if not self.cursor:
            return None
        numbers = self.cursor.split("_")
        if len(numbers) != length or not all(map(_NUMBER.fullmatch, numbers)):
            raise InputError("cursor", "send the `next` of the page before, as it was given")
        return list(map(int, numbers))
