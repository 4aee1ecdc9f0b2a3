"""Trying a scorer on labelled sightings: how it ranks them, and how its verdicts fall."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np

from trispectra.search.candidates import Mask, Numbers
from trispectra.search.verdict import RUNNERS_UP, USUAL_RATE, excess, leader
from trispectra_models.adaptation import Sample
from trispectra_models.calibration import Pair, pair_name
from trispectra_models.layout import Floats
from trispectra_models.metrics import Outcome, judge
from trispectra_models.modalities import MODALITY_SETS, ModalitySet
from trispectra_models.scorer import Scorer

_QUERIES = 600
_DRAWS = 3000
"""Verdicts a trial, for each size of gallery."""


@dataclass(frozen=True)
class Labelled:
    """Sightings in the order of their modality sets."""

    vectors: dict[ModalitySet, Floats]
    sets: Numbers
    """Places in `MODALITY_SETS`."""
    identities: Numbers
    cameras: Numbers

    @classmethod
    def of(cls, found: Mapping[ModalitySet, tuple[Sample, Sequence[str | None]]]) -> Self:
        rows = [
            (MODALITY_SETS.index(each), identity, camera or "")
            for each, (sample, cameras) in found.items()
            for identity, camera in zip(sample.identities, cameras, strict=True)
        ]
        sets, identities, cameras = (np.array([row[n] for row in rows]) for n in range(3))
        vectors = {each: sample.vectors for each, (sample, _) in found.items()}
        return cls(vectors, sets, identities, np.unique(cameras, return_inverse=True)[1])

    def where(self, modalities: ModalitySet) -> Mask:
        mask: Mask = self.sets == MODALITY_SETS.index(modalities)
        return mask

    def part(self, kept: Mask) -> "Labelled":
        vectors = {each: own[kept[self.where(each)]] for each, own in self.vectors.items()}
        held = {each: own for each, own in vectors.items() if len(own)}
        return Labelled(held, self.sets[kept], self.identities[kept], self.cameras[kept])

    def samples(self) -> dict[ModalitySet, Sample]:
        return {m: Sample(own, self.identities[self.where(m)]) for m, own in self.vectors.items()}


class Rates(NamedTuple):
    """Shares of queries at the usual rate, with the whole of a fold enrolled."""

    strangers: float
    known: float

    def beats(self, other: "Rates") -> bool:
        if other.strangers > 2 * USUAL_RATE:
            return self.strangers < other.strangers
        return self.known > other.known and self.strangers <= 2 * USUAL_RATE


class Trial:
    """Some of the sightings ask, and all of them answer."""

    def __init__(self, scorer: Scorer, gallery: Labelled) -> None:
        self.scorer, self._gallery = scorer, gallery
        count = len(gallery.identities)
        self._asking = np.sort(np.random.default_rng(0).permutation(count)[:_QUERIES])
        adapted = {each: scorer.adapt(own, each) for each, own in gallery.vectors.items()}
        self._cosines = np.full((len(self._asking), count), -np.inf, np.float32)
        self._scores = self._cosines.copy()
        for query, enrolled, cells in self._pairs():
            asks = np.isin(np.flatnonzero(gallery.where(query)), self._asking)
            cosines = scorer.cosines(adapted[query][asks], query, adapted[enrolled], enrolled)
            gain, offset = scorer.rescaling(query, enrolled)
            self._cosines[cells], self._scores[cells] = cosines, gain * cosines + offset
        self._same = gallery.identities[self._asking, None] == gallery.identities
        # A person's own camera is too easy, and counts only for those whom no other has seen.
        elsewhere = self._same & (gallery.cameras[self._asking, None] != gallery.cameras)
        self._true = np.where(elsewhere.any(1, keepdims=True), elsewhere, self._same)
        self._true[np.arange(len(self._asking)), self._asking] = False
        self._scores[self._same & ~self._true] = -np.inf

    @cached_property
    def _judged(self) -> dict[int, list[Outcome]]:
        judged: dict[int, list[Outcome]] = {}
        for row, scores, true in zip(self._asking, self._scores, self._true, strict=True):
            if outcome := judge(scores[scores > -np.inf], true[scores > -np.inf]):
                judged.setdefault(int(self._gallery.identities[row]), []).append(outcome)
        return judged

    @property
    def outcomes(self) -> list[Outcome]:
        return [each for own in self._judged.values() for each in own]

    def precisions(self) -> list[float]:
        """One for each identity, since its queries are not independent."""
        return [fmean(each.average_precision for each in own) for own in self._judged.values()]

    def cosines(self) -> Iterator[tuple[str, Floats, Floats]]:
        """For each pair of sets: its name, and its cosines of one person and of strangers."""
        for query, enrolled, cells in self._pairs():
            own = self._cosines[cells]
            yield pair_name(query, enrolled), own[self._true[cells]], own[~self._same[cells]]

    def with_thresholds(self, pairs: dict[str, Pair], margin: float) -> Scorer:
        changes = {"pairs": pairs, "margin": margin}
        return Scorer(self.scorer.bundle, self.scorer.adaptation.model_copy(update=changes))

    def excesses(self, scorer: Scorer, strangers: int | None, *, known: bool) -> list[float]:
        """The verdict's excess with so many strangers enrolled, or all, and if `known` the person.

        A known person whom a stranger outranks gets minus infinity.
        """
        rng, results, sets = np.random.default_rng(0), [], self._gallery.sets
        for row, (columns, own) in enumerate(self._leaders):
            query, others = MODALITY_SETS[sets[self._asking[row]]], np.flatnonzero(~own)
            for _ in range(_DRAWS // len(self._asking) if strangers else 1):
                drawn = np.r_[rng.permutation(others)[:strangers], np.flatnonzero(own & known)]
                places = np.sort(drawn)[: RUNNERS_UP + 1]
                leaders = [
                    leader(scorer, query, MODALITY_SETS[sets[n]], float(self._cosines[row, n]))
                    for n in columns[places]
                ]
                if leaders:
                    passed = excess(leaders[0], leaders[1:], len(drawn), USUAL_RATE)
                    results.append(passed if own[places[0]] == known else -np.inf)
        return results

    @cached_property
    def _leaders(self) -> list[tuple[Numbers, Mask]]:
        """For each query: every identity's best sighting, in order, and whether it is its own."""
        leaders = []
        for scores, same in zip(self._scores, self._same, strict=True):
            order = np.argsort(-scores)[: np.count_nonzero(scores > -np.inf)]
            best = order[np.sort(np.unique(self._gallery.identities[order], return_index=True)[1])]
            leaders.append((best, same[best]))
        return leaders

    def _pairs(self) -> Iterator[tuple[ModalitySet, ModalitySet, tuple[Numbers, ...]]]:
        for query, enrolled in product(self._gallery.vectors, repeat=2):
            if self.scorer.layout.compared(query, enrolled):
                rows = self._gallery.where(query)[self._asking]
                yield (
                    query,
                    enrolled,
                    np.ix_(*map(np.flatnonzero, (rows, self._gallery.where(enrolled)))),
                )


def fit_thresholds(trials: Sequence[Trial]) -> tuple[dict[str, Pair], float]:
    """Where cosines fall here, and the margin that holds the rate in small and large galleries."""
    pooled: dict[str, list[list[Floats]]] = {}
    for name, *cosines in (each for trial in trials for each in trial.cosines()):
        pooled.setdefault(name, []).append(cosines)
    fitted = {
        name: Pair.fit(*map(np.concatenate, zip(*own, strict=True))) for name, own in pooled.items()
    }
    pairs = {name: pair for name, pair in fitted.items() if pair}
    margins = []
    for strangers in (1, 5, None):
        passed = [
            each
            for trial in trials
            for each in trial.excesses(trial.with_thresholds(pairs, 0), strangers, known=False)
        ]
        margins.append(float(np.quantile(passed, 1 - USUAL_RATE, method="higher")))
    return pairs, max(margins)


def rates(trials: Sequence[tuple[Trial, Scorer]]) -> Rates:
    return Rates(
        *(
            fmean(e >= 0 for trial, s in trials for e in trial.excesses(s, None, known=known))
            for known in (False, True)
        )
    )
