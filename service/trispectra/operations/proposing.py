"""From the gallery's rows to proposed links. Only linking imports this, since it loads SciPy."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from trispectra.gallery.proposals import Outset, Proposal
from trispectra.search.candidates import Mask, Numbers
from trispectra.search.link_thresholds import fit_thresholds
from trispectra.search.linking import Tracks, link
from trispectra.search.suggesting import suggest
from trispectra.storage import descriptors
from trispectra_models.brute_force import Descriptors
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer


class Proposer:
    def __init__(self, scorer: Scorer, outset: Outset) -> None:
        self._scorer, self._outset = scorer, outset
        self._cameras: dict[str | None, int] = {None: -1}
        self._columns = [np.zeros((0, 6), np.int64)]
        self._chunks: dict[ModalitySet, list[tuple[Floats, list[int]]]] = {}

    def add(self, rows: Sequence[Any]) -> None:
        """Rows of `read_tracks`, in the order of their ids."""
        for modalities, entries, vectors in descriptors.by_set(rows):
            adapted = self._scorer.adapt(vectors, modalities, descriptors.cameras_of(entries))
            self._chunks.setdefault(modalities, []).append((adapted, [each[0] for each in entries]))
        columns = [
            (
                row.id,
                row.named,
                row.identity_id,
                self._cameras.setdefault(row.camera, len(self._cameras)),
                row.captured_at,
                row.ended_at or row.captured_at,
            )
            for row in rows
        ]
        self._columns.append(np.array(columns, np.int64))

    def propose(self) -> tuple[int, list[Proposal]]:
        """How many tracks were new or undecided, and what is proposed."""
        ids, flags, *columns = np.concatenate(self._columns).T
        tracks, named = Tracks(self._stacked(ids), *columns), flags.astype(bool)
        undecided = [each for _, own in self._outset.waiting for each, _ in own]
        new = (ids > self._outset.after) | (np.isin(ids, undecided) & ~named)
        people = self._link(tracks, ~named, new)
        proposals = [Proposal("link", target, sources) for target, *sources in people]
        return int(new.sum()), proposals + self._suggest(tracks, named, new, people)

    def _stacked(self, ids: Numbers) -> Descriptors:
        vectors, positions = {}, {}
        while self._chunks:
            modalities, chunks = self._chunks.popitem()
            vectors[modalities] = np.concatenate([own for own, _ in chunks])
            positions[modalities] = np.searchsorted(ids, np.concatenate([at for _, at in chunks]))
        return Descriptors(vectors, positions)

    def _link(self, tracks: Tracks, unnamed: Mask, new: Mask) -> list[list[int]]:
        """Each person's identities, the largest first, so that the fewest sightings move."""
        if not (new & unnamed).any():
            return []
        if not unnamed.all():
            tracks = Tracks(tracks.descriptors.part(unnamed), *(c[unnamed] for c in tracks[1:]))
        thresholds = fit_thresholds(self._scorer, tracks.descriptors)
        people = link(self._scorer, thresholds, tracks, new[unnamed], self._outset.apart)
        sizes = Counter(tracks.groups.tolist())
        return [sorted(each, key=lambda group: -sizes[group]) for each in people]

    def _suggest(
        self, tracks: Tracks, named: Mask, new: Mask, people: list[list[int]]
    ) -> list[Proposal]:
        """Tracks that are proposed as one person are suggested together."""
        if named.all() or not named.any() or not new.any():
            return []
        parts = {each[0]: each for each in people}
        first = {group: each[0] for each in people for group in each}
        groups = np.array([first.get(each, each) for each in tracks.groups.tolist()])
        apart = {(first.get(one, one), other) for one, other in self._outset.apart}
        changed, tracks = np.isin(groups, groups[new]), tracks._replace(groups=groups)
        thresholds = fit_thresholds(self._scorer, tracks.descriptors)
        return [
            Proposal("suggestion", person, parts.get(group, [group]))
            for asking, among in ((changed, named), (~changed, named & changed))
            for _, group, person in suggest(
                self._scorer, thresholds, tracks, asking & ~named, among, apart
            )
        ]
