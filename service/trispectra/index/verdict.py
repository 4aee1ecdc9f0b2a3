"""Whether the best identity is the person, or only the nearest stranger.

Each cosine is first put in *spreads* above the strangers of its own pair of modality sets, after
Fisher's transform. Strangers' level and spread move from site to site and from query to query, so
both are read off the runners-up. The best must then be beyond what that many strangers reach.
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

_SITE_SHIFT = 3.0
"""Spreads by which strangers at a new site are assumed to score higher, until the gallery tells."""
_MARGIN = 1.0
"""Spreads added for tails that are heavier than normal. The model card has the result."""
_REAL_INFRARED = 1.5
"""How much wider strangers spread in real infrared than in the simulated kind."""
_UNCALIBRATED = Pair(stranger=0.9, same=1, spread=0.1)
_NORMAL = NormalDist()


class Leader(NamedTuple):
    """An identity's best sighting, and how much caution its pair of sets calls for."""

    height: float
    shift: float
    margin: float


def leader(scorer: Scorer, query: ModalitySet, enrolled: ModalitySet, cosine: float) -> Leader:
    pair = scorer.pair(query, enrolled) or _UNCALIBRATED
    spread = pair.spread / (1 - min(pair.stranger**2, 0.99))
    height = (_fisher(cosine) - _fisher(pair.stranger)) / spread
    if scorer.adaptation.pairs and pair_name(query, enrolled) in scorer.adaptation.pairs:
        return Leader(height, 0, scorer.adaptation.margin)
    if scorer.is_simulated(query, enrolled):
        height /= _REAL_INFRARED
    return Leader(height, 0 if scorer.is_centred(query, enrolled) else _SITE_SHIFT, _MARGIN)


def excess(
    best: Leader, others: Sequence[Leader], identities: int, rate: float, *, chosen: bool = True
) -> float:
    """By how many spreads `best` passes the threshold; it matches from 0 up.

    `others` are the best of the rest. A verification names its identity, which so was not `chosen`
    as the best of many. The best of the rest may then be the person, and is left out.
    """
    heights = sorted((each.height for each in others), reverse=True)[not chosen :][:RUNNERS_UP]
    count = max(identities * (len(others) >= RUNNERS_UP), len(heights) + 1)
    places = _places(count)[: len(heights)]
    slope = linear_regression(places, heights).slope if len(heights) > 2 else 1
    # In a small gallery the slope is mostly chance. In a large one it is the tail's own.
    spread = max(1, 1 + (slope - 1) * max(0.5, count / (count + 20)))
    centres = [height - spread * place for height, place in zip(heights, places, strict=True)]
    centre = max(0, fmean([best.shift * spread, *centres]))
    reach = -_NORMAL.inv_cdf(rate / (count if chosen else 1))
    return (best.height - centre) / spread - reach - best.margin


@lru_cache(64)
def _places(count: int) -> list[float]:
    """Where the runners-up would stand, in spreads above the centre, were all strangers (Blom)."""
    ranks = range(2, min(RUNNERS_UP + 1, count) + 1)
    return [-_NORMAL.inv_cdf((rank - 0.375) / (count + 0.25)) for rank in ranks]


def _fisher(score: float) -> float:
    return math.atanh(min(max(score, -0.9999), 0.9999))
