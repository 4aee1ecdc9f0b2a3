"""How strangers score against one modality set, estimated from the gallery's own pairs.

Sightings of different identities are strangers to each other, unless they are one person under
several names. Such pairs are found as outliers, and left out. What export measured is the prior,
which counts for less as the gallery grows.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from trispectra.search.candidates import Mask, Numbers
from trispectra.search.curve import Curve, Reals, fisher
from trispectra.search.prior import SKEW, WORTH, Prior, weight
from trispectra_models.adaptation import Sample
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer

COHORT, _ASKING = 192, 512
_FALSE_DISCOVERIES = 0.02
"""Of the pairs that are taken for one person, the share that may really be strangers."""
_FEWEST_SCORES, _FEWEST_ABOVE = 20, 5
_OWN_SET_POWER, _OTHER_SET_POWER = 0.15, 0.35
_SKEW_WEIGHT = 40
"""How many identities the prior's skew is worth."""


class Estimate(NamedTuple):
    """All that is stored of a set's strangers, beside which sightings form its cohort."""

    curve: Curve
    """Of a stranger's best score with one identity, once normalised."""
    expected: Curve
    """Of their score with one sighting, if look-alikes are as common as the prior has them."""
    identities: int
    sightings: int
    """How many of each were surveyed."""
    spread: float
    """The usual standard deviation of one sighting's scores with the cohort."""
    ceiling: float
    shift: float
    """See `Prior.shift`."""

    def share_above(self, scores: Reals) -> Reals:
        """By the more cautious curve, since no survey shows look-alikes too rare to be in it."""
        each, pairs = self.sightings / self.identities, self.identities**2 / 2
        expected = weight(WORTH, self.identities) * each * self.expected.share_above(scores)
        # The rule of three: what befalls more than 3 in so many pairs would have been seen.
        unseen = expected.clip(max=min(3 / pairs, 1))
        return np.asarray(np.maximum(self.curve.share_above(scores), unseen))


@dataclass(frozen=True)
class Strangers:
    estimate: Estimate
    cohort: Floats
    """Adapted sightings of many identities, which show how strangers score against each query."""
    owners: Numbers
    """Numbers their identities from 0."""

    @classmethod
    def of(cls, estimate: Estimate, cohort: Sample) -> Self:
        return cls(estimate, cohort.vectors, np.unique(cohort.identities, return_inverse=True)[1])

    def share_above(self, probes: Floats, cosines: Reals, prior: Prior, *, same_set: bool) -> Reals:
        """The share of identities with which a stranger like each probe would reach its cosines."""
        with_cohort = fisher(probes @ self.cohort.T)
        normalised = self._normalise(fisher(cosines), with_cohort, prior, same_set=same_set)
        return self.estimate.share_above(normalised)

    def _normalise(
        self, scores: Reals, with_cohort: Reals, prior: Prior, *, same_set: bool
    ) -> Reals:
        """Test normalisation (T-norm), a row for each query.

        A query's measured variance is noisy, so it is shrunk toward the usual one, by a power
        below a half. It is trusted more across modality sets, where the usual one says less.
        """
        mean, variance, people = self._moments(with_cohort)
        mean = (people * mean + prior.mean(self.estimate.shift)) / (people + 1)
        usual = self.estimate.spread**2
        ratio = (people * variance / usual + 1) / (people + 1)
        widening = ratio ** (_OWN_SET_POWER if same_set else _OTHER_SET_POWER)
        return np.asarray((scores - mean[:, None]) / widening[:, None])

    def _moments(self, scores: Reals) -> tuple[Reals, Reals, Reals]:
        """Each row's mean and variance, without whoever may be the person, and of how many."""
        best = self.owners[scores.argmax(1), None]
        kept = (self.owners != best) & (scores < self.estimate.ceiling) & (scores > -np.inf)
        count, values = kept.sum(1), np.where(kept, scores, 0)
        people = count * ((self.owners.max() + 1) / len(self.owners))
        mean = values.sum(1) / np.maximum(count, 1)
        variance = np.vecdot(values, values) / np.maximum(count, 1) - mean**2
        return mean, variance, people


