"""A partition's adapted descriptors in fp16, each in a slot that it keeps until it is erased.

A large partition keeps them in a file, which the system may page out and which spares the next
start from unsealing every row. The file is only a cache: a record that is missing or fails its
checksum is read from the database again, so appending needs no sync. The checksum takes in the
*stamp* of the sighting's camera, so a vector that was adapted with an earlier mean fails it too.
"""

import logging
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import IO, Any

import faiss
import numpy as np
from numpy.typing import NDArray

from trispectra.domain.errors import StoreError
from trispectra.search.candidates import Numbers
from trispectra.search.faiss.mapped import MappedReader
from trispectra_models.layout import Floats

logger = logging.getLogger(__name__)

Records = NDArray[np.uint64]
"""A row holds the sighting's id, a checksum, and then the vector."""

_GROWTH, _CHUNK, _SCORED_AT_ONCE = 1.25, 4096, 256
_CHANGED = "an index file has been changed or cannot be read, and is being mended; try again"


class Vectors:
    def __init__(self, size: int) -> None:
        self.size = size
        self._records: Records = np.zeros((0, 2 + -(-size // 4)), np.uint64)
        """Where this is a file's map, only `_read` may touch its contents."""
        self._reader = MappedReader()
        self._file: IO[bytes] | None = None
        self._free: list[int] = []
        self._end = 0
        self._modified = 0
        """When this process last wrote the file."""

    @property
    def in_file(self) -> bool:
        return self._file is not None

    def check(self) -> None:
        """Raises if anything else has written to the file, or cut it."""
        if self._file and self._status(self._file).st_mtime_ns != self._modified:
            raise StoreError(_CHANGED)

    def adopt(self, file: IO[bytes], ids: Numbers, stamps: Numbers) -> Numbers:
        """Take over a file. Give the slot of each of `ids`, or -1, and wipe all else in it."""
        self._file = file
        self._map(os.fstat(file.fileno()).st_size // self._record_bytes)
        heads = [np.stack([*each[:, :2].T, _checksums(each)]) for each in self._in_chunks()]
        stored, checks, sums = np.hstack(heads)
        stored = stored.astype(np.int64)
        slots, places = np.full(len(ids), -1), np.searchsorted(ids, stored).clip(max=len(ids) - 1)
        stamped = sums + stamps[places].astype(np.uint64)
        sound = np.flatnonzero((ids[places] == stored) & (checks == stamped))
        slots[places[sound]] = sound
        spare = np.ones(len(stored), bool)
        spare[slots[slots >= 0]] = False
        self._end, used = len(stored), (checks | sums) != 0
        self._free = np.flatnonzero(spare & ~used)[::-1].tolist()
        self.wipe(np.flatnonzero(spare & used))
        return slots

    def move_to(self, file: IO[bytes]) -> None:
        records, self._file = self._records, file
        try:
            self._map(len(records))
            self._write(0, records[: self._end])
            self._note_write()
        except OSError as error:
            self._records = records
            self._leave_file(error)

    def put(self, ids: Numbers, vectors: Floats, stamps: Numbers) -> Numbers:
        records = np.zeros((len(ids), self._records.shape[1]), np.uint64)
        records[:, 0] = ids
        self._bytes(records)[:] = _codec(self.size).compute_codes(vectors)
        records[:, 1] = _checksums(records) + stamps.astype(np.uint64)
        reused = [self._free.pop() for _ in range(min(len(ids), len(self._free)))]
        start, self._end = self._end, self._end + len(ids) - len(reused)
        slots = np.array([*reused, *range(start, self._end)], np.int64)
        self._store(slots, records)
        return slots

    def get(self, slots: Numbers) -> Floats:
        """Another thread may call this. It gets garbage only for a slot that has been wiped."""
        return self._decode(slots, 0, self.size)

    def score(self, slots: Numbers, probe: Floats) -> Floats:
        """A probe from another modality set is zero in most blocks, and those are not read."""
        used, cosines = np.flatnonzero(probe), np.zeros(len(slots), np.float32)
        start, end = (int(used[0]), int(used[-1]) + 1) if len(used) else (0, 1)
        for first in range(0, len(slots), _SCORED_AT_ONCE):
            some = slice(first, first + _SCORED_AT_ONCE)
            cosines[some] = self._decode(slots[some], start, end) @ probe[start:end]
        return cosines

    def wipe(self, slots: Numbers) -> None:
        self._store(slots, np.zeros((len(slots), self._records.shape[1]), np.uint64))
        self._free += slots.tolist()
        if self._file and len(slots):
            os.fsync(self._file.fileno())

    def close(self, *, discard: bool = False) -> None:
        file, self._file = self._file, None
        if file:
            file.close()
            if discard and isinstance(file.name, str):
                Path(file.name).unlink(missing_ok=True)

    @property
    def _record_bytes(self) -> int:
        return int(self._records.shape[1]) * 8

    def _bytes(self, records: Records) -> NDArray[np.uint8]:
        return records.view(np.uint8)[:, 16 : 16 + 2 * self.size]

    def _decode(self, slots: Numbers, start: int, end: int) -> Floats:
        """Those dimensions. Whole words are read, and four lie in each."""
        words = self._read(slots, slice(2 + start // 4, 2 + -(-end // 4)))
        vectors: Floats = _codec(4 * words.shape[1]).decode(words.view(np.uint8))
        return vectors[:, start % 4 :][:, : end - start]

    def _read(self, slots: Numbers, words: slice = slice(None)) -> Records:
        records = self._records
        try:
            is_mapped = isinstance(records, np.memmap)
            return self._reader.take(records, slots, words) if is_mapped else records[slots, words]
        except OSError:
            self._modified = -1  # So that `check` fails too, even if the disk alone is at fault.
            raise StoreError(_CHANGED) from None

    def _in_chunks(self) -> Iterator[Records]:
        count = len(self._records)
        for start in range(0, count, _CHUNK):
            yield self._read(np.arange(start, min(start + _CHUNK, count)))

    def _store(self, slots: Numbers, records: Records) -> None:
        capacity = max(self._end, int(len(self._records) * _GROWTH), 64)
        if self._file:
            self.check()
            try:
                if self._end > len(self._records):
                    self._map(capacity)
                starts = np.flatnonzero(np.diff(slots, prepend=-2) != 1).tolist()
                for start, end in zip(starts, [*starts[1:], len(slots)], strict=False):
                    self._write(int(slots[start]), records[start:end])
                self._note_write()
                return
            except OSError as error:
                self._leave_file(error)
        if self._end > len(self._records):
            self._records = np.pad(self._records, [(0, capacity - len(self._records)), (0, 0)])
        self._records[slots] = records

    def _map(self, capacity: int) -> None:
        assert self._file
        capacity = max(capacity, 1)
        self._file.truncate(capacity * self._record_bytes)
        shape = capacity, self._records.shape[1]
        self._records = np.memmap(self._file, np.uint64, "r", shape=shape)
        self._note_write()

    def _note_write(self) -> None:
        assert self._file
        self._modified = self._status(self._file).st_mtime_ns

    def _status(self, file: IO[bytes]) -> os.stat_result:
        mapped, status = self._records.nbytes, os.fstat(file.fileno())
        if status.st_size < mapped:
            raise StoreError(_CHANGED)
        return status

    def _write(self, slot: int, records: Records) -> None:
        """Not through the map, where a full disk would be a fatal signal instead of an error."""
        assert self._file
        self._file.seek(slot * self._record_bytes)
        if self._file.write(records.data) != records.nbytes:
            raise OSError("the write was cut short")

    def _leave_file(self, error: OSError) -> None:
        logger.warning("An index file cannot be written (%s), so it moves into memory.", error)
        self._records = self._read(np.arange(len(self._records)))
        self.close(discard=True)


@cache
def _codec(size: int) -> Any:
    return faiss.ScalarQuantizer(size, faiss.ScalarQuantizer.QT_fp16)


def _checksums(records: Records) -> Records:
    """0 for an empty slot."""
    sums: Records = records[:, 2:].sum(1) + records[:, 0]
    return sums
