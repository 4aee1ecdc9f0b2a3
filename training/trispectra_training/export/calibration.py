"""Fitting a bundle's score calibration on identities that its model has not seen."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from trispectra_models.adaptation import Adaptation, fit_centres
from trispectra_models.brute_force import compare
from trispectra_models.calibration import Pair, pair_name
from trispectra_models.layout import Floats
from trispectra_models.modalities import MODALITY_SETS
from trispectra_models.scorer import Scorer
from trispectra_training.datasets.records import Record
from trispectra_training.evaluation.descriptors import Describer, View
from trispectra_training.evaluation.scoring import labels, truth


def fit_calibrations(
    describer: Describer, sites: Sequence[Sequence[Record]]
) -> dict[str, dict[str, Pair]]:
    """The manifest's two calibrations, for every pair of sets that the records show often enough.

    People are compared only within a site, since strangers from another are too easy.
    """
    views = [
        describer.prepare(view for each in MODALITY_SETS for view in describer.views(records, each))
        for records in sites
    ]
    return {
        "calibration": _fit(describer, views, centred=False),
        "centred_calibration": _fit(describer, views, centred=True),
    }


def _fit(describer: Describer, sites: Sequence[list[View]], *, centred: bool) -> dict[str, Pair]:
    layout = describer.bundle.layout
    same: dict[str, list[Floats]] = defaultdict(list)
    strangers: dict[str, list[Floats]] = defaultdict(list)
    for views in filter(None, sites):
        described, (true, kept) = describer.descriptors(views), truth(views, views)
        centres = fit_centres(layout, described.samples(labels(views).identity)) if centred else {}
        adapted = described.adapted(Scorer(describer.bundle, Adaptation(centres=centres)))
        for query, enrolled, cells, cosines in compare(layout, adapted, adapted):
            same[pair_name(query, enrolled)].append(cosines[true[cells] & kept[cells]])
            strangers[pair_name(query, enrolled)].append(cosines[~true[cells]])
    fitted = {n: Pair.fit(np.concatenate(same[n]), np.concatenate(strangers[n])) for n in same}
    return {name: pair for name, pair in fitted.items() if pair}
