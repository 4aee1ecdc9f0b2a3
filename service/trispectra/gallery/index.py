"""The FAISS index: a cache of the database, with a partition for each modality set enrolled."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from trispectra.gallery.filters import Filter
from trispectra.gallery.ranking import Candidates, Ranking, identities_needed, rank
from trispectra.gallery.segment import ROW, Mask, Rows, Segment, Want
from trispectra_models.bundle import Bundle
from trispectra_models.embedder import Descriptor
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet

_SEGMENT_ROWS = 32768
"""Bounds what a GPU copies on each add, and what is rebuilt after erasures."""


class Entry(NamedTuple):
    id: int
    identity_id: int
    camera: str | None
    captured_at: int


@dataclass(frozen=True)
class Search:
    descriptor: Descriptor
    k: int
    filter: Filter
    without: int | None = None
    """A sighting to leave out, because it is the query."""


class Index:
    """Only one thread may use it."""

    def __init__(
        self, bundle: Bundle, new_index: Callable[[int], Any], segment_rows: int = _SEGMENT_ROWS
    ) -> None:
        self.bundle, self._new_index, self._segment_rows = bundle, new_index, segment_rows
        self.names: dict[int, str] = {}
        self.sightings = 0
        self._partitions: dict[ModalitySet, list[Segment]] = defaultdict(list)
        self._cameras: list[str | None] = []
        self._camera_numbers: dict[str | None, int] = {}

    def add(self, modalities: ModalitySet, entries: Sequence[Entry], vectors: Floats) -> None:
        numbered = [
            (each.id, each.identity_id, each.captured_at, self._camera_number(each.camera), True)
            for each in entries
        ]
        rows, segments = np.array(numbered, ROW), self._partitions[modalities]
        while len(rows):
            if not segments or not segments[-1].room:
                new_index = partial(self._new_index, self.bundle.layout.size(modalities))
                segments.append(Segment(new_index, self._segment_rows))
            room = segments[-1].room
            segments[-1].add(rows[:room], vectors[:room])
            rows, vectors = rows[room:], vectors[room:]
        self.sightings += len(entries)

    def remove(self, ids: Sequence[int]) -> None:
        for segments in self._partitions.values():
            for segment in segments:
                segment.remove(ids)
            segments[:] = [segment for segment in segments if len(segment.rows)]
        self.sightings -= len(ids)

    def move(self, ids: Sequence[int], identity_id: int) -> None:
        for segments in self._partitions.values():
            for segment in segments:
                segment.rows["identity"][np.isin(segment.rows["id"], ids)] = identity_id

    def set_name(self, identity_id: int, name: str) -> None:
        self.names[identity_id] = name

    def forget(self, identity_id: int) -> None:
        del self.names[identity_id]

    def search(self, searches: Sequence[Search]) -> list[Ranking]:
        layout = self.bundle.layout
        wants = [Want(identities_needed(each.k), self._test(each)) for each in searches]
        candidates: list[list[Candidates]] = [[] for _ in searches]
        for enrolled, segments in self._partitions.items():
            probes = {
                n: layout.probes(each.descriptor.vector, each.descriptor.modalities, enrolled)
                for n, each in enumerate(searches)
                if layout.compared(each.descriptor.modalities, enrolled)
            }
            for segment in segments if probes else ():
                found = segment.search(np.stack([*probes.values()]), [wants[n] for n in probes])
                for n, (rows, cosines) in zip(probes, found, strict=True):
                    candidates[n].append(Candidates(enrolled, rows, cosines))
        return [
            rank(self.bundle, each.descriptor.modalities, found, each.k, self.names, self._cameras)
            for each, found in zip(searches, candidates, strict=True)
        ]

    def _camera_number(self, camera: str | None) -> int:
        if camera not in self._camera_numbers:
            self._camera_numbers[camera] = len(self._cameras)
            self._cameras.append(camera)
        return self._camera_numbers[camera]

    def _test(self, search: Search) -> Callable[[Rows], Mask] | None:
        """Which rows a search may return; None if all."""
        cameras, since, until = search.filter
        if search.filter == Filter() and search.without is None:
            return None

        def passes(rows: Rows) -> Mask:
            mask: Mask = rows["id"] != (search.without or 0)
            if cameras:
                mask &= np.isin(rows["camera"], [self._camera_numbers.get(c, -1) for c in cameras])
            if since is not None:
                mask &= rows["captured_at"] >= since
            if until is not None:
                mask &= rows["captured_at"] <= until
            return mask

        return passes


Change = Callable[[Index], None]
