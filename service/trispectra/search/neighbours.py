"""Each new track's nearest others, found exactly, with each pair of tracks scored once.

Distances are in units of the linking threshold.
"""

from typing import NamedTuple

import numpy as np

from trispectra.search.candidates import Mask, Numbers
from trispectra.search.link_thresholds import Thresholds, unit_of
from trispectra_models.brute_force import Descriptors
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer

_TILE = 1024


class _Tile(NamedTuple):
    """Some tracks of one modality set."""

    modalities: ModalitySet
    rows: Numbers
    """Of that set's vectors."""
    tracks: Numbers


class _Nearest:
    """For each track, its nearest so far in one modality set."""

    def __init__(self, new: Mask, most: int, reach: float) -> None:
        self._most = most
        self.tracks = np.arange(len(new))[:, None].repeat(most, 1)
        self.gaps = np.full(self.tracks.shape, reach, np.float32)
        self.to_beat = np.where(new, reach, -1).astype(np.float32)

    def offer(self, askers: Numbers, others: Numbers, gaps: Floats) -> None:
        nearer = np.flatnonzero(gaps < self.to_beat[askers])
        if not len(nearer := nearer[np.argsort(askers[nearer], kind="stable")]):
            return
        own, firsts, counts = np.unique(askers[nearer], return_index=True, return_counts=True)
        most, room = self._most, (len(own), counts.max())
        all_gaps = np.hstack([self.gaps[own], np.full(room, np.inf, np.float32)])
        all_tracks = np.hstack([self.tracks[own], np.zeros(room, np.int64)])
        rows = np.arange(len(own))
        cells = rows.repeat(counts), most + np.arange(len(nearer)) - firsts.repeat(counts)
        all_gaps[cells], all_tracks[cells] = gaps[nearer], others[nearer]
        kept = rows[:, None], all_gaps.argpartition(most - 1)[:, :most]
        self.gaps[own], self.tracks[own] = all_gaps[kept], all_tracks[kept]
        self.to_beat[own] = self.gaps[own, -1]


def nearest(
    scorer: Scorer, thresholds: Thresholds, tracks: Descriptors, new: Mask, most: int, reach: float
) -> tuple[Numbers, Floats]:
    """A row for each track: up to `most` tracks of each set, and their distances.

    A place that nothing within `reach` fills has the track itself, at `reach`.
    """
    found = {each: _Nearest(new, most, reach) for each in tracks.vectors}
    asking, older = _tiles(tracks, new), _tiles(tracks, ~new)
    for number, one in enumerate(asking):
        queries = tracks.vectors[one.modalities][one.rows]
        for other in asking[number:] + older:
            if not scorer.layout.compared(query := one.modalities, enrolled := other.modalities):
                continue
            cosines = scorer.cosines(queries, query, tracks.vectors[enrolled][other.rows], enrolled)
            unit = unit_of(thresholds, query, enrolled)
            close = cosines > 1 - unit * found[enrolled].to_beat[one.tracks, None]
            close |= cosines > 1 - unit * found[query].to_beat[other.tracks]
            rows, columns = np.divmod(np.flatnonzero(close), len(other.rows))
            gaps = (1 - cosines[rows, columns]) / unit
            found[enrolled].offer(one.tracks[rows], other.tracks[columns], gaps)
            if other is not one:
                found[query].offer(other.tracks[columns], one.tracks[rows], gaps)
    whose = np.hstack([each.tracks for each in found.values()])
    gaps = np.hstack([each.gaps for each in found.values()])
    gaps[whose == np.arange(len(new))[:, None]] = reach
    return whose, gaps


def _tiles(tracks: Descriptors, kept: Mask) -> list[_Tile]:
    tiles = []
    for modalities, positions in tracks.positions.items():
        rows = np.flatnonzero(kept[positions])
        for start in range(0, len(rows), _TILE):
            some = rows[start : start + _TILE]
            tiles.append(_Tile(modalities, some, positions[some]))
    return tiles
