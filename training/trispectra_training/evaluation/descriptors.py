"""Descriptors of records, made by a bundle's own graphs and made only once."""

import zlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tqdm import tqdm

from trispectra_models.brute_force import Descriptors
from trispectra_models.embedder import Crops, Descriptor, Embedder
from trispectra_models.layout import Floats
from trispectra_models.modalities import MODALITIES, ModalitySet
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Record
from trispectra_training.errors import DatasetError

View = tuple[Record, ModalitySet]
"""A record, seen in some of the modalities that it offers."""


def read_view(reader: CropReader, view: View) -> Crops:
    """A simulated crop depends only on its file's name, so every run and view gets the same one."""
    record, modalities = view
    seed = zlib.crc32(f"{record.identity}/{next(iter(record.paths.values())).stem}".encode())
    return {
        name: [reader.read(record, name, np.random.default_rng([seed, MODALITIES.index(name)]))]
        for name in modalities
    }


class Describer:
    def __init__(self, embedder: Embedder, reader: CropReader, *, workers: int) -> None:
        self.bundle, self.reader = embedder.bundle, reader
        self.embedder, self._workers = embedder, workers
        self._described: dict[View, Descriptor] = {}
        self.refused: dict[Record, str] = {}
        """Records with a crop that the service would refuse, and why."""

    def offers(self, record: Record) -> ModalitySet:
        taken = self.bundle.manifest.routes
        return tuple(name for name in self.reader.offers(record) if name in taken)

    def views(self, records: Sequence[Record], only: ModalitySet | None = None) -> list[View]:
        """Each record as it is on disk or, with `only`, those that offer that set, in that set."""
        if only is not None:
            return [(record, only) for record in records if set(only) <= set(self.offers(record))]
        real = [(each, tuple(m for m in self.offers(each) if m in each.paths)) for each in records]
        return [view for view in real if view[1]]

    def prepare(self, views: Iterable[View]) -> list[View]:
        """Describe whichever of `views` are new, running each crop through its encoder once.

        Returns the views that could be described.
        """
        views = list(views)
        wanted: dict[Record, list[ModalitySet]] = {}
        for record, modalities in dict.fromkeys(views):
            if (record, modalities) not in self._described and record not in self.refused:
                wanted.setdefault(record, []).append(modalities)
        work = list(wanted.items())
        chunks = [work[start : start + 16] for start in range(0, len(work), 16)]
        bar = tqdm(total=len(work), unit="sighting", leave=False, delay=2, disable=None)
        with bar, ThreadPoolExecutor(self._workers) as pool:
            for chunk, vectors in zip(chunks, pool.map(self._describe, chunks), strict=True):
                self._described.update(vectors)
                bar.update(len(chunk))
        return [view for view in views if view in self._described]

    def vectors(self, views: Sequence[View]) -> Floats:
        """Stack the descriptors of prepared views that share a modality set."""
        return np.stack([self._described[view].vector for view in views])

    def descriptor(self, view: View) -> Descriptor:
        return self._described[view]

    def descriptors(self, views: Sequence[View]) -> Descriptors:
        """Those of prepared views, in any modality sets."""
        return Descriptors.of([self.descriptor(view) for view in views])

    def _describe(self, chunk: list[tuple[Record, list[ModalitySet]]]) -> dict[View, Descriptor]:
        views, sightings = [], []
        for record, sets in chunk:
            needed = tuple(name for name in MODALITIES if any(name in each for each in sets))
            try:
                crops = read_view(self.reader, (record, needed))
            except DatasetError as error:
                self.refused[record] = str(error)
                continue
            views += [(record, each) for each in sets]
            sightings += [{name: crops[name] for name in each} for each in sets]
        descriptors = self.embedder.embed(sightings) if sightings else []
        return dict(zip(views, descriptors, strict=True))
