"""The verdict's arithmetic, on strangers whose scores are drawn from a known curve."""

from statistics import NormalDist

import numpy as np
import pytest

from trispectra.index.verdict import RUNNERS_UP, excess, leader
from trispectra_models.bundle import SHIPPED, Bundle
from trispectra_models.scorer import Scorer

SCORER, RGB = Scorer(Bundle.open(SHIPPED)), ("rgb",)
USUAL = leader(SCORER, RGB, RGB, 0)


def strangers(rng, count, shift, spread):
    """The best of `count` normal heights, drawn from the top down."""
    below = np.cumprod(
        rng.random(min(count, RUNNERS_UP + 1)) ** (1 / (count - np.arange(11)[:count]))
    )
    return [USUAL._replace(height=NormalDist(shift, spread).inv_cdf(each)) for each in below]


@pytest.mark.parametrize("count", [1, 2, 5, 20, 1000, 1_000_000])
@pytest.mark.parametrize(("shift", "spread"), [(0, 1), (1.5, 1.1)])
@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_strangers_match_no_more_than_asked_at_any_size(count, shift, spread, rate):
    rng = np.random.default_rng(count)
    galleries = [strangers(rng, count, shift, spread) for _ in range(1500)]
    assert np.mean([excess(best, rest, count, rate) >= 0 for best, *rest in galleries]) <= rate
    same_crop = leader(SCORER, RGB, RGB, 1)
    assert all(excess(same_crop, rest, count, rate) >= 0 for _, *rest in galleries)
