"""Merging the partitions' candidates, on one scale, into distinct identities."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from trispectra.gallery.segment import Rows, first_of_each
from trispectra.gallery.verdict import RUNNERS_UP, is_match
from trispectra.schemas import Match, MatchedSighting, Verdict
from trispectra.times import to_datetime
from trispectra_models.bundle import Bundle
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet

SIGHTINGS_SHOWN = 5


class Candidates(NamedTuple):
    enrolled: ModalitySet
    rows: Rows
    cosines: Floats


class Ranking(NamedTuple):
    verdict: Verdict
    matches: list[Match]
    identity_ids: list[int]


def identities_needed(k: int) -> int:
    """One more than are shown, which marks where their sightings end, and enough for a verdict."""
    return max(k, RUNNERS_UP) + 1


def rank(
    bundle: Bundle,
    query: ModalitySet,
    found: Sequence[Candidates],
    k: int,
    names: Mapping[int, str],
    cameras: Sequence[str | None],
) -> Ranking:
    """Each match lists its best sightings, among those that outrank every identity not shown."""
    found = [each for each in found if len(each.rows)]
    if not found:
        return Ranking("no_match", [], [])
    rows = np.concatenate([each.rows for each in found], dtype=found[0].rows.dtype)
    cosines = np.concatenate([each.cosines for each in found])
    sources = np.repeat(np.arange(len(found)), [len(each.rows) for each in found])
    gains, offsets = np.array([bundle.rescaling(query, each.enrolled) for each in found]).T
    scores = cosines * gains[sources] + offsets[sources]
    order = np.lexsort((rows["id"], -scores))
    firsts = first_of_each(rows["identity"][order])
    listed = order[: firsts[k]] if len(firsts) > k else order

    shown: dict[int, list[MatchedSighting]] = {}
    columns = rows.take(listed).tolist(), scores[listed].clip(-1, 1).round(4).tolist()
    for row, score, source in zip(*columns, sources[listed].tolist(), strict=True):
        sighting_id, identity_id, captured_at, camera, _ = row
        own = shown.setdefault(identity_id, [])
        if len(own) < SIGHTINGS_SHOWN:
            own.append(
                MatchedSighting(
                    id=sighting_id,
                    score=score,
                    modalities=found[source].enrolled,
                    camera=cameras[camera],
                    captured_at=to_datetime(captured_at),
                )
            )
    matches = [
        Match(identity=names[identity_id], score=own[0].score, sightings=own)
        for identity_id, own in shown.items()
    ]
    leaders = scores[order[firsts[: RUNNERS_UP + 1]]].tolist()
    believed = is_match(leaders, bundle.pair(query, query), len(names))
    return Ranking("match" if believed else "no_match", matches, list(shown))
