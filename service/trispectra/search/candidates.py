"""What is asked of an index, and what each of its partitions gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from trispectra.domain.filters import Filter
from trispectra.search.combining import View
from trispectra_models.embedder import Descriptor
from trispectra_models.layout import Floats

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Search:
    descriptor: Descriptor
    k: int
    filter: Filter = Filter()  # noqa: RUF009
    without: tuple[int, ...] = ()
    """Sightings to leave out, because they are the query or have been ruled out."""
    identity_ids: tuple[int, ...] | None = None
    """Search these identities' sightings alone."""
    source_camera: str | None = None
    others: tuple[View, ...] = ()
    """More views of the person, to combine with the first."""

    @property
    def narrowed(self) -> bool:
        return self.filter != Filter() or bool(self.without) or self.identity_ids is not None


class Want(NamedTuple):
    search: Search
    identities: int
    floor: float
    """Other partitions hold enough identities above this cosine."""
    unlike: bool = False
    """Whether this partition has none of the query's modalities, and so seldom reaches a floor."""


class Asked(NamedTuple):
    """What one search asks of one partition."""

    probe: Floats
    want: Want


class Found(NamedTuple):
    """The best rows that pass, best first, as far as the first row of the last identity wanted."""

    cosines: Floats
    ids: Numbers
    identities: Numbers
    captured_at: Numbers
    cameras: Sequence[str | None]
    floor: float
    """The cosine below which no row matters."""


class Searchable(Protocol):
    """The sightings of one modality set."""

    def search(self, probes: Floats, wants: Sequence[Want]) -> list[Found]: ...

    def count_identities(self, search: Search) -> int:
        """Those that the search could return. Among many sightings, it is an estimate."""


def first_of_each(identities: Numbers, most: int) -> list[int]:
    """Where each of the first `most` identities first appears."""
    firsts: dict[int, int] = {}
    for position, identity in enumerate(identities.tolist()):
        firsts.setdefault(identity, position)
        if len(firsts) == most:
            break
    return list(firsts.values())


def cut(cosines: Floats, identities: Numbers, want: Want) -> tuple[int, float]:
    """How many rows of a best-first list matter, and the floor that they set."""
    above = int(np.count_nonzero(cosines >= want.floor))
    firsts = first_of_each(identities[:above], want.identities)
    if len(firsts) < want.identities:
        return above, want.floor
    return firsts[-1] + 1, float(cosines[firsts[-1]])
