"""Whether the best identity is the person, or only the nearest stranger.

Strangers' scores are taken to be normal after Fisher's transform, at least as high and as spread
out as the bundle measured. Both move from site to site and from query to query, so they are read
off the runners-up. The best score must be one that no stranger in such a gallery should reach.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, linear_regression

from trispectra_models.calibration import Pair

RUNNERS_UP = 10

_STRANGER_RATE = 0.01
_SITE_SHIFT = 2.5
"""Spreads by which strangers at a new site are assumed to score higher, until runners-up tell."""
_MARGIN = 1.0
"""Spreads added for tails that are heavier than normal. The model card has the result."""
_UNCALIBRATED = Pair(stranger=0.9, same=1, spread=0.1)
_NORMAL = NormalDist()


def is_match(leaders: Sequence[float], pair: Pair | None, identities: int) -> bool:
    """`leaders` are the best identities' scores, and `pair` is the query's set against itself."""
    pair = pair or _UNCALIBRATED
    best, *others = map(_fisher, leaders)
    count = identities if len(others) == RUNNERS_UP else len(leaders)
    usual = _fisher(pair.stranger)
    spread = pair.spread / (1 - min(pair.stranger**2, 0.99))
    # Where each runner-up would stand, in spreads above the centre, were all identities strangers.
    places = [-_NORMAL.inv_cdf((n + 1.625) / (count + 0.25)) for n in range(len(others))]
    if len(others) > 2:
        spread = max(spread, linear_regression(places, others).slope)
    centres = [score - spread * place for score, place in zip(others, places, strict=True)]
    centre = max(usual, fmean([usual + _SITE_SHIFT * spread, *centres]))
    return best >= centre + spread * (_MARGIN - _NORMAL.inv_cdf(_STRANGER_RATE / count))


def _fisher(score: float) -> float:
    return math.atanh(min(max(score, -0.9999), 0.9999))
