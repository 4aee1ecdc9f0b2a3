"""Open-set trials: random galleries, asked by people who are in them and by strangers."""

from typing import NamedTuple

import numpy as np

from trispectra.maintenance.trials import Labelled, judge_best
from trispectra.search.verdict import USUAL_RATE
from trispectra_models.brute_force import Descriptors, score
from trispectra_models.embedder import Descriptor
from trispectra_models.layout import join
from trispectra_models.scorer import Scorer
from trispectra_training.evaluation.scoring import labels

ASKED = 200
"""Of each kind, in each gallery."""


class Outcomes(NamedTuple):
    """An entry for each query."""

    known: np.ndarray
    right: np.ndarray
    """Whether the first match is the person."""
    score: np.ndarray
    chance: np.ndarray

    def rates(self, rate=USUAL_RATE):
        """The percentages of strangers who match, and of known people rightly matched."""
        matched = self.chance <= rate
        return percent(matched[~self.known]), percent((matched & self.right)[self.known])

    def hindsight(self):
        """Known people matched under the one threshold that lets the usual rate through."""
        threshold = np.quantile(self.score[~self.known], 1 - USUAL_RATE)
        return percent(((self.score > threshold) & self.right)[self.known])


def percent(flags):
    return 100 * float(np.mean(flags)) if len(flags) else np.nan


def labelled(describer, *sides):
    """Lists of prepared views, with their identities numbered alike."""
    names = np.unique(np.concatenate([labels(each).identity for each in sides]))
    return [
        Labelled(
            describer.descriptors(views),
            np.searchsorted(names, labels(views).identity),
            labels(views).camera,
        )
        for views in sides
    ]


def listed(sightings):
    rows = {
        position: Descriptor(modalities, vector)
        for modalities, vectors in sightings.descriptors.vectors.items()
        for position, vector in zip(
            sightings.descriptors.positions[modalities], vectors, strict=True
        )
    }
    return [rows[position] for position in range(len(rows))]


def joined(*parts):
    return Labelled(
        Descriptors.of([each for part in parts for each in listed(part)]),
        np.concatenate([each.identities for each in parts]),
        np.concatenate([each.cameras for each in parts]),
    )


def without_cameras(sightings):
    return Labelled(
        sightings.descriptors, sightings.identities, np.full_like(sightings.cameras, "")
    )


def as_tracks(layout, sightings):
    """One sighting for each person and camera: the mean of their crops' descriptors there."""
    ((modalities, vectors),) = sightings.descriptors.vectors.items()
    rows = {}
    for row, key in enumerate(zip(sightings.identities, sightings.cameras, strict=True)):
        rows.setdefault(key, []).append(row)
    means = np.stack([vectors[own].mean(0) for own in rows.values()])
    units = join([means[:, span] for span in layout.spans(modalities).values()])
    descriptors = Descriptors.of([Descriptor(modalities, each) for each in units])
    return Labelled(descriptors, *map(np.array, zip(*rows, strict=True)))


def trials(
    bundle, queries, gallery, count, *, draws, cameras=False, both=False, unnamed=False, scorer=None
):
    """Each draw enrols `count` of the people who ask, and everyone who never asks.

    A person is never compared with their own sightings from the query's camera. `cameras` tells
    the gallery the cameras. `both` also enrols those people's sightings from the queries' cameras,
    which the search then filters out. `unnamed` gives each sighting an identity of its own.
    Without a `scorer`, each gallery centres itself as a served one would.
    """
    rng, outcomes = np.random.default_rng(0), []
    people = np.intersect1d(queries.identities, gallery.identities)
    told = (lambda each: each) if cameras else without_cameras
    for _ in range(draws):
        absent = rng.permutation(people)[count:]
        enrolled = gallery.part(~np.isin(gallery.identities, absent))
        known = np.isin(queries.identities, enrolled.identities)
        rows = [rng.permutation(np.flatnonzero(each))[:ASKED] for each in (known, ~known)]
        asking = queries.part(np.isin(np.arange(len(known)), np.concatenate(rows)))
        names = np.arange(len(enrolled.identities)) if unnamed else enrolled.identities
        stored = told(Labelled(enrolled.descriptors, names, enrolled.cameras))
        whole = joined(stored, told(queries.part(known))) if both else stored
        own = scorer or whole.centred(bundle)
        probes = told(asking).adapted(own).descriptors
        scores = score(own, probes, stored.adapted(own).descriptors)
        same = asking.identities[:, None] == enrolled.identities
        if np.isin(asking.cameras, enrolled.cameras).any():
            scores[same & (asking.cameras[:, None] == enrolled.cameras)] = -np.inf
        best, right = scores.max(1).astype(float), same[np.arange(len(same)), scores.argmax(1)]
        chance = judge_best(own, probes, whole.adapted(own), best)
        findable = (same & (scores > -np.inf)).any(1) | ~same.any(1)
        outcomes.append([each[findable] for each in (same.any(1), right, best, chance)])
    return Outcomes(*map(np.concatenate, zip(*outcomes, strict=True)))


def among_a_million(bundle, queries, gallery, others=1_000_000, chunk=20_000):
    """Half of the people, one crop each, among made-up identities.

    Those are Gaussian, with the mean and the covariance of the real descriptors.
    """
    rng, layout = np.random.default_rng(0), bundle.layout
    ((modalities, real),) = gallery.descriptors.vectors.items()
    variances, directions = np.linalg.eigh(np.cov(real.T))
    kept = variances > 1e-3 * variances.max()
    mixing, middle = np.float32(directions[:, kept] * variances[kept] ** 0.5).T, real.mean(0)

    def made_up(count):
        vectors = middle + rng.standard_normal((count, len(mixing)), np.float32) @ mixing
        units = join([vectors[:, span] for span in layout.spans(modalities).values()])
        stacked = Descriptors({modalities: units}, {modalities: np.arange(count)})
        return Labelled(stacked, np.arange(count), np.full(count, ""))

    firsts = np.unique(gallery.identities, return_index=True)[1][::2]
    enrolled = gallery.part(np.isin(np.arange(len(real)), firsts))
    same = queries.identities[:, None] == enrolled.identities
    elsewhere = ~(same & (queries.cameras[:, None] == enrolled.cameras)).any(1)
    rows = [rng.permutation(np.flatnonzero(elsewhere & (same.any(1) == k)))[:ASKED] for k in (0, 1)]
    asked = np.isin(np.arange(len(same)), np.concatenate(rows))
    sample, same = made_up(4096), same[asked]
    scorer = Scorer(bundle, sample.centred(bundle).adaptation)
    probes = queries.part(asked).adapted(scorer).descriptors
    scores = score(scorer, probes, enrolled.adapted(scorer).descriptors)
    best = scores.max(1)
    for _ in range(others // chunk):
        best = np.maximum(
            best, score(scorer, probes, made_up(chunk).adapted(scorer).descriptors).max(1)
        )
    right = (same & (scores >= best[:, None])).any(1)
    # The gallery learns from a sample, and each further identity is one more chance.
    in_sample = judge_best(scorer, probes, sample.adapted(scorer), best.astype(float))
    chance = 1 - (1 - in_sample) ** (others / len(sample.identities))
    return Outcomes(same.any(1), right, best, chance)
