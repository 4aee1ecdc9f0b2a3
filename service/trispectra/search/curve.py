"""The curve of strangers' scores: a normal one whose upper tail is stretched by look-alikes."""

import math
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Reals = NDArray[np.float64]

_erfc = np.frompyfunc(math.erfc, 1, 1)
_QUANTILES = 12
_STEEPEST = 0.5


def fisher(cosines: ArrayLike) -> Reals:
    """Fisher's transform, which makes the cosines of unrelated vectors nearly normal."""
    return np.arctanh(np.minimum(np.maximum(cosines, -0.9999, dtype=float), 0.9999))


class Curve(NamedTuple):
    """A standard normal `u` above 0 stands for the score `location + scale * (u + skew * u**2)`."""

    location: float
    scale: float
    skew: float

    @classmethod
    def fit(cls, scores: Reals, rarest: float, lost: float, prior: "Curve", weight: float) -> Self:
        """Through the quantiles from the median up to the one that a share `rarest` passes.

        The highest share `lost` is missing from `scores`. The prior's skew has `weight` against
        the scores' 1 if they reach u = 2, and less as they reach further.
        """
        shares = np.geomspace(0.5, rarest, _QUANTILES)
        quantiles = np.quantile(scores, 1 - shares)
        u = -np.array([NormalDist().inv_cdf(each + lost * (1 - each)) for each in shares])
        bend, slope, _ = np.polyfit(u, quantiles, 2)
        seen = min(bend / max(slope, 1e-6), _STEEPEST)
        doubt = weight * (2 / u[-1]) ** 4
        skew = max(0, (max(seen, -prior.skew) + doubt * prior.skew) / (1 + doubt))
        scale, location = np.polyfit(u + skew * u**2, quantiles, 1)
        return cls(float(location), max(float(scale), 1e-3), float(skew))

    def share_above(self, scores: Reals) -> Reals:
        z = (scores - self.location) / self.scale
        u = 2 * z / (1 + np.sqrt(1 + 4 * self.skew * np.maximum(z, 0)))
        return np.asarray(_erfc(u / math.sqrt(2)) / 2, float)
