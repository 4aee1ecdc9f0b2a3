"""CMC, mAP and mINP, one query at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trispectra_models.layout import Floats

RANKS = 20


@dataclass(frozen=True)
class Outcome:
    """How one query fared."""

    first_hit: int
    """The rank, from 1, of its first true match."""
    average_precision: float
    inverse_negative_penalty: float
    """True matches over the rank of the last of them (Ye et al., 2021)."""


def judge(
    scores: Floats, true: NDArray[np.bool_], identities: NDArray[np.intp] | None = None
) -> Outcome | None:
    """Rank one query's gallery; None if it holds no true match. A tie counts against the query.

    With `identities`, the first hit is ranked among distinct identities, as SYSU-MM01 does.
    """
    if not true.any():
        return None
    hits, misses = np.sort(scores[true])[::-1], np.sort(scores[~true])
    found = np.arange(1, len(hits) + 1)
    ranks = found + len(misses) - np.searchsorted(misses, hits)
    first = int(ranks[0])
    if identities is not None:
        first = 1 + len(np.unique(identities[~true & (scores >= hits[0])]))
    return Outcome(first, float(np.mean(found / ranks)), len(hits) / int(ranks[-1]))


@dataclass(frozen=True)
class Figures:
    """Percentages over the queries that have a true match."""

    queries: int
    mean_ap: float
    mean_inp: float
    cmc: list[float]
    """`cmc[n]` is the share found within rank n + 1."""

    @classmethod
    def of(cls, outcomes: list[Outcome]) -> "Figures":
        first = np.array([outcome.first_hit for outcome in outcomes])
        return cls(
            len(outcomes),
            100 * float(np.mean([outcome.average_precision for outcome in outcomes])),
            100 * float(np.mean([outcome.inverse_negative_penalty for outcome in outcomes])),
            [100 * float(np.mean(first <= rank)) for rank in range(1, RANKS + 1)],
        )

    @classmethod
    def mean(cls, trials: list["Figures"]) -> "Figures":
        return cls(
            round(float(np.mean([trial.queries for trial in trials]))),
            float(np.mean([trial.mean_ap for trial in trials])),
            float(np.mean([trial.mean_inp for trial in trials])),
            np.mean([trial.cmc for trial in trials], axis=0).tolist(),
        )
