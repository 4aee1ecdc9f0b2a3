"""Grouping tracks into people, by average linkage on the cosines that the gallery searches by.

A track is one sighting. Distances are in units of the threshold, so two tracks link at about 1.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, fcluster, linkage
from scipy.spatial.distance import squareform

from trispectra.search.candidates import Mask, Numbers
from trispectra.search.curve import Reals
from trispectra.search.link_thresholds import Thresholds, distances
from trispectra.search.neighbours import nearest
from trispectra_models.brute_force import Descriptors
from trispectra_models.layout import Floats
from trispectra_models.scorer import Scorer

_NEIGHBOURS, _SMALLEST_BATCH, _LARGEST_BATCH = 24, 256, 2048
_MOST_EACH = 32
"""A group is compared by its last so many tracks."""
_RIVALS, _USUAL_RIVAL, _REACH = 4, 1.2, 1.3
"""How many of a track's nearest rivals count, their usual distance, and the furthest sought."""
_LINKABLE = 1 + _REACH - _USUAL_RIVAL
"""Tracks with no rival at all are linked up to here."""
_GROUP_POWER, _FULL_GROUP = 0.5, 3
_DISTINCT = 1.05
"""Two groups are distinct if they are so many times further apart than the wider one is wide."""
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


class _Neighbours(NamedTuple):
    """A row for each track. A place that no neighbour fills has the track itself, at `_REACH`."""

    tracks: Numbers
    gaps: Floats
    sought: Mask
    """They are sought only for new tracks."""

    def pairs(self) -> Numbers:
        """[pairs, 2]: the tracks that could be linked, the nearest first."""
        rows, places = np.nonzero(self.gaps <= _LINKABLE)
        return np.stack([rows, self.tracks[rows, places]], 1)[np.argsort(self.gaps[rows, places])]

    def crowding(self, rows: Numbers, people: Numbers) -> Reals:
        """How much nearer than usual each track's rivals are: its neighbours of other `people`.

        `people` is 0 for a track outside the batch. If near enough to link, that may be the person.
        """
        whose, gaps = people[self.tracks[rows]], self.gaps[rows]
        own = (whose == people[rows, None]) | ((whose == 0) & (gaps <= _LINKABLE))
        rivals = np.sort(np.where(own, _REACH, gaps))[:, :_RIVALS]
        return np.where(self.sought[rows], _USUAL_RIVAL - rivals.mean(1), 0)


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
    found = nearest(scorer, thresholds, tracks.descriptors, new, _NEIGHBOURS, _REACH)
    near, linked = _Neighbours(*found, new), []
    for batch in _batches(Counter(tracks.groups.tolist()), tracks.groups[near.pairs()].tolist()):
        linked += _cluster(scorer, thresholds, tracks, near, np.array(sorted(batch)), apart)
    fresh = set(tracks.groups[new].tolist())
    return sorted(each for each in linked if not fresh.isdisjoint(each))


def _batches(sizes: Mapping[int, int], pairs: Iterable[list[int]]) -> Iterator[list[int]]:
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
        if len(batch) >= _SMALLEST_BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def _cluster(
    scorer: Scorer,
    thresholds: Thresholds,
    tracks: Tracks,
    near: _Neighbours,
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
    # Among many who dress alike, a short distance says less. A first grouping shows which of a
    # track's neighbours are other people, so that someone who is seen often is not their own rival.
    first = np.zeros(len(groups), np.int64)
    first[owners] = fcluster(_tree(gaps, owners), 1, "distance")
    everyone = np.zeros(len(tracks.groups), np.int64)
    everyone[inside] = first[np.searchsorted(groups, tracks.groups[inside])]
    crowding = near.crowding(inside[chosen], everyone)
    people = _cut(_tree(gaps + (crowding[:, None] + crowding) / 2, owners))
    found = (groups[np.unique(owners[people == each])].tolist() for each in np.unique(people))
    return [each for each in found if len(each) > 1]


def _tree(gaps: Reals, owners: Numbers) -> Reals:
    # Lower than any two tracks can be, so that a group is whole before anything joins it.
    gaps = np.where(owners[:, None] == owners, 0, gaps.clip(_LEAST))
    return np.asarray(linkage(squareform(gaps, checks=False), "average"))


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
