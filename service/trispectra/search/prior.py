"""What to expect of strangers before a gallery has shown enough of its own.

It comes from what export measured. All values are after Fisher's transform.
"""

from typing import NamedTuple, Self

import numpy as np

from trispectra.search.curve import Reals, fisher
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer

SKEW = 0.15
"""A small gallery seldom holds two look-alikes, so it cannot show how they stretch the tail."""
WORTH = 100
"""A gallery of so many identities has shown as much as the prior knows."""
_SAME_CROP = float(fisher(0.99))


def weight(worth: float, identities: float) -> float:
    """The prior's say, which falls as the gallery's pairs grow in number."""
    return min(1, (worth / identities) ** 2)


class Prior(NamedTuple):
    lowest: float
    """The strangers' mean at a site like export's."""
    highest: float
    """Their mean where the site adds much to every cosine, and centring has not taken that out."""
    spread: float
    worth: float
    ceiling: float | None
    """Above this, a pair is more likely one person."""

    @classmethod
    def of(cls, scorer: Scorer, query: ModalitySet, enrolled: ModalitySet) -> Self:
        pair, centred = scorer.pair(query, enrolled), scorer.is_centred(query, enrolled)
        if pair is None:
            # Some models give everyone a cosine of 0.9, until they are centred.
            mean = 0 if centred else float(fisher(0.9))
            return cls(mean, mean, 0.3, 1, None if centred else _SAME_CROP)
        if centred:
            ceiling = max(pair.same, pair.stranger + 3 * pair.spread)
            return cls(0, 0, pair.spread, WORTH, float(fisher(ceiling)))
        # At worst, strangers score as high as one person did at export.
        spread = pair.spread / max(1 - pair.stranger**2, 0.01)
        lowest, highest = fisher([pair.stranger, pair.same]).tolist()
        return cls(lowest, highest, spread, WORTH, _SAME_CROP)

    def mean(self, shift: float) -> float:
        return self.lowest + shift * (self.highest - self.lowest)

    def shift(self, own: Reals, others: Reals, sightings: int, identities: int) -> float:
        """How far the site has raised cosines, from 0 for `lowest` to 1 for `highest`.

        `own` holds cosines of one identity's sightings, and `others` those of different identities.
        A site raises both, so even one person can show that it has not. The worst is assumed at
        first, and counts as much as one further sighting, and then as one further identity.
        """
        shift, gap = 1.0, self.highest - self.lowest
        for cosines, at_export, count in (
            (own, self.highest, sightings - identities),
            (others, self.lowest, identities - 1),
        ):
            if gap > 0 and len(cosines):
                seen = float(np.clip((np.median(cosines) - at_export) / gap, 0, 1))
                shift = (count * seen + shift) / (count + 1)
        return shift

    def widen(self, seen: float, identities: float) -> float:
        """Domain shift only ever makes people harder to tell apart, so the prior never narrows."""
        return float(max(seen, seen * (self.spread / seen) ** weight(self.worth, identities)))
