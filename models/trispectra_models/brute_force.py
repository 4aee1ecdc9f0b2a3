"""Scoring every query against every sighting, as the service would if it had no index."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from trispectra_models.adaptation import Sample
from trispectra_models.embedder import Descriptor
from trispectra_models.layout import Floats, Layout
from trispectra_models.metrics import Outcome, judge
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Descriptors:
    """A list of descriptors, stacked by modality set. Labels and masks follow the list's order."""

    vectors: Mapping[ModalitySet, Floats]
    positions: Mapping[ModalitySet, Positions]
    """Where in the list each set's rows are."""

    @classmethod
    def of(cls, descriptors: Sequence[Descriptor]) -> Self:
        positions: dict[ModalitySet, list[int]] = {}
        for position, descriptor in enumerate(descriptors):
            positions.setdefault(descriptor.modalities, []).append(position)
        return cls(
            {
                each: np.stack([descriptors[n].vector for n in own])
                for each, own in positions.items()
            },
            {each: np.array(own) for each, own in positions.items()},
        )

    def __len__(self) -> int:
        return sum(map(len, self.positions.values()))

    def part(self, kept: Mask) -> "Descriptors":
        renumbered = np.cumsum(kept) - 1
        left = {each: own for each, own in self.positions.items() if kept[own].any()}
        return Descriptors(
            {each: self.vectors[each][kept[own]] for each, own in left.items()},
            {each: renumbered[own[kept[own]]] for each, own in left.items()},
        )

    def adapted(self, scorer: Scorer, cameras: NDArray[Any] | None = None) -> "Descriptors":
        vectors = {
            m: scorer.adapt(own, m, () if cameras is None else cameras[self.positions[m]].tolist())
            for m, own in self.vectors.items()
        }
        return Descriptors(vectors, self.positions)

    def samples(self, identities: NDArray[Any]) -> dict[ModalitySet, Sample]:
        """As `fit_centres` and `fit_projections` take them."""
        return {m: Sample(own, identities[self.positions[m]]) for m, own in self.vectors.items()}


class Comparison(NamedTuple):
    """The queries of one modality set, against the sightings of one."""

    query: ModalitySet
    enrolled: ModalitySet
    cells: tuple[Positions, ...]
    """Picks this part out of any [queries, gallery] matrix, such as a protocol's masks."""
    cosines: Floats


def compare(layout: Layout, queries: Descriptors, gallery: Descriptors) -> Iterator[Comparison]:
    """Each pair of sets that the model can compare. Adapt both sides first, or neither."""
    for query, enrolled in product(queries.vectors, gallery.vectors):
        if layout.compared(query, enrolled):
            probes = layout.probes(queries.vectors[query], query, enrolled)
            cells = np.ix_(queries.positions[query], gallery.positions[enrolled])
            yield Comparison(query, enrolled, cells, probes @ gallery.vectors[enrolled].T)


def score(scorer: Scorer, queries: Descriptors, gallery: Descriptors) -> Floats:
    """[queries, gallery], of adapted descriptors. What cannot be compared is minus infinity."""
    scores = np.full((len(queries), len(gallery)), -np.inf, np.float32)
    for query, enrolled, cells, cosines in compare(scorer.layout, queries, gallery):
        gain, offset = scorer.rescaling(query, enrolled)
        scores[cells] = gain * cosines + offset
    return scores


def judge_rows(
    scores: Floats, true: Mask, *, kept: Mask | None = None, identities: Positions | None = None
) -> list[Outcome | None]:
    """Rank each query's row, without the cells that are minus infinity or not `kept`.

    `identities` numbers the gallery's columns, for a protocol that ranks distinct identities.
    """
    ranked = scores > -np.inf if kept is None else kept & (scores > -np.inf)
    return [
        judge(row[keep], hits[keep], None if identities is None else identities[keep])
        for row, hits, keep in zip(scores, true, ranked, strict=True)
    ]
