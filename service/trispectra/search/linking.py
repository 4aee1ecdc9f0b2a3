"""Grouping tracks into people, by average linkage on the cosines that the gallery searches by.

A track is one sighting. The cosine at which two are linked is not fixed: it is taken from how
strangers score among these very tracks, so it rises with their number and at a harder site.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product, repeat
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, fcluster, linkage
from scipy.spatial.distance import squareform

from trispectra.search.candidates import Mask, Numbers
from trispectra.search.curve import Curve, Reals, fisher
from trispectra.search.prior import Prior
from trispectra.search.strangers import from_lower_half
from trispectra_models.brute_force import Descriptors, compare
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer

Thresholds = Mapping[tuple[ModalitySet, ModalitySet], float]
"""The cosine that links two tracks, for each pair of sets that has one."""

_FALSE_LINKS = 0.03
"""Of the tracks whose nearest neighbour reaches the threshold, the share that chance explains."""
_ASKING, _CHUNK, _MANY = 512, 256, 10_000
_NEIGHBOURS, _LARGEST_BATCH = 16, 2048
_MOST_EACH = 32
"""A group is compared by its last so many tracks."""
_GROUP_POWER, _FULL_GROUP = 0.5, 3
_DISTINCT = 1.1
"""Two groups are distinct if they are so many times further apart than the wider one is wide."""
_STEPS = np.linspace(0, 0.99, 199)
_NEVER, _LEAST = 1e9, 1e-6


class Tracks(NamedTuple):
    """An entry for each track."""

    descriptors: Descriptors
    """Adapted."""
    groups: Numbers
    """Tracks of one group are one person already."""
    cameras: Numbers
    """-1 where none is known."""
    starts: Numbers
    ends: Numbers
    """Equal to the start, for a track of one moment."""


def fit_thresholds(scorer: Scorer, tracks: Descriptors) -> Thresholds:
    """The lowest cosine at which few nearest neighbours are strangers (Benjamini-Hochberg)."""
    rng, found = np.random.default_rng(0), {}
    for query, enrolled in product(tracks.vectors, repeat=2):
        others = len(tracks.vectors[enrolled]) - (query == enrolled)
        if not others or not scorer.layout.compared(query, enrolled):
            continue
        rows = rng.permutation(len(tracks.vectors[query]))[:_ASKING]
        cosines = scorer.cosines(
            tracks.vectors[query][rows], query, tracks.vectors[enrolled], enrolled
        )
        if query == enrolled:
            cosines[np.arange(len(rows)), rows] = -np.inf
        some = cosines[:, rng.permutation(cosines.shape[1])[:_ASKING]]
        strangers = _strangers(
            fisher(some[some > -np.inf]), Prior.of(scorer, query, enrolled), others
        )
        by_chance = 1 - (1 - strangers.share_above(fisher(_STEPS))) ** others
        reached = np.mean(cosines.max(1)[:, None] >= _STEPS, 0)
        passing = by_chance <= _FALSE_LINKS * np.maximum(reached, 1 / len(rows))
        found[query, enrolled] = float(_STEPS[passing].min(initial=_STEPS[-1]))
    return {(one, other): max(each, found[other, one]) for (one, other), each in found.items()}


def _strangers(scores: Reals, prior: Prior, others: int) -> Curve:
    """Among very many tracks, one person's pairs are too rare to hide the strangers' own tail."""
    assumed = from_lower_half(scores, prior)
    if others < _MANY or len(scores) < _MANY:
        return assumed
    seen = Curve.fit(scores, 100 / min(others, len(scores)), 0, assumed, 0.5)
    return seen if seen.skew < assumed.skew else assumed


def distances(
    scorer: Scorer, thresholds: Thresholds, one: Descriptors, other: Descriptors
) -> Floats:
    """Of each with each: 0 for the same crop, and 1 at the threshold, whatever their sets."""
    found = np.full((len(one), len(other)), 2, np.float32)
    for query, enrolled, cells, cosines in compare(scorer.layout, one, other):
        found[cells] = (1 - cosines).clip(0) / (1 - thresholds.get((query, enrolled), _STEPS[-1]))
    return found


def link(
    scorer: Scorer,
    thresholds: Thresholds,
    tracks: Tracks,
    new: Mask,
    apart: Collection[tuple[int, int]] = (),
) -> list[list[int]]:
    """The groups that are one person, in lists of two or more that each hold a `new` track.

    `apart` holds pairs of groups that are known to be different people.
    """
    groups, linked = tracks.groups.tolist(), []
    pairs = [
        (groups[a], groups[b]) for _, a, b in sorted(_neighbours(scorer, thresholds, tracks, new))
    ]
    for batch in _batches(Counter(groups), pairs):
        linked += _cluster(scorer, thresholds, tracks, np.array(sorted(batch)), apart)
    fresh = set(tracks.groups[new].tolist())
    return sorted(each for each in linked if not fresh.isdisjoint(each))


def _neighbours(
    scorer: Scorer, thresholds: Thresholds, tracks: Tracks, new: Mask
) -> Iterator[tuple[float, int, int]]:
    """(distance, track, track), for the nearest few that each new track could be linked to."""
    everyone, asking = tracks.descriptors, np.flatnonzero(new)
    for start in range(0, len(asking), _CHUNK):
        rows = asking[start : start + _CHUNK]
        chunk = everyone.part(np.isin(np.arange(len(new)), rows))
        for query, enrolled, _, cosines in compare(scorer.layout, chunk, everyone):
            threshold = thresholds.get((query, enrolled), _STEPS[-1])
            for track, row in zip(rows[chunk.positions[query]].tolist(), cosines, strict=True):
                near = np.flatnonzero(row >= np.float32(threshold))
                if len(near) > _NEIGHBOURS:
                    near = near[row[near].argpartition(-_NEIGHBOURS)[-_NEIGHBOURS:]]
                gaps = ((1 - row[near]) / (1 - threshold)).tolist()
                yield from zip(gaps, repeat(track), everyone.positions[enrolled][near].tolist())


def _batches(sizes: Mapping[int, int], pairs: Sequence[tuple[int, int]]) -> Iterator[list[int]]:
    """Groups to cluster together. Chance links chain all tracks up, so the weakest are dropped."""
    joined = DisjointSet(sizes)
    rows = {group: min(size, _MOST_EACH) for group, size in sizes.items()}
    for pair in pairs:
        one, other = (joined[each] for each in pair)
        if one != other and (both := rows[one] + rows[other]) <= _LARGEST_BATCH:
            joined.merge(one, other)
            rows[joined[one]] = both
    batch: list[int] = []
    for component in joined.subsets():
        if len(component) > 1:
            batch += component
        if len(batch) >= _CHUNK:
            yield batch
            batch = []
    if batch:
        yield batch


def _cluster(
    scorer: Scorer,
    thresholds: Thresholds,
    tracks: Tracks,
    groups: Numbers,
    apart: Collection[tuple[int, int]],
) -> list[list[int]]:
    inside = np.flatnonzero(np.isin(tracks.groups, groups))
    owners = np.searchsorted(groups, tracks.groups[inside])
    forbidden = np.zeros((len(groups),) * 2, bool)
    earlier, later = simultaneous(tracks, inside)
    forbidden[owners[earlier], owners[later]] = True
    known = np.array(list(apart), np.int64).reshape(-1, 2)
    forbidden[*np.searchsorted(groups, known[np.isin(known, groups).all(1)]).T] = True

    chosen = np.sort(
        np.concatenate([np.flatnonzero(owners == n)[-_MOST_EACH:] for n in set(owners)])
    )
    some = tracks.descriptors.part(np.isin(np.arange(len(tracks.groups)), inside[chosen]))
    owners, gaps = owners[chosen], distances(scorer, thresholds, some, some).astype(float)
    gaps[(forbidden | forbidden.T)[np.ix_(owners, owners)]] = _NEVER
    # Lower than any two tracks can be, so that a group is whole before anything joins it.
    gaps = np.where(owners[:, None] == owners, 0, gaps + _LEAST)
    people = _cut(linkage(squareform(gaps, checks=False), "average"))
    found = (groups[np.unique(owners[people == each])].tolist() for each in np.unique(people))
    return [each for each in found if len(each) > 1]


def _cut(tree: Reals) -> Numbers:
    """Number each track's person. Two distinct groups must be nearer than a lone track need be.

    One poor view explains a lone track's distance. Several tracks that all keep their distance from
    several others are more often a look-alike's.
    """
    sides, lone = tree[:, :2].astype(int), np.ones(len(tree) + 1)
    smaller = np.r_[lone, tree[:, 3]][sides].min(1)
    distinct = tree[:, 2] > _DISTINCT * np.r_[0 * lone, tree[:, 2]][sides].max(1)
    tree[distinct, 2] *= np.minimum(smaller[distinct], _FULL_GROUP) ** _GROUP_POWER
    return np.asarray(fcluster(tree, 1, "distance"))


def simultaneous(tracks: Tracks, rows: Numbers) -> tuple[Numbers, Numbers]:
    """The pairs among `rows`, by their places in it, that one camera saw at the same moment."""
    pairs = [np.zeros((2, 0), np.int64)]
    cameras, starts, ends = tracks.cameras[rows], tracks.starts[rows], tracks.ends[rows]
    for camera in np.unique(cameras[cameras >= 0]):
        seen = np.flatnonzero(cameras == camera)
        seen = seen[np.argsort(starts[seen])]
        reach = np.searchsorted(starts[seen], ends[seen], "right")
        for first in np.flatnonzero(reach > np.arange(len(seen)) + 1):
            later = seen[first + 1 : reach[first]]
            pairs.append(np.stack([np.full_like(later, seen[first]), later]))
    earlier, later = np.concatenate(pairs, axis=1)
    return earlier, later
