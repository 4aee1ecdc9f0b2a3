"""The index in this process: a partition for each modality set, exact until it grows large."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from trispectra.search.candidates import Search
from trispectra.search.faiss.files import IndexFiles
from trispectra.search.faiss.finders import Compressed, Exact, NewIndex
from trispectra.search.faiss.partition import Partition
from trispectra.search.faiss.rows import Rows
from trispectra.search.faiss.vectors import Vectors
from trispectra.search.ranking import Ranking, rank
from trispectra.storage.descriptors import Entry, cameras_of
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet, set_name
from trispectra_models.scorer import Scorer

logger = logging.getLogger(__name__)

_DEAD_SHARE = 0.25
_OUTLIER_SHARE, _FEWEST_OUTLIERS = 0.005, 256


@dataclass(frozen=True)
class Sizes:
    large_gallery: int = 8192
    large_partition: int = 4096
    """A large partition of a large gallery is compressed."""
    filed: int = 1 << 15
    """From so many rows, a partition keeps its vectors in a file, which is slower to read."""
    segment: int = 1 << 19
    """Each costs a search one call to the GPU, and needs its own room again while it grows."""
    tail: int = 1024
    """Bounds what a GPU copies for one enrolment."""


class LocalIndex:
    """Only one thread may use it. Compressed finders are built on others."""

    def __init__(
        self,
        scorer: Scorer,
        files: IndexFiles,
        new_index: NewIndex,
        *,
        compress: bool,
        builders: int = 1,
        sizes: Sizes = Sizes(),
    ) -> None:
        self.scorer, self.files, self.sizes = scorer, files, sizes
        self._new_index, self._compress = new_index, compress
        self._partitions: dict[ModalitySet, Partition] = {}
        self._builders = ThreadPoolExecutor(builders, "compress")

    @property
    def compressed(self) -> list[ModalitySet]:
        return [key for key, own in self._partitions.items() if isinstance(own.finder, Compressed)]

    def start_early(self, partition: Partition) -> None:
        """Compress a partition that is being loaded, while the next is. Any thread may call it."""
        if self._compress and len(partition) >= self.sizes.large_gallery:
            self._rebuild_if_due(partition, compress=True)

    def replace(self, scorer: Scorer, partitions: dict[ModalitySet, Partition]) -> None:
        """Take a new scorer, with the partitions that were loaded for it."""
        for modalities in partitions.keys() & self._partitions.keys():
            self._partitions[modalities].vectors.close()
        self.scorer = scorer
        self._partitions.update(partitions)
        self.rebuild_as_needed(wait=bool(partitions))
        filed = [key for key, each in self._partitions.items() if each.vectors.in_file]
        self.files.keep_only(scorer, filed)

    def add(self, modalities: ModalitySet, entries: Sequence[Entry], vectors: Floats) -> None:
        if modalities not in self._partitions:
            self._partitions[modalities] = Partition(Rows(), Vectors(vectors.shape[1]))
        partition = self._partitions[modalities]
        was_small = len(partition) < self.sizes.filed
        cameras = cameras_of(entries)
        stamps = np.array(list(map(self.scorer.stamp, cameras)))
        partition.add(entries, self.scorer.adapt(vectors, modalities, cameras), stamps)
        grew = was_small and len(partition) >= self.sizes.filed
        if grew and not partition.vectors.in_file:
            with suppress(OSError):  # With no room for a file, memory serves.
                partition.vectors.move_to(self.files.open(self.scorer, modalities))

    def adapt_again(
        self, modalities: ModalitySet, entries: Sequence[Entry], vectors: Floats
    ) -> None:
        self._partitions[modalities].remove([entry[0] for entry in entries])
        self.add(modalities, entries, vectors)

    def remove(self, ids: Sequence[int]) -> None:
        for partition in self._partitions.values():
            partition.remove(ids)

    def move(self, owners: Mapping[int, int]) -> None:
        """Each sighting's new identity, by its id."""
        for partition in self._partitions.values():
            partition.move(owners)

    def check_files(self) -> None:
        for partition in self._partitions.values():
            partition.vectors.check()

    def search(self, searches: Sequence[Search]) -> list[Ranking]:
        return rank(self.scorer, self._partitions, searches)

    def rebuild_as_needed(self, *, wait: bool = False) -> None:
        """Start the rebuilds that are due and take up those that are done."""
        large = sum(map(len, self._partitions.values())) >= self.sizes.large_gallery
        for modalities, partition in list(self._partitions.items()):
            if not len(partition):
                self._partitions.pop(modalities).vectors.close(discard=True)
            elif not partition.rebuilding:
                big = len(partition) >= self.sizes.large_partition
                self._rebuild_if_due(partition, compress=self._compress and large and big)
        for modalities, partition in self._partitions.items():
            job = partition.rebuilding
            if job and (wait or job.done() or not partition.finder):
                partition.install(job.result())
                if isinstance(partition.finder, Compressed):
                    logger.info("Compressed %d %s sightings.", len(partition), set_name(modalities))

    def close(self) -> None:
        self._builders.shutdown(cancel_futures=True)
        for partition in self._partitions.values():
            partition.vectors.close()

    def _rebuild_if_due(self, partition: Partition, *, compress: bool) -> None:
        finder, rows = partition.finder, partition.rows
        due = not finder or rows.dead > _DEAD_SHARE * rows.count
        if isinstance(finder, Compressed):
            new_outliers = finder.outliers - partition.built_outliers
            drifted = new_outliers > max(_FEWEST_OUTLIERS, _OUTLIER_SHARE * rows.count)
            due = due or drifted or rows.count > 2 * partition.built_from
        elif compress:
            due = True
        if due and compress:
            job = partition.plan_rebuild(Compressed, Compressed.SAMPLE)
            partition.rebuilding = self._builders.submit(job)
        elif due:
            tail = 0 if self._compress else self.sizes.tail  # The CPU's index grows in place.
            exact = Exact(self._new_index, self.sizes.segment, tail)
            job = partition.plan_rebuild(lambda _: exact, 0)
            partition.install(job())
