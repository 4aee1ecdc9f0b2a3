"""Finders: FAISS indexes that name a probe's nearest rows by position, exactly or roughly."""

from collections.abc import Callable
from typing import Any, Protocol

import faiss
import numpy as np

from trispectra.index.search import Numbers
from trispectra_models.layout import Floats

NewIndex = Callable[[int], Any]
"""Makes an empty, exact, fp16 inner-product FAISS index for so many dimensions."""


class Finder(Protocol):
    most: int
    """The most rows that one search may ask for."""
    an_identity: int
    """How many to ask for at first, for each identity wanted."""

    def add(self, vectors: Floats) -> None: ...

    def search(self, probes: Floats, fetch: int) -> tuple[Floats, Numbers]: ...

    def slack(self, probes: Floats) -> Floats | None:
        """By how much each probe's cosines may be too low; None if they are exact."""


class Exact:
    """Uses only what a GPU's flat index offers.

    That ignores selectors, cannot remove rows or take ids, returns at most 2,048 results and copies
    itself on every add. Hence a list of bounded segments, with rows numbered by position.
    """

    most, an_identity = 2048, 16

    def __init__(self, new_index: NewIndex, segment_rows: int) -> None:
        self._new_index, self._segment_rows = new_index, segment_rows
        self._segments: list[Any] = []

    def add(self, vectors: Floats) -> None:
        while len(vectors):
            if not self._segments or self._segments[-1].ntotal == self._segment_rows:
                self._segments.append(self._new_index(vectors.shape[1]))
            room = self._segment_rows - self._segments[-1].ntotal
            self._segments[-1].add(vectors[:room])
            vectors = vectors[room:]

    def search(self, probes: Floats, fetch: int) -> tuple[Floats, Numbers]:
        found = [each.search(probes, min(fetch, each.ntotal)) for each in self._segments]
        if len(found) == 1:
            return found[0][0], found[0][1]
        cosines = np.hstack([cosines for cosines, _ in found])
        positions = np.hstack([rows + n * self._segment_rows for n, (_, rows) in enumerate(found)])
        best = np.argsort(-cosines, 1)[:, :fetch]
        return np.take_along_axis(cosines, best, 1), np.take_along_axis(positions, best, 1)

    def slack(self, probes: Floats) -> None:
        return None


class Compressed:
    """Two bits for each of the directions that hold most of the variance, in a fast-scan index.

    A random rotation of those directions leaves them all about equally and normally spread, so one
    fixed quantiser suits them all and nothing needs k-means.
    """

    most, an_identity = 1 << 15, 64
    SAMPLE = 4096

    _KEPT_VARIANCE, _FEWEST_KEPT = 0.92, 128
    _LEVELS = np.array([-1.5104, -0.4528, 0.4528, 1.5104], np.float32)
    _LOST = 0.1175
    """Lloyd and Max's four levels for a unit normal, and the share of variance that they lose."""
    _SIGMAS, _SURE_SIGMAS, _SURE_ROWS = 2.4, 4, 50_000
    """Among few rows, so few nearly tie that a wider slack costs next to nothing."""

    def __init__(self, sample: Floats) -> None:
        self._mean = sample.mean(0)
        centred, size = sample - self._mean, sample.shape[1]
        variances, directions = np.linalg.eigh(centred.T @ centred / len(sample))
        variances, directions = variances[::-1].clip(1e-12), directions[:, ::-1]
        needed = 1 + int(np.searchsorted(variances.cumsum(), self._KEPT_VARIANCE * variances.sum()))
        kept = min(max(-(-needed // 16) * 16, self._FEWEST_KEPT), size - size % 2)
        rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(kept, kept)))[0]
        self._basis = np.ascontiguousarray(directions[:, :kept] @ rotation, np.float32)
        self._spreads = (centred @ self._basis).std(0).clip(1e-6)
        self._left_out = float(variances[kept : kept + size // 8].mean()) if kept < size else 0
        codebook = faiss.IndexPQ(kept, kept // 2, 4, faiss.METRIC_INNER_PRODUCT)
        grid = np.stack(np.meshgrid(self._LEVELS, self._LEVELS), -1)
        faiss.copy_array_to_vector(np.tile(grid.ravel(), kept // 2), codebook.pq.centroids)
        codebook.is_trained = True
        self._codebook = codebook  # The index points to it.
        self._index = faiss.IndexPQFastScan(codebook)  # type: ignore[arg-type]
        self.misfits = 0
        """Rows that lie mostly outside the kept directions, as a new kind of camera's may."""

    def add(self, vectors: Floats) -> None:
        kept = vectors @ self._basis - self._mean @ self._basis
        self.misfits += int(np.sum(np.vecdot(kept, kept) < 0.7 * (self._spreads @ self._spreads)))
        self._index.add(kept / self._spreads)

    def search(self, probes: Floats, fetch: int) -> tuple[Floats, Numbers]:
        # Quantising shrinks each value by the share that it loses, on average.
        weights = probes @ self._basis * (self._spreads / (1 - self._LOST))
        guesses, positions = self._index.search(weights, fetch)
        return guesses + (probes @ self._mean)[:, None], positions

    def slack(self, probes: Floats) -> Floats:
        kept = np.square(probes @ self._basis)
        rounding = kept @ np.square(self._spreads) * (self._LOST / (1 - self._LOST))
        outside = (np.vecdot(probes, probes) - kept.sum(1)).clip(0) * self._left_out
        sigmas = self._SURE_SIGMAS if self._index.ntotal < self._SURE_ROWS else self._SIGMAS
        slack: Floats = sigmas * np.sqrt(rounding + outside)
        return slack
