"""The sightings of one modality set: their rows, their vectors and the finder over them.

A finder cannot filter or forget. So erased rows are masked until it is rebuilt, and a search
fetches until enough identities pass, or scores the passing rows directly where they are few.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from trispectra.search.candidates import Found, Mask, Numbers, Search, Want, cut
from trispectra.search.faiss.finders import Finder
from trispectra.search.faiss.rows import Rows
from trispectra.search.faiss.vectors import Vectors
from trispectra.search.headcount import EXACT_ROWS, Headcount
from trispectra.storage.descriptors import Entry
from trispectra_models.layout import Floats

_CHUNK = 2048
_RESCORED_PER_IDENTITY = 12
_DEEP = 4096
"""A rough search that has enough identities stops here, however many rows nearly tie."""
_SAMPLED_ROWS = 1024


class Rebuilt(NamedTuple):
    finder: Finder
    kept: Numbers
    """The positions that it covers, of the first `rows`."""
    rows: int
    outliers: int


class Partition:
    def __init__(self, rows: Rows, vectors: Vectors) -> None:
        self.rows, self.vectors = rows, vectors
        self.finder: Finder | None = None
        self.built_from = 0
        """How many rows there were when the finder was made."""
        self.built_outliers = 0
        """How many of those it set aside. Another rebuild would not fit them either."""
        self.rebuilding: Future[Rebuilt] | None = None
        self._headcount = Headcount()

    def __len__(self) -> int:
        return self.rows.count - self.rows.dead

    def add(self, entries: Sequence[Entry], vectors: Floats, stamps: Numbers) -> None:
        slots = self.vectors.put(np.array([entry[0] for entry in entries]), vectors, stamps)
        self._headcount.note(len(entries))
        self.rows.append(entries, slots)
        if self.finder:
            self.finder.add(vectors)

    def remove(self, ids: Sequence[int]) -> None:
        if len(positions := self.rows.find(ids)):
            self.rows["alive"][positions] = False
            self.rows.dead += len(positions)
            self._headcount.note(len(positions))
            self.vectors.wipe(self.rows["slot"][positions])

    def move(self, owners: Mapping[int, int]) -> None:
        positions = self.rows.find(list(owners))
        self.rows["identity"][positions] = [owners[n] for n in self.rows["id"][positions].tolist()]
        self._headcount.note(len(positions))

    def count_identities(self, search: Search) -> int:
        passing = self._share_passing(search) * self.rows.count if search.narrowed else np.inf
        if passing <= EXACT_ROWS:
            return self._distinct(self.rows.passing(search, slice(None)))
        everyone = self._headcount.at_most(lambda: (len(self), self._distinct(self.rows["alive"])))
        return round(min(everyone, passing))

    def plan_rebuild(self, new: Callable[[Floats], Finder], sampled: int) -> Callable[[], Rebuilt]:
        """A job that any thread may run while this partition goes on changing."""
        kept, count = np.flatnonzero(self.rows["alive"]), self.rows.count
        slots = self.rows["slot"][kept]

        def rebuild() -> Rebuilt:
            chosen = np.random.default_rng(0).choice(slots, min(sampled, len(slots)), replace=False)
            finder = new(self.vectors.get(chosen))
            self._fill(finder, slots)
            return Rebuilt(finder, kept, count, finder.outliers)

        return rebuild

    def install(self, rebuilt: Rebuilt) -> None:
        since = np.arange(rebuilt.rows, self.rows.count)
        self._fill(rebuilt.finder, self.rows["slot"][since])
        self.rows.keep(np.concatenate([rebuilt.kept, since]))
        self.finder, self.built_from, self.rebuilding = rebuilt.finder, len(rebuilt.kept), None
        self.built_outliers = rebuilt.outliers

    def search(self, probes: Floats, wants: Sequence[Want]) -> list[Found]:
        finder, count = self.finder, self.rows.count
        assert finder
        found: dict[int, Found] = {}
        most = min(finder.most, count)
        plans = (self._plan(want, finder.rows_per_identity, most) for want in wants)
        pending = {n: fetch for n, fetch in enumerate(plans) if fetch}
        while pending:
            fetch, asked = max(pending.values()), list(pending)
            for n, ceilings, rows in zip(asked, *finder.search(probes[asked], fetch), strict=True):
                want = wants[n]
                if not (above := np.count_nonzero(ceilings >= want.floor)):
                    found[n] = Found(ceilings[:0], rows[:0], rows[:0], rows[:0], (), want.floor)
                    continue
                keep = self.rows.passing(want.search, rows[:above])
                kept = rows[:above][keep], ceilings[:above][keep]
                best = (
                    self._cut(*kept, want) if finder.exact else self._refine(probes[n], *kept, want)
                )
                enough = best.floor > want.floor
                if fetch == count or ceilings[-1] <= best.floor or (enough and fetch >= _DEEP):
                    found[n] = best
            deeper = min(4 * fetch, most)
            pending = {n: deeper for n in asked if n not in found and fetch < most}
        for n, want in enumerate(wants):
            if n not in found:
                passing = np.flatnonzero(self.rows.passing(want.search, slice(None)))
                found[n] = self._cut(*_sorted(passing, self._score(probes[n], passing)), want)
        return [found[n] for n in range(len(wants))]

    def _plan(self, want: Want, rows_per_identity: int, most: int) -> int:
        """How many rows to fetch first, or 0 if scoring those that pass is quicker."""
        fetch = rows_per_identity * want.identities
        if not want.search.narrowed:
            return min(fetch, most)
        share = self._share_passing(want.search)
        # Scoring a row costs about as much as fetching four.
        if 4 * share * self.rows.count * share <= fetch or fetch > share * most:
            return 0
        return min(round(fetch / share), most)

    def _share_passing(self, search: Search) -> float:
        stride = self.rows.count // _SAMPLED_ROWS | 1
        return float(self.rows.passing(search, slice(None, None, stride)).mean())

    def _distinct(self, rows: Mask) -> int:
        owners = np.sort(self.rows["identity"][rows])
        return int(np.count_nonzero(np.diff(owners, prepend=-1)))

    def _refine(self, probe: Floats, positions: Numbers, ceilings: Floats, want: Want) -> Found:
        """Score the likeliest rows first. The floor that they set rules out most of the others."""
        first = _RESCORED_PER_IDENTITY * want.identities
        if len(positions) <= 2 * first:  # A second read would cost more than it spares.
            return self._cut(*_sorted(positions, self._score(probe, positions)), want)
        cosines = self._score(probe, positions[:first])
        likeliest, ordered = _sorted(positions[:first], cosines)
        _, floor = cut(ordered, self.rows["identity"][likeliest], want)
        end = max(first, int(np.count_nonzero(ceilings >= floor)))
        cosines = np.concatenate([cosines, self._score(probe, positions[first:end])])
        return self._cut(*_sorted(positions[:end], cosines), want)

    def _score(self, probe: Floats, positions: Numbers) -> Floats:
        return self.vectors.score(self.rows["slot"][positions], probe)

    def _cut(self, positions: Numbers, cosines: Floats, want: Want) -> Found:
        end, floor = cut(cosines, self.rows["identity"][positions], want)
        return self.rows.found(positions[:end], cosines[:end], floor)

    def _fill(self, finder: Finder, slots: Numbers) -> None:
        for start in range(0, len(slots), _CHUNK):
            finder.add(self.vectors.get(slots[start : start + _CHUNK]))


def _sorted(positions: Numbers, cosines: Floats) -> tuple[Numbers, Floats]:
    order = np.argsort(-cosines)
    return positions[order], cosines[order]
