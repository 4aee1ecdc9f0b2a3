"""Finders: FAISS indexes that name a probe's nearest rows by position, exactly or roughly."""

from collections.abc import Callable
from typing import Any, Protocol

import faiss
import numpy as np

from trispectra.search.candidates import Numbers
from trispectra_models.layout import Floats

NewIndex = Callable[[int], Any]
"""Makes an empty, exact, fp16 inner-product FAISS index for so many dimensions."""


class Finder(Protocol):
    most: int
    """The most rows that one search may ask for."""
    rows_per_identity: int
    """How many to ask for at first, for each identity wanted."""
    exact: bool

    @property
    def outliers(self) -> int:
        """How many rows it has had to set aside, which slows its searches."""

    def add(self, vectors: Floats) -> None: ...

    def search(self, probes: Floats, fetch: int) -> tuple[Floats, Numbers]:
        """The best rows' cosines, or if not `exact` ceilings on them, and their positions."""


class Exact:
    """Uses only what a GPU's flat index offers.

    That ignores selectors, cannot remove rows or take ids, returns at most 2,048 results and copies
    itself on every add. Hence rows are numbered by position, and lie in segments that are sealed
    once full. New rows gather in a small *tail*, so that a segment is copied once for many of them.
    """

    most, rows_per_identity, exact, outliers = 2048, 16, True, 0

    def __init__(self, new_index: NewIndex, segment_rows: int, tail_rows: int) -> None:
        self._new_index, self._segment_rows, self._tail_rows = new_index, segment_rows, tail_rows
        self._segments: list[Any] = []
        self._tail: Any = None
        self._in_tail: list[Floats] = []

    def add(self, vectors: Floats) -> None:
        self._in_tail.append(vectors)
        if len(vectors) + (self._tail.ntotal if self._tail else 0) < self._tail_rows:
            self._tail = self._tail or self._new_index(vectors.shape[1])
            self._tail.add(vectors)
            return
        vectors, self._tail, self._in_tail = np.concatenate(self._in_tail), None, []
        while len(vectors):
            if not self._segments or self._segments[-1].ntotal == self._segment_rows:
                self._segments.append(self._new_index(vectors.shape[1]))
            room = self._segment_rows - self._segments[-1].ntotal
            self._segments[-1].add(vectors[:room])
            vectors = vectors[room:]

    def search(self, probes: Floats, fetch: int) -> tuple[Floats, Numbers]:
        found, start = [], 0
        for index in filter(None, [*self._segments, self._tail]):
            cosines, rows = index.search(probes, min(fetch, index.ntotal))
            found.append((cosines, rows + start))
            start += index.ntotal
        return _best_of(found, fetch)


