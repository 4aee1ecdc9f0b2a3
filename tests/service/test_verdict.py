"""The verdict's arithmetic, on strangers whose scores are drawn from a known curve."""

from statistics import NormalDist

import numpy as np
import pytest

from trispectra.search.verdict import RUNNERS_UP, excess, leader
from trispectra_models.adaptation import Adaptation, centre_name
from trispectra_models.bundle import DEFAULT, Bundle
from trispectra_models.scorer import Scorer

SCORER, RGB = Scorer(Bundle.open(DEFAULT)), ("rgb",)
USUAL = leader(SCORER, RGB, RGB, 0)


def strangers(rng, count, shift, spread):
    """The best of `count` normal z-scores, drawn from the top down."""
    below = np.cumprod(
        rng.random(min(count, RUNNERS_UP + 1)) ** (1 / (count - np.arange(11)[:count]))
    )
    return [USUAL._replace(z_score=NormalDist(shift, spread).inv_cdf(each)) for each in below]


@pytest.mark.parametrize("count", [1, 2, 5, 20, 1000, 1_000_000])
@pytest.mark.parametrize(("shift", "spread"), [(0, 1), (1.5, 1.1)])
@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_strangers_match_no_more_than_asked_at_any_size(count, shift, spread, rate):
    rng = np.random.default_rng(count)
    galleries = [strangers(rng, count, shift, spread) for _ in range(1500)]
    assert np.mean([excess(best, rest, count, rate) >= 0 for best, *rest in galleries]) <= rate
    same_crop = leader(SCORER, RGB, RGB, 1)
    assert all(excess(same_crop, rest, count, rate) >= 0 for _, *rest in galleries)


@pytest.mark.parametrize("count", [20, 1000, 1_000_000])
def test_the_rate_holds_with_look_alikes_and_with_the_wide_curve_of_a_domain_shift(count):
    rng, layout = np.random.default_rng(count), SCORER.layout

    def matching(shared, reshape):
        centres = {
            centre_name(b, RGB): [(shared / b.size) ** 0.5] * b.size for b in layout.spans(RGB)
        }
        usual = leader(Scorer(SCORER.bundle, Adaptation(centres=centres)), RGB, RGB, 0)
        drawn = (strangers(rng, count, 0, 1) for _ in range(3000))
        galleries = (
            [usual._replace(z_score=reshape(each.z_score)) for each in own] for own in drawn
        )
        return np.mean([excess(best, rest, count, 0.01) >= 0 for best, *rest in galleries])

    def with_look_alikes(normal):
        return normal + 0.2 * max(normal, 0) ** 2

    assert matching(0.01, with_look_alikes) <= 0.01
    assert matching(0.4, lambda normal: 1.4 * normal) <= 0.02
