"""Finding the named identity, if any, that a group of unnamed tracks could be linked to."""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.sparse import csr_array

from trispectra.search.candidates import Mask, Numbers
from trispectra.search.link_thresholds import Thresholds, distances
from trispectra.search.linking import Tracks, simultaneous
from trispectra_models.brute_force import Descriptors
from trispectra_models.scorer import Scorer

_CELLS = 1 << 23


def suggest(
    scorer: Scorer,
    thresholds: Thresholds,
    tracks: Tracks,
    asking: Mask,
    named: Mask,
    apart: Collection[tuple[int, int]],
) -> Iterator[tuple[float, int, int]]:
    """(mean distance, group, named group), for the nearest whose mean distance is under 1."""
    if not (asking.any() and named.any()):
        return
    groups, own, shares = _means(tracks, asking)
    people, theirs, their_shares = _means(tracks, named)
    order = np.argsort(tracks.groups, kind="stable")
    in_order, step = tracks.groups[order], max(1, _CELLS // len(theirs))

    def seen_together(*pair: int) -> bool:
        first, second = (order[slice(*np.searchsorted(in_order, [g, g + 1]))] for g in pair)
        earlier, later = simultaneous(tracks, np.r_[first, second])
        return bool(np.any((earlier < len(first)) != (later < len(first))))

    for start in range(0, len(groups), step):
        some = shares[start : start + step]
        used = np.isin(np.arange(len(own)), some.indices)
        gaps = some[:, used] @ distances(scorer, thresholds, own.part(used), theirs)
        for group, row in zip(groups[start:].tolist(), gaps @ their_shares.T, strict=False):
            near = np.flatnonzero(row < 1)
            for each in near[np.argsort(row[near])]:
                if (pair := (group, int(people[each]))) not in apart and not seen_together(*pair):
                    yield float(row[each]), *pair
                    break


def _means(tracks: Tracks, kept: Mask) -> tuple[Numbers, Descriptors, csr_array]:
    """The groups, each one's mean in each modality set, and those means' shares of their group.

    A distance is linear in the cosine, so that of two means is the mean of their tracks'.
    """
    groups, sizes = np.unique(tracks.groups[kept], return_counts=True)
    vectors, positions, rows, weights = {}, {}, list[int](), list[float]()
    for modalities, at in tracks.descriptors.positions.items():
        if len(chosen := np.flatnonzero(kept[at])):
            owners = np.searchsorted(groups, tracks.groups[at[chosen]])
            present, number, counts = np.unique(owners, return_inverse=True, return_counts=True)
            entries = (1 / counts[number]).astype(np.float32), (number, chosen)
            averaging = csr_array(entries, (len(present), len(at)))
            vectors[modalities] = averaging @ tracks.descriptors.vectors[modalities]
            positions[modalities] = len(rows) + np.arange(len(present))
            rows += present.tolist()
            weights += (counts / sizes[present]).tolist()
    shares = csr_array((np.array(weights, np.float32), (rows, np.arange(len(rows)))))
    return groups, Descriptors(vectors, positions), shares
