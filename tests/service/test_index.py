"""The index, on a CPU index that is made to behave as a GPU one, and on a GPU under `-m gpu`."""

from functools import partial

import numpy as np
import pytest

from trispectra.devices import cpu_index, open_device
from trispectra.gallery.filters import Filter
from trispectra.gallery.index import Entry, Index, Search
from trispectra_models.bundle import SHIPPED, Bundle
from trispectra_models.embedder import Descriptor

BUNDLE, RGB = Bundle.open(SHIPPED), ("rgb",)


class LikeGpu:
    """No ids, no removal, no selectors, no empty calls, and at most 2,048 results."""

    def __init__(self, size):
        self._index = cpu_index(size)

    @property
    def ntotal(self):
        return self._index.ntotal

    def add(self, vectors):
        assert len(vectors)
        self._index.add(vectors)

    def search(self, probes, k):
        assert len(probes)
        assert 0 < k <= 2048
        return self._index.search(probes, k)

    def reconstruct_batch(self, positions):
        assert len(positions)
        return self._index.reconstruct_batch(positions)


@pytest.fixture(scope="module")
def new_index(device):
    return LikeGpu if device == "cpu" else open_device(BUNDLE, device).new_index


def units(values):
    return (values / np.linalg.norm(values, axis=-1, keepdims=True)).astype("f2").astype("f4")


@pytest.fixture(params=[700, 32768])
def filled(request, new_index):
    """Identity 0 owns 5,000 rows that are all nearer to the probe than anyone else's."""
    rng = np.random.default_rng(0)
    probe, owners = units(rng.normal(size=512)), rng.permutation([0] * 5000 + [*range(1, 301)] * 10)
    vectors = units(rng.normal(size=(8000, 512)) + 30 * probe * (owners == 0)[:, None])
    entries = [Entry(n + 1, int(owner), f"c{n % 500}", n) for n, owner in enumerate(owners)]
    index = Index(BUNDLE, new_index, request.param)
    index.names.update({n: str(n) for n in range(301)})
    index.add(RGB, entries, vectors)
    scored = dict(zip(entries, (vectors @ probe).tolist(), strict=True))
    return index, scored, partial(Search, Descriptor(RGB, probe))


def check(ranking, scored, k, within):
    best = {}
    for entry, score in scored.items():
        timely = (within.since or 0) <= entry.captured_at <= (within.until or 10**9)
        if timely and (not within.cameras or entry.camera in within.cameras):
            best[entry.identity_id] = max(score, best.get(entry.identity_id, -1))
    scores = [match.score for match in ranking.matches]
    assert scores == pytest.approx(sorted(best.values(), reverse=True)[:k], abs=1e-3)
    assert scores == pytest.approx([best[n] for n in ranking.identity_ids], abs=1e-3)
    assert len(set(ranking.identity_ids)) == len(scores)


CASES = [
    (1, Filter()),
    (10, Filter()),
    (1000, Filter()),
    (10, Filter(("c7",))),
    (10, Filter(("nowhere",))),
    (20, Filter(since=4000)),
    (5, Filter(("c1", "c2"), 100, 3000)),
]


def test_searches_equal_brute_force_as_rows_are_erased(filled):
    index, scored, search = filled
    rng = np.random.default_rng(1)
    for share in (0, 0.1, 0.3, 0.9, 1):
        erased = [entry for entry in scored if rng.random() < share]
        index.remove([entry.id for entry in erased])
        for entry in erased:
            del scored[entry]
        rankings = index.search([search(k, within) for k, within in CASES])
        for ranking, (k, within) in zip(rankings, CASES, strict=True):
            check(ranking, scored, k, within)
        assert index.sightings == len(scored)


def test_a_search_is_the_same_alone_and_in_a_batch(filled):
    index, _, search = filled
    searches = [search(k, within) for k, within in CASES]
    together = [ranking.identity_ids[:5] for ranking in index.search(searches)]
    assert [index.search([each])[0].identity_ids[:5] for each in searches] == together
