"""The cosine at which two tracks are linked, and distances in units of it.

It is not fixed: it is taken from how strangers score among these very tracks, so it rises with
their number and at a harder site.
"""

from collections.abc import Mapping
from itertools import product

import numpy as np

from trispectra.search.curve import Curve, Reals, fisher
from trispectra.search.prior import Prior
from trispectra.search.strangers import lower_spread
from trispectra_models.brute_force import Descriptors, compare
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer

Thresholds = Mapping[tuple[ModalitySet, ModalitySet], float]
"""The cosine that links two tracks, for each pair of sets that has one."""

_FALSE_LINKS = 0.03
"""Of the tracks whose nearest neighbour reaches the threshold, the share that chance explains."""
_ASKING, _WORTH, _MANY = 512, 25, 10_000
_SKEW = 0.2
"""Assumed of the strangers' tail, which one person's pairs hide."""
_HIGHEST = 0.99
_STEPS = np.linspace(0, _HIGHEST, 199)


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
        found[query, enrolled] = float(_STEPS[passing].min(initial=_HIGHEST))
    return {(one, other): max(each, found[other, one]) for (one, other), each in found.items()}


def _strangers(scores: Reals, prior: Prior, others: int) -> Curve:
    """Among very many tracks, one person's pairs are too rare to hide the strangers' own tail."""
    # The lower half settles with far fewer tracks than the tail does.
    prior = prior._replace(worth=min(prior.worth, _WORTH))
    scale = prior.widen(lower_spread(scores, prior), len(scores) ** 0.5)
    assumed = Curve(float(np.median(scores)), scale, _SKEW)
    if others < _MANY or len(scores) < _MANY:
        return assumed
    seen = Curve.fit(scores, 100 / min(others, len(scores)), 0, assumed, 0.5)
    return seen if seen.skew < assumed.skew else assumed


def unit_of(thresholds: Thresholds, query: ModalitySet, enrolled: ModalitySet) -> float:
    """How far below a cosine of 1 their threshold lies."""
    return 1 - thresholds.get((query, enrolled), _HIGHEST)


def distances(
    scorer: Scorer, thresholds: Thresholds, one: Descriptors, other: Descriptors
) -> Floats:
    """Of each with each: 0 for the same crop, and 1 at the threshold, whatever their sets."""
    found = np.full((len(one), len(other)), 2, np.float32)
    for query, enrolled, cells, cosines in compare(scorer.layout, one, other):
        found[cells] = (1 - cosines).clip(0) / unit_of(thresholds, query, enrolled)
    return found