def fit_strangers(
    scorer: Scorer, modalities: ModalitySet, adapted: Sample
) -> tuple[Strangers, Numbers]:
    """From whole identities' sightings. Also gives the rows that form the cohort."""
    prior, vectors = Prior.of(scorer, modalities, modalities), adapted.vectors
    _, owners, counts = np.unique(adapted.identities, return_inverse=True, return_counts=True)
    by_owner, starts = np.argsort(owners, kind="stable"), counts.cumsum() - counts
    # One sighting of each identity comes before a second of any.
    shuffled = np.random.default_rng(0).permutation(len(owners))
    turns = (np.arange(len(owners)) - starts.repeat(counts))[shuffled]
    order = by_owner[shuffled[np.argsort(turns, kind="stable")]]
    asking, members = order[:_ASKING], order[:COHORT]

    cosines = vectors[asking] @ vectors.T
    own = owners[asking, None] == np.arange(len(counts))
    best = np.where(own, -np.inf, fisher(np.maximum.reduceat(cosines[:, by_owner], starts, 1)))
    with_cohort = np.where(own[:, owners[members]], -np.inf, fisher(cosines[:, members]))
    ceiling = max(prior.ceiling or 0, 5 * lower_spread(with_cohort, prior))
    again = own[:, owners[members]] & (asking[:, None] != members)
    pairs = fisher(cosines[:, members][again]), with_cohort[with_cohort > -np.inf]
    shift = prior.shift(*pairs, len(owners), len(counts))
    # The error of a query's mean with the other identities adds to the spread.
    error = (1 + 1 / max(len(counts) - 1, 1)) ** 0.5
    unfitted = Curve(0, prior.spread * error, SKEW)
    estimate = Estimate(unfitted, unfitted, len(counts), len(owners), prior.spread, ceiling, shift)
    strangers = Strangers.of(estimate, Sample(vectors[members], owners[members]))
    _, variance, people = strangers._moments(with_cohort)
    spread = float((people @ variance + prior.spread**2) / (people.sum() + 1)) ** 0.5
    strangers = replace(strangers, estimate=estimate._replace(spread=spread))
    normalised = strangers._normalise(best, with_cohort, prior, same_set=True)
    curve = _fit_curve(normalised, best >= ceiling, owners[asking], unfitted)
    expected = Curve(0, prior.widen(spread, len(counts)), SKEW)
    estimate = strangers.estimate._replace(curve=curve, expected=expected)
    return replace(strangers, estimate=estimate), members


def lower_spread(scores: Reals, prior: Prior) -> float:
    """From the lower half, which one person's pairs never reach and so cannot widen."""
    if not len(finite := scores[scores > -np.inf]):
        return prior.spread
    low, median = np.quantile(finite, [0.16, 0.5])
    return max(float(median - low), 1e-3)


def _fit_curve(scores: Reals, alike: Mask, askers: Numbers, prior: Curve) -> Curve:
    """`scores` is [sightings, identities]. A rough fit finds the duplicates for a second one."""
    identities, pairs = scores.shape[1], scores > -np.inf

    def fit(kept: Reals, rarest: float, lost: float) -> Curve:
        rarest = min(max(rarest, _FEWEST_ABOVE / len(kept)), 0.1)
        seen = Curve.fit(kept, rarest, lost, prior, _SKEW_WEIGHT / identities)
        return seen._replace(location=max(seen.location, 0))

    kept = scores[~_one_person(alike, askers)]
    if len(kept) < _FEWEST_SCORES:
        return prior
    rough = fit(kept, 0.05, 0)
    # Benjamini and Hochberg's rule, which cuts lower the more outliers there are.
    ranked = np.sort(scores[pairs])[::-1]
    places = np.unique(np.geomspace(1, len(ranked), 200).astype(int))
    shares = rough.share_above(ranked[places - 1])
    passing = np.flatnonzero(shares <= _FALSE_DISCOVERIES * places / len(ranked))
    cut, lost = (ranked[places[passing[-1]] - 1], shares[passing[-1]]) if len(passing) else (99, 0)
    kept = scores[~_one_person(scores >= cut, askers)]
    if len(kept) < _FEWEST_SCORES:
        return rough
    # Some duplicates stay hidden, so the tail is trusted only where strangers outnumber them.
    removed = 1 - len(kept) / len(ranked)
    return fit(kept, max(0.2 / identities, removed), min(lost, removed))


def _one_person(high: Mask, askers: Numbers) -> Mask:
    """[sightings, identities]: its own, those that most of its own find high, and theirs."""
    identities, rows = np.unique(askers, return_inverse=True)
    mine = np.asarray(rows == np.arange(len(identities))[:, None], np.float32)
    # Few identities are found high by anyone, so the products leave the others out.
    found, links = np.flatnonzero(high.any(0)), np.eye(high.shape[1], dtype=bool)
    links[np.ix_(identities, found)] |= mine @ high[:, found] > mine.sum(1, keepdims=True) / 2
    links |= links.T
    linked = np.ix_(*[np.flatnonzero(links.sum(1) > 1)] * 2)
    among = links[linked].astype(np.float32)
    links[linked] = among @ among > 0
    return np.asarray(links[askers])
