"""Whether the best identity is the person, or only the nearest stranger.

Each cosine is first put in *spreads* above the strangers of its own pair of modality sets, after
Fisher's transform. Strangers' level and spread move from site to site and from query to query, so
both are read off the runners-up. The best must then be beyond what that many strangers reach.

Where the model is at home its descriptors are sharp, and look-alikes give strangers' cosines a long
tail. At a foreign site noise blurs them into a nearly normal curve, but one of unknown width.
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

_SITE_SHIFT = 2.0
"""Spreads by which strangers at a new site are assumed to score higher, until the gallery tells."""
_FOREIGN = 0.1
"""By how much more of their cosine a site's sightings share, for it to be wholly foreign."""
_SKEW, _MARGIN, _LEAST_TRUST = 0.17, 1.0, 0.15
"""Chosen on validation identities at both kinds of site. The model card has the result."""
_REAL_INFRARED = 1.5
"""How much wider strangers spread in real infrared than in the simulated kind."""
_UNCALIBRATED = Pair(stranger=0.9, same=1, spread=0.1)
_NORMAL = NormalDist()


class Leader(NamedTuple):
    """An identity's best sighting, and how much caution its pair of sets calls for."""

    height: float
    shift: float
    margin: float
    foreign: float


def leader(scorer: Scorer, query: ModalitySet, enrolled: ModalitySet, cosine: float) -> Leader:
    level, spread, *caution = _strangers(scorer, query, enrolled)
    return Leader((_fisher(cosine) - level) / spread, *caution)


@lru_cache(64)
def _strangers(
    scorer: Scorer, query: ModalitySet, enrolled: ModalitySet
) -> tuple[float, float, float, float, float]:
    """Their level and spread, and the rest of a `Leader`."""
    pair = scorer.pair(query, enrolled) or _UNCALIBRATED
    level, spread = _fisher(pair.stranger), pair.spread / (1 - min(pair.stranger**2, 0.99))
    foreign = min(scorer.drift(query, enrolled) / _FOREIGN, 1)
    if pair_name(query, enrolled) in scorer.adaptation.pairs:
        return level, spread, 0, scorer.adaptation.margin, foreign
    if scorer.is_simulated(query, enrolled):
        spread *= _REAL_INFRARED
    shift = 0 if scorer.is_centred(query, enrolled) else _SITE_SHIFT
    return level, spread, shift, _MARGIN, foreign


def excess(
    best: Leader, others: Sequence[Leader], identities: int, rate: float, *, chosen: bool = True
) -> float:
    """By how many spreads `best` passes the threshold; it matches from 0 up.

    `others` are the best of the rest. A verification names its identity, which so was not `chosen`
    as the best of many. The best of the rest may then be the person, and is left out.
    """
    heights = sorted((each.height for each in others), reverse=True)[not chosen :][:RUNNERS_UP]
    count = max(identities * (len(others) >= RUNNERS_UP), len(heights) + 1)
    skew = _SKEW * (1 - best.foreign)
    places = _places(count, skew)[: len(heights)]
    slope = linear_regression(places, heights).slope if len(heights) > 2 else 1
    # In a small gallery the slope is mostly chance. In a large one it is the tail's own.
    trust = max(_LEAST_TRUST, best.foreign * max(0.5, count / (count + 20)))
    spread = max(1, 1 + (slope - 1) * trust)
    centres = [height - spread * place for height, place in zip(heights, places, strict=True)]
    centre = max(0, fmean([best.shift * spread, *centres]))
    reach = _reach(rate / (count if chosen else 1), skew)
    return (best.height - centre) / spread - reach - best.margin


@lru_cache(64)
def _places(count: int, skew: float) -> list[float]:
    """Where the runners-up would stand, in spreads above the centre, were all strangers (Blom)."""
    ranks = range(2, min(RUNNERS_UP + 1, count) + 1)
    return [_reach((rank - 0.375) / (count + 0.25), skew) for rank in ranks]


def _reach(share: float, skew: float) -> float:
    """The height that this share of strangers pass."""
    normal = -_NORMAL.inv_cdf(share)
    return normal + skew * max(normal, 0) ** 2


def _fisher(score: float) -> float:
    return math.atanh(min(max(score, -0.9999), 0.9999))
