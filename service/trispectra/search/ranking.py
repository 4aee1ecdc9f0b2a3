"""Asking every partition, and merging their candidates, on one scale, into distinct identities."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from trispectra.domain.limits import SIGHTINGS_SHOWN
from trispectra.domain.times import to_datetime
from trispectra.search.candidates import Asked, Found, Search, Searchable, Want, first_of_each
from trispectra.search.combining import Combined, View, combine
from trispectra_models.embedder import Descriptor
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer


@dataclass(slots=True)
class Hit:
    """A sighting that a search found."""

    id: int
    score: float
    modalities: ModalitySet
    camera: str | None
    captured_at: datetime


class Ranking(NamedTuple):
    matches: dict[int, list[Hit]]
    """The best identities' ids, in order, each with its best sightings."""
    query: Combined
    searched: dict[ModalitySet, int]
    """How many identities the search could have returned, in each set."""

    def at_least(self, score: float) -> Self:
        kept = {key: [h for h in hits if h.score >= score] for key, hits in self.matches.items()}
        return self._replace(matches={key: hits for key, hits in kept.items() if hits})


Foresee = Callable[[Mapping[ModalitySet, Asked]], None]
"""Is told, once a lone search has a floor, what the remaining partitions may be asked."""


def rank(
    scorer: Scorer,
    partitions: Mapping[ModalitySet, Searchable],
    searches: Sequence[Search],
    foresee: Foresee | None = None,
) -> list[Ranking]:
    groups: dict[ModalitySet, list[int]] = {}
    queries = _adapted(scorer, searches)
    for number, each in queries.items():
        groups.setdefault(each.descriptor.modalities, []).append(number)
    rankings = {}
    for query, numbers in groups.items():
        group = [searches[number] for number in numbers]
        vectors = np.stack([queries[number].descriptor.vector for number in numbers])
        comparable = {s: own for s, own in partitions.items() if scorer.layout.compared(query, s)}
        found = _ask(
            scorer, comparable, query, vectors, group, foresee if len(searches) == 1 else None
        )
        for number, search, own in zip(numbers, group, found, strict=True):
            searched = {
                s: n for s, each in comparable.items() if (n := each.count_identities(search))
            }
            rankings[number] = Ranking(
                _merge(scorer, query, own, search.k), queries[number], searched
            )
    return [rankings[number] for number in range(len(searches))]


def _adapted(scorer: Scorer, searches: Sequence[Search]) -> dict[int, Combined]:
    """By each search's place. Those of one view are adapted together, which is quicker."""
    queries, plain = {}, dict[ModalitySet, list[int]]()
    for number, each in enumerate(searches):
        if each.others:
            first = View(each.descriptor, each.source_camera)
            queries[number] = combine(scorer, [first, *each.others])
        else:
            plain.setdefault(each.descriptor.modalities, []).append(number)
    for query, numbers in plain.items():
        vectors = np.stack([searches[n].descriptor.vector for n in numbers])
        adapted = scorer.adapt(vectors, query, [searches[n].source_camera for n in numbers])
        for number, vector in zip(numbers, adapted, strict=True):
            queries[number] = Combined(Descriptor(query, vector), 1)
    return queries


def _ask(
    scorer: Scorer,
    partitions: Mapping[ModalitySet, Searchable],
    query: ModalitySet,
    vectors: Floats,
    searches: Sequence[Search],
    foresee: Foresee | None,
) -> list[dict[ModalitySet, Found]]:
    """The partitions that tell most go first, and set a floor that spares the others work."""
    # One more than are shown, which marks where their sightings end.
    needed = [1 + each.k for each in searches]
    floors = [-math.inf] * len(searches)
    found: list[dict[ModalitySet, Found]] = [{} for _ in searches]
    best: list[dict[int, float]] = [{} for _ in searches]
    scales = {each: scorer.rescaling(query, each) for each in sorted(partitions)}
    order = sorted(scales, key=lambda each: -sum(scales[each]))

    def want(n: int, enrolled: ModalitySet) -> Want:
        (gain, offset), unlike = scales[enrolled], set(query).isdisjoint(enrolled)
        return Want(searches[n], needed[n], (floors[n] - offset) / gain, unlike)

    def reachable(n: int, enrolled: ModalitySet) -> bool:
        """A cosine cannot pass 1, so a score cannot pass gain + offset."""
        return floors[n] <= sum(scales[enrolled]) + 0.01

    for place, enrolled in enumerate(order):
        if foresee and floors[0] > -math.inf:
            rest = [each for each in order[place:] if reachable(0, each)]
            foresee(
                {s: Asked(scorer.layout.probes(vectors[0], query, s), want(0, s)) for s in rest}
            )
            foresee = None
        if not (asking := [n for n in range(len(searches)) if reachable(n, enrolled)]):
            continue
        (gain, offset), wants = scales[enrolled], [want(n, enrolled) for n in asking]
        probes = scorer.layout.probes(vectors[asking], query, enrolled)
        for n, rows in zip(asking, partitions[enrolled].search(probes, wants), strict=True):
            floors[n] = gain * rows.floor + offset
            if len(rows.ids):
                found[n][enrolled] = rows
                if len(scales) > 1:
                    joint = _joint_floor(best[n], rows, gain, offset, needed[n])
                    floors[n] = max(floors[n], joint)
    return found


def _joint_floor(
    best: dict[int, float], rows: Found, gain: float, offset: float, needed: int
) -> float:
    """Note each identity's `best` score so far, and give that of the last one needed."""
    for identity, cosine in zip(rows.identities.tolist(), rows.cosines.tolist(), strict=True):
        best[identity] = max(best.get(identity, -math.inf), gain * cosine + offset)
    return sorted(best.values())[-needed] if len(best) >= needed else -math.inf


def _merge(
    scorer: Scorer, query: ModalitySet, found: dict[ModalitySet, Found], k: int
) -> dict[int, list[Hit]]:
    """Each match lists its best sightings, among those that outrank every identity not shown."""
    if not found:
        return {}
    parts = [(rows, *scorer.rescaling(query, enrolled)) for enrolled, rows in found.items()]
    scores = np.concatenate([rows.cosines * gain + offset for rows, gain, offset in parts])
    ids, identities, times = (
        np.concatenate([rows[column] for rows in found.values()]) for column in range(1, 4)
    )
    cameras = list(chain.from_iterable(rows.cameras for rows in found.values()))
    sets = list(chain.from_iterable([each] * len(rows.ids) for each, rows in found.items()))
    order = np.lexsort((ids, -scores))
    firsts = first_of_each(identities[order], k + 1)
    listed = order[: firsts[k]] if len(firsts) > k else order

    matches: dict[int, list[Hit]] = {}
    shown = scores.astype(float).clip(-1, 1).round(4)
    columns = (column[listed].tolist() for column in (identities, ids, shown, times))
    for row, identity_id, sighting_id, score, time in zip(listed.tolist(), *columns, strict=True):
        own = matches.setdefault(identity_id, [])
        if len(own) < SIGHTINGS_SHOWN:
            own.append(Hit(sighting_id, score, sets[row], cameras[row], to_datetime(time)))
    return matches
