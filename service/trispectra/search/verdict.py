"""How often a stranger's best score in a search would be as high as a given one."""

from collections.abc import Mapping

import numpy as np

from trispectra.search.candidates import Numbers
from trispectra.search.curve import Reals
from trispectra.search.prior import Prior
from trispectra.search.strangers import Strangers
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer

USUAL_RATE = 0.01


def stranger_chances(
    scorer: Scorer,
    strangers: Mapping[ModalitySet, Strangers],
    searched: Mapping[ModalitySet, int | Numbers],
    query: ModalitySet,
    adapted: Floats,
    scores: Reals,
) -> Reals:
    """For a row of `scores` to each of the `adapted` queries.

    `searched` counts the identities that the search could return, in each modality set, or has
    a column of such counts. Each identity is one more chance for a stranger to reach the score.
    """
    log_of_none = np.zeros(scores.shape)
    # A set has no strangers if none of its sightings shows a person.
    for enrolled in sorted(searched.keys() & strangers.keys()):
        gain, offset = scorer.rescaling(query, enrolled)
        probes, cosines = scorer.layout.probes(adapted, query, enrolled), (scores - offset) / gain
        prior = Prior.of(scorer, query, enrolled)
        shares = strangers[enrolled].share_above(probes, cosines, prior, same_set=query == enrolled)
        log_of_none += searched[enrolled] * np.log1p(-np.minimum(shares, 1 - 1e-12))
    return np.abs(np.expm1(log_of_none))
