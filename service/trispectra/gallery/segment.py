"""A bounded run of descriptors in one FAISS index, searched only as a GPU index allows.

A GPU flat index ignores selectors, cannot remove rows or take ids, returns at most 2,048 results
and copies itself on every add. So rows are numbered by position, erased ones are masked until the
segment is rebuilt, and filters apply to what was fetched, with exact scoring as the fallback.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trispectra_models.layout import Floats

MAX_FETCH = 2048
ROW = np.dtype(
    [("id", "i8"), ("identity", "i8"), ("captured_at", "i8"), ("camera", "i4"), ("alive", "?")],
    align=True,
)
Rows = NDArray[np.void]
Mask = NDArray[np.bool_]

_FETCH_AN_IDENTITY = 16
_DEAD_SHARE = 0.25


class Want(NamedTuple):
    identities: int
    passes: Callable[[Rows], Mask] | None


class Found(NamedTuple):
    """The best rows that pass, best first, as far as the first row of the last identity wanted."""

    rows: Rows
    scores: Floats


class Segment:
    def __init__(self, new_index: Callable[[], Any], capacity: int) -> None:
        self._new_index, self._index = new_index, new_index()
        self._rows: Rows = np.zeros(capacity, ROW)

    @property
    def rows(self) -> Rows:
        return self._rows[: self._index.ntotal]

    @property
    def room(self) -> int:
        return len(self._rows) - len(self.rows)

    def add(self, rows: Rows, vectors: Floats) -> None:
        start = len(self.rows)
        self._rows[start : start + len(rows)] = rows
        self._index.add(vectors)

    def remove(self, ids: Sequence[int]) -> None:
        rows = self.rows
        rows["alive"][np.isin(rows["id"], ids)] = False
        alive = np.flatnonzero(rows["alive"])
        if len(alive) < (1 - _DEAD_SHARE) * len(rows):
            old, self._index = self._index, self._new_index()
            if len(alive):
                self.add(rows[alive], old.reconstruct_batch(alive))

    def search(self, probes: Floats, wants: Sequence[Want]) -> list[Found]:
        rows, alive = self.rows, self.rows["alive"]
        masks = [alive & want.passes(rows) if want.passes else alive for want in wants]
        found: dict[int, Found] = {}
        # Few rows pass a narrow filter. Scoring just those beats fetching and then dropping.
        pending = [
            n
            for n, (want, mask) in enumerate(zip(wants, masks, strict=True))
            if not want.passes or np.count_nonzero(mask) > len(rows) / _FETCH_AN_IDENTITY
        ]
        first = min(_FETCH_AN_IDENTITY * max(want.identities for want in wants), MAX_FETCH)
        for fetch in sorted({min(first, len(rows)), min(MAX_FETCH, len(rows))}):
            if not pending:
                break
            scores, positions = self._index.search(probes[pending], fetch)
            for n, its_scores, its_positions in zip(pending, scores, positions, strict=True):
                keep = masks[n][its_positions]
                best, enough = self._cut(its_positions[keep], its_scores[keep], wants[n])
                if enough or fetch == len(rows):
                    found[n] = best
            pending = [n for n in pending if n not in found]
        return [
            found.get(n) or self._score_exactly(probes[n], masks[n], want)
            for n, want in enumerate(wants)
        ]

    def _score_exactly(self, probe: Floats, mask: Mask, want: Want) -> Found:
        positions = np.flatnonzero(mask)
        scores = np.empty(len(positions), np.float32)
        for start in range(0, len(positions), MAX_FETCH):
            span = slice(start, start + MAX_FETCH)
            scores[span] = np.einsum("ij,j", self._index.reconstruct_batch(positions[span]), probe)
        order = np.argsort(-scores, kind="stable")
        return self._cut(positions[order], scores[order], want)[0]

    def _cut(self, positions: NDArray[np.intp], scores: Floats, want: Want) -> tuple[Found, bool]:
        firsts = first_of_each(self._rows["identity"][positions])
        enough = len(firsts) >= want.identities
        end = firsts[want.identities - 1] + 1 if enough else len(positions)
        return Found(self._rows.take(positions[:end]), scores[:end]), enough


def first_of_each(identities: NDArray[np.int64]) -> NDArray[np.intp]:
    """Where each identity first appears, in order."""
    return np.sort(np.unique(identities, return_index=True)[1])
