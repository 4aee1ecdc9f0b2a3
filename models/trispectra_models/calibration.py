"""How cosines fall for strangers and for the same person, for each pair of modality sets."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PositiveFloat

from trispectra_models.modalities import ModalitySet, set_name

_FEWEST_PAIRS = 10


def pair_name(query: ModalitySet, enrolled: ModalitySet) -> str:
    return f"{set_name(query)}>{set_name(enrolled)}"


class Pair(BaseModel):
    """Two normal curves of one width, fitted on identities that training never saw."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    stranger: float
    same: float
    spread: PositiveFloat

    @classmethod
    def fit(cls, same: NDArray[np.float32], strangers: NDArray[np.float32]) -> Self | None:
        """None if there are too few cosines of either kind."""
        if min(len(same), len(strangers)) < _FEWEST_PAIRS:
            return None
        return cls(
            stranger=round(float(strangers.mean()), 4),
            same=round(float(same.mean()), 4),
            spread=max(round(float(strangers.std()), 4), 1e-4),
        )

    def evidence(self) -> tuple[float, float]:
        """(slope, midpoint): a cosine's log likelihood ratio is slope * (cosine - midpoint)."""
        # The floor keeps a pair that tells nothing in the order of its cosines.
        gap = max(self.same - self.stranger, 0.05 * self.spread)
        return gap / self.spread**2, self.stranger + gap / 2

    def rescaling(self, reference: "Pair") -> tuple[float, float]:
        """(gain, offset) that turn a cosine into the `reference` cosine of equal evidence."""
        (slope, midpoint), (its_slope, its_midpoint) = self.evidence(), reference.evidence()
        # No pair may score above 1, where it would outrank the very crop that was enrolled.
        gain = min(slope / its_slope, (1 - its_midpoint) / max(1 - midpoint, 1e-6))
        return gain, its_midpoint - gain * midpoint