class Compressed:
    """FAISS's fast-scan product quantiser, over the directions that hold most of the variance.

    A random rotation spreads the variance evenly over those, and each pair of them gets four bits.

    The codes' error is known only for rows like those that they were fitted on. Any other row, such
    as a new kind of camera's, is an *outlier*: it is kept whole, and scanned exactly.
    """

    most, rows_per_identity, exact = 1 << 15, 64, False
    SAMPLE = 5120

    _KEPT_VARIANCE, _FEWEST_KEPT = 0.92, 128
    _K_MEANS_ROUNDS = 10
    _SIGMAS, _SURE_SIGMAS, _SURE_ROWS = 2.6, 4, 50_000
    """Among few rows, so few nearly tie that a wider slack costs next to nothing."""
    _TOLERANCE = 0.12
    """The share of the total variance by which a row's shortfall may pass the median row's."""
    _ROUNDING = 1e-5

    def __init__(self, sample: Floats) -> None:
        self._mean = sample.mean(0)
        # Directions fit their own rows too well, so the errors are measured on other rows.
        unseen, fitted = np.split(sample - self._mean, [len(sample) // 5])
        size = sample.shape[1]
        variances, directions = np.linalg.eigh(fitted.T @ fitted / len(fitted))
        variances, directions = variances[::-1].clip(1e-12), directions[:, ::-1]
        needed = 1 + int(np.searchsorted(variances.cumsum(), self._KEPT_VARIANCE * variances.sum()))
        kept = min(max(-(-needed // 16) * 16, self._FEWEST_KEPT), size - size % 2)
        rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(kept, kept)))[0]
        self._basis = np.ascontiguousarray(directions[:, :kept] @ rotation, np.float32)
        outside = unseen @ directions[:, kept : kept + size // 8]
        self._left_out = float(np.square(outside).mean()) if kept < size else 0

        self._coder: Any = faiss.IndexPQ(kept, kept // 2, 4, faiss.METRIC_INNER_PRODUCT)
        clustering = self._coder.pq.cp
        clustering.niter, clustering.min_points_per_centroid = self._K_MEANS_ROUNDS, 1
        self._coder.train(fitted @ self._basis)
        self._codes = self._packed()
        exact = unseen @ self._basis
        rounded = self._coder.sa_decode(self._coder.sa_encode(exact))
        # Quantising shrinks the values, on average, and the gain makes up for it.
        self._gain = float((np.vdot(exact, exact) + 1e-9) / (np.vdot(exact, rounded) + 1e-9))
        self._errors = np.square(exact - self._gain * rounded).mean(0)
        usual = np.median(self._shortfalls(unseen, exact, rounded))
        self._worst_shortfall = usual + self._TOLERANCE * variances.sum()

        self._whole = faiss.IndexScalarQuantizer(
            size, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )
        self._codes_before: Numbers = np.zeros(0, np.int64)
        """For each outlier, how many coded rows came before it."""

    @property
    def outliers(self) -> int:
        return len(self._codes_before)

    def add(self, vectors: Floats) -> None:
        centred = vectors - self._mean
        kept = centred @ self._basis
        codes = self._coder.sa_encode(kept)
        shortfalls = self._shortfalls(centred, kept, self._coder.sa_decode(codes))
        outlying = shortfalls > self._worst_shortfall
        if outlying.any():
            before = self._codes.ntotal + np.cumsum(~outlying)[outlying]
            self._codes_before = np.concatenate([self._codes_before, before])
            self._whole.add(vectors[outlying])
        if not outlying.all():
            # A fast-scan index takes ready codes only by a merge. Its `add` would code them again.
            self._coder.add_sa_codes(codes[~outlying])
            self._codes.merge_from(self._packed())

    def search(self, probes: Floats, fetch: int) -> tuple[Floats, Numbers]:
        found = []
        if self._codes.ntotal:
            kept = probes @ self._basis
            guesses, rows = self._codes.search(self._gain * kept, min(fetch, self._codes.ntotal))
            ceilings = guesses + (probes @ self._mean + self._slack(probes, kept))[:, None]
            found.append((ceilings, rows + np.searchsorted(self._codes_before, rows, "right")))
        if self.outliers:
            cosines, rows = self._whole.search(probes, min(fetch, self.outliers))
            found.append((cosines + self._ROUNDING, rows + self._codes_before[rows]))
        return _best_of(found, fetch)

    def _packed(self) -> Any:
        """The coder's rows, moved to a fast-scan index."""
        packed = faiss.IndexPQFastScan(self._coder)
        self._coder.reset()
        return packed

    def _shortfalls(self, centred: Floats, kept: Floats, rounded: Floats) -> Floats:
        """By how much each row's code understates the row's product with itself.

        That takes in both what lies outside the kept directions and what the quantiser clips.
        """
        estimates = self._gain * np.vecdot(kept, rounded)
        shortfalls: Floats = np.vecdot(centred, centred) - estimates
        return shortfalls

    def _slack(self, probes: Floats, kept: Floats) -> Floats:
        """By how much each probe's estimates may be too low."""
        squares = np.square(kept)
        rounding = squares @ self._errors
        outside = (np.vecdot(probes, probes) - squares.sum(1)).clip(0) * self._left_out
        sigmas = self._SURE_SIGMAS if self._codes.ntotal < self._SURE_ROWS else self._SIGMAS
        slack: Floats = sigmas * np.sqrt(rounding + outside)
        return slack


def _best_of(found: list[tuple[Floats, Numbers]], fetch: int) -> tuple[Floats, Numbers]:
    """Merge lists that are each best first."""
    if len(found) == 1:
        return found[0]
    values, positions = (np.concatenate(each, 1) for each in zip(*found, strict=True))
    best = np.arange(len(values))[:, None], (-values).argsort(1, kind="stable")[:, :fetch]
    return values[best], positions[best]
