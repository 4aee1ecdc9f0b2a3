"""Whether the best identity is the person, or only the nearest stranger.

Each cosine becomes a *z-score*: how many standard deviations it lies above the strangers of its own
pair of modality sets, after Fisher's transform. Strangers' mean and deviation move from site to
site and from query to query, so both are estimated from the runners-up. The threshold is the
z-score that the best of that many strangers passes in `rate` of all searches. So `rate` is the
*false positive identification rate* (FPIR), or for a verification the false match rate.

The shape of strangers' scores depends on the *domain shift*: how unlike the model's training data
the site's cameras are. With none, descriptors are sharp, and look-alikes give the scores a long
tail. With much, noise blurs them into a nearly normal curve, but one of unknown width.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist, fmean, linear_regression
from typing import NamedTuple

from trispectra_models.calibration import Pair, pair_name
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer

RUNNERS_UP = 10
USUAL_RATE = 0.01

_PRIOR_MEAN = 2.0
"""The z-score that strangers at a new site are assumed to average, until the gallery tells."""
_FULL_DOMAIN_SHIFT = 0.1
"""By how much more of their cosine a site's sightings share, for its shift to count in full."""
_SKEW, _MARGIN, _LEAST_TRUST = 0.17, 1.0, 0.15
"""Chosen on validation identities with and without domain shift. The model card has the result."""
_REAL_INFRARED = 1.5
"""How much wider strangers spread in real infrared than in the simulated kind."""
_UNCALIBRATED = Pair(stranger=0.9, same=1, spread=0.1)
_NORMAL = NormalDist()


class Leader(NamedTuple):
    """An identity's best sighting, and how much caution its pair of sets calls for."""

    z_score: float
    prior_mean: float
    margin: float
    domain_shift: float


def leader(scorer: Scorer, query: ModalitySet, enrolled: ModalitySet, cosine: float) -> Leader:
    mean, spread, *caution = _strangers(scorer, query, enrolled)
    return Leader((_fisher(cosine) - mean) / spread, *caution)


@lru_cache(64)
def _strangers(
    scorer: Scorer, query: ModalitySet, enrolled: ModalitySet
) -> tuple[float, float, float, float, float]:
    """Their mean and standard deviation, and the rest of a `Leader`."""
    pair = scorer.pair(query, enrolled) or _UNCALIBRATED
    mean, spread = _fisher(pair.stranger), pair.spread / (1 - min(pair.stranger**2, 0.99))
    domain_shift = min(scorer.domain_shift(query, enrolled) / _FULL_DOMAIN_SHIFT, 1)
    if pair_name(query, enrolled) in scorer.adaptation.pairs:
        return mean, spread, 0, scorer.adaptation.margin, domain_shift
    if scorer.is_simulated(query, enrolled):
        spread *= _REAL_INFRARED
    prior_mean = 0 if scorer.is_centred(query, enrolled) else _PRIOR_MEAN
    return mean, spread, prior_mean, _MARGIN, domain_shift


def excess(
    best: Leader, others: Sequence[Leader], identities: int, rate: float, *, chosen: bool = True
) -> float:
    """By how many standard deviations `best` passes the threshold; it matches from 0 up.

    `others` are the best of the rest. A verification names its identity, which so was not `chosen`
    as the best of many. The best of the rest may then be the person, and is left out.
    """
    z_scores = sorted((each.z_score for each in others), reverse=True)[not chosen :][:RUNNERS_UP]
    count = max(identities * (len(others) >= RUNNERS_UP), len(z_scores) + 1)
    skew = _SKEW * (1 - best.domain_shift)
    expected = _expected_z_scores(count, skew)[: len(z_scores)]
    slope = linear_regression(expected, z_scores).slope if len(z_scores) > 2 else 1
    # In a small gallery the slope is mostly chance. In a large one it is the tail's own.
    trust = max(_LEAST_TRUST, best.domain_shift * max(0.5, count / (count + 20)))
    spread = max(1, 1 + (slope - 1) * trust)
    centres = [z - spread * usual for z, usual in zip(z_scores, expected, strict=True)]
    centre = max(0, fmean([best.prior_mean * spread, *centres]))
    threshold = _upper_quantile(rate / (count if chosen else 1), skew)
    return (best.z_score - centre) / spread - threshold - best.margin


@lru_cache(64)
def _expected_z_scores(count: int, skew: float) -> list[float]:
    """Where the runners-up would stand, as z-scores, were all strangers (Blom)."""
    ranks = range(2, min(RUNNERS_UP + 1, count) + 1)
    return [_upper_quantile((rank - 0.375) / (count + 0.25), skew) for rank in ranks]


def _upper_quantile(share: float, skew: float) -> float:
    """The z-score that this share of strangers pass."""
    normal = -_NORMAL.inv_cdf(share)
    return normal + skew * max(normal, 0) ** 2


def _fisher(score: float) -> float:
    return math.atanh(min(max(score, -0.9999), 0.9999))
