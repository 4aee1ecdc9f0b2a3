"""Trying a scorer on labelled sightings: how it ranks them, and how its verdicts fall."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np

from trispectra.search.candidates import Mask, Numbers
from trispectra.search.verdict import RUNNERS_UP, USUAL_RATE, excess, leader
from trispectra_models.adaptation import Sample
from trispectra_models.brute_force import Descriptors, compare, judge_rows, score
from trispectra_models.calibration import Pair, pair_name
from trispectra_models.embedder import Descriptor
from trispectra_models.layout import Floats
from trispectra_models.metrics import Outcome
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer

_QUERIES = 600
_DRAWS = 3000
"""Verdicts a trial, for each size of gallery."""


@dataclass(frozen=True)
class Labelled:
    """Sightings, with whose they are and which camera saw them."""

    descriptors: Descriptors
    identities: Numbers
    cameras: Numbers

    @classmethod
    def of(cls, found: Mapping[ModalitySet, tuple[Sample, Sequence[str | None]]]) -> Self:
        listed = [
            Descriptor(each, row) for each, (sample, _) in found.items() for row in sample.vectors
        ]
        identities = np.array([each for sample, _ in found.values() for each in sample.identities])
        cameras = [each or "" for _, own in found.values() for each in own]
        return cls(Descriptors.of(listed), identities, np.unique(cameras, return_inverse=True)[1])

    def part(self, kept: Mask) -> "Labelled":
        return Labelled(self.descriptors.part(kept), self.identities[kept], self.cameras[kept])

    def samples(self) -> dict[ModalitySet, Sample]:
        return self.descriptors.samples(self.identities)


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
        adapted = gallery.descriptors.adapted(scorer)
        self._sides = adapted.part(np.isin(np.arange(count), self._asking)), adapted
        self._sets = {n: each for each, own in adapted.positions.items() for n in own.tolist()}
        self._scores = score(scorer, *self._sides)
        self._same = gallery.identities[self._asking, None] == gallery.identities
        # A person's own camera is too easy, and counts only for those whom no other has seen.
        elsewhere = self._same & (gallery.cameras[self._asking, None] != gallery.cameras)
        self._true = np.where(elsewhere.any(1, keepdims=True), elsewhere, self._same)
        self._true[np.arange(len(self._asking)), self._asking] = False
        self._scores[self._same & ~self._true] = -np.inf

    @cached_property
    def _judged(self) -> dict[int, list[Outcome]]:
        judged: dict[int, list[Outcome]] = {}
        for row, outcome in zip(self._asking, judge_rows(self._scores, self._true), strict=True):
            if outcome:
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
        for query, enrolled, cells, own in compare(self.scorer.layout, *self._sides):
            yield pair_name(query, enrolled), own[self._true[cells]], own[~self._same[cells]]

    def with_thresholds(self, pairs: dict[str, Pair], margin: float) -> Scorer:
        changes = {"pairs": pairs, "margin": margin}
        return Scorer(self.scorer.bundle, self.scorer.adaptation.model_copy(update=changes))

    def excesses(self, scorer: Scorer, strangers: int | None, *, known: bool) -> list[float]:
        """The verdict's excess with so many strangers enrolled, or all, and if `known` the person.

        A known person whom a stranger outranks gets minus infinity.
        """
        rng, results, sets = np.random.default_rng(0), [], self._sets
        for row, (columns, own) in enumerate(self._leaders):
            query, others = sets[self._asking[row]], np.flatnonzero(~own)
            for _ in range(_DRAWS // len(self._asking) if strangers else 1):
                drawn = np.r_[rng.permutation(others)[:strangers], np.flatnonzero(own & known)]
                places = np.sort(drawn)[: RUNNERS_UP + 1]
                leaders = [
                    leader(scorer, query, sets[n], float(self._cosines[row, n]))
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

    @cached_property
    def _cosines(self) -> Floats:
        cosines = np.empty_like(self._scores)
        for each in compare(self.scorer.layout, *self._sides):
            cosines[each.cells] = each.cosines
        return cosines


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
