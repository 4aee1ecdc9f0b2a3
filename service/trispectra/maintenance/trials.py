"""Trying a scorer on labelled sightings: how it ranks them, and how its verdicts fall."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from trispectra.search.candidates import Mask, Numbers
from trispectra.search.curve import Reals
from trispectra.search.strangers import fit_strangers
from trispectra.search.verdict import USUAL_RATE, stranger_chances
from trispectra.storage.samples import Drawn, choose_rows
from trispectra_models.adaptation import (
    FEWEST_IDENTITIES,
    Adaptation,
    CameraMeans,
    Sample,
    fit_means,
)
from trispectra_models.brute_force import Descriptors, compare, judge_rows, score
from trispectra_models.bundle import Bundle
from trispectra_models.calibration import Pair, pair_name
from trispectra_models.embedder import Descriptor
from trispectra_models.layout import Floats
from trispectra_models.metrics import Outcome
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer

_QUERIES, _GALLERIES = 600, 8


@dataclass(frozen=True)
class Labelled:
    """Sightings, with whose they are and which camera saw them."""

    descriptors: Descriptors
    identities: Numbers
    cameras: NDArray[np.str_]
    """Blank where none is known."""

    @classmethod
    def of(cls, found: Mapping[ModalitySet, Drawn]) -> Self:
        listed = [Descriptor(s, row) for s, own in found.items() for row in own.sample.vectors]
        identities = [each for own in found.values() for each in own.sample.identities]
        cameras = [each or "" for own in found.values() for each in own.cameras]
        return cls(Descriptors.of(listed), np.array(identities, np.int64), np.array(cameras, str))

    def part(self, kept: Mask) -> "Labelled":
        return Labelled(self.descriptors.part(kept), self.identities[kept], self.cameras[kept])

    def samples(self) -> dict[ModalitySet, Sample]:
        return self.descriptors.samples(self.identities)

    def adapted(self, scorer: Scorer) -> "Labelled":
        return replace(self, descriptors=self.descriptors.adapted(scorer, self.cameras))

    def centred(self, bundle: Bundle) -> Scorer:
        """The scorer that a gallery of these sightings comes to by itself."""
        names, counts = np.unique(self.cameras, return_counts=True)
        cameras = {
            name: CameraMeans(fit_means(bundle.layout, self.part(self.cameras == name).samples()))
            for name in filter(None, names[counts >= FEWEST_IDENTITIES].tolist())
        }
        adaptation = Adaptation().centred_on(fit_means(bundle.layout, self.samples()))
        return Scorer(bundle, adaptation, cameras)


def judge_best(scorer: Scorer, queries: Descriptors, gallery: Labelled, best: Reals) -> Reals:
    """The `stranger_chance` of each query's `best` score. Both sides must be adapted."""
    strangers, searched = {}, {}
    for enrolled, (vectors, owners) in gallery.samples().items():
        rows = choose_rows(owners)
        strangers[enrolled], _ = fit_strangers(
            scorer, enrolled, Sample(vectors[rows], owners[rows])
        )
        searched[enrolled] = len(np.unique(owners))
    chances = np.ones(len(best))
    for query, at in queries.positions.items():
        own = {each: n for each, n in searched.items() if scorer.layout.compared(query, each)}
        adapted = queries.vectors[query]
        chances[at] = stranger_chances(scorer, strangers, own, query, adapted, best[at, None])[:, 0]
    return np.where(best > -np.inf, chances, 1)


class Rates(NamedTuple):
    """Shares of queries at the usual rate, with half of a fold enrolled."""

    strangers: float
    known: float

    @classmethod
    def of(cls, trials: Sequence["Trial"]) -> Self:
        matched, known = np.concatenate([each for t in trials for each in t.verdicts()], axis=1)
        return cls(*(float(matched[each].sum() / max(1, each.sum())) for each in (~known, known)))

    def beats(self, other: "Rates") -> bool:
        if other.strangers > 2 * USUAL_RATE:
            return self.strangers < other.strangers
        return self.known > other.known and self.strangers <= 2 * USUAL_RATE


class Trial:
    """Some of the sightings ask, and all of them answer."""

    def __init__(self, scorer: Scorer, gallery: Labelled) -> None:
        self.scorer, self._gallery = scorer, gallery.adapted(scorer)
        count = len(gallery.identities)
        asking = np.sort(np.random.default_rng(0).permutation(count)[:_QUERIES])
        self._queries = self._gallery.part(np.isin(np.arange(count), asking))
        self._sides = self._queries.descriptors, self._gallery.descriptors
        self._scores = score(scorer, *self._sides)
        self._same = gallery.identities[asking, None] == gallery.identities
        # A person's own camera is too easy, and counts only for those whom no other has seen.
        cameras = np.unique(gallery.cameras, return_inverse=True)[1]
        elsewhere = self._same & (cameras[asking, None] != cameras)
        self._true = np.where(elsewhere.any(1, keepdims=True), elsewhere, self._same)
        self._true[np.arange(len(asking)), asking] = False
        self._scores[self._same & ~self._true] = -np.inf

    @cached_property
    def _judged(self) -> dict[int, list[Outcome]]:
        judged: dict[int, list[Outcome]] = {}
        outcomes = judge_rows(self._scores, self._true)
        for identity, outcome in zip(self._queries.identities.tolist(), outcomes, strict=True):
            if outcome:
                judged.setdefault(identity, []).append(outcome)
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

    def verdicts(self) -> Iterator[Mask]:
        """For random halves of the identities: which queries match, and which were enrolled.

        An enrolled person counts as matched only if the match is that person.
        """
        rng, people = np.random.default_rng(0), np.unique(self._gallery.identities)
        for _ in range(_GALLERIES):
            kept = np.isin(self._gallery.identities, rng.permutation(people)[::2])
            scores, same = self._scores[:, kept], self._same[:, kept]
            known, right = same.any(1), same[np.arange(len(same)), scores.argmax(1)]
            enrolled, best = self._gallery.part(kept), scores.max(1).astype(float)
            chances = judge_best(self.scorer, self._queries.descriptors, enrolled, best)
            yield np.stack([(chances <= USUAL_RATE) & (right == known), known])


def fit_pairs(trials: Sequence[Trial]) -> dict[str, Pair]:
    """Where cosines fall at this site."""
    pooled: dict[str, list[list[Floats]]] = {}
    for name, *cosines in (each for trial in trials for each in trial.cosines()):
        pooled.setdefault(name, []).append(cosines)
    fitted = {
        name: Pair.fit(*map(np.concatenate, zip(*own, strict=True))) for name, own in pooled.items()
    }
    return {name: pair for name, pair in fitted.items() if pair}
