"""Fitting a bundle's score calibration on the held-back identities."""

from collections.abc import Sequence
from itertools import product

from trispectra_models.calibration import Pair, pair_name
from trispectra_models.modalities import MODALITY_SETS
from trispectra_training.datasets.records import Record
from trispectra_training.evaluation.descriptors import Describer
from trispectra_training.evaluation.scoring import truth


def fit_calibration(describer: Describer, records: Sequence[Record]) -> dict[str, Pair]:
    """Fit every pair of sets that the records show often enough."""
    layout = describer.bundle.layout
    views = {each: seen for each in MODALITY_SETS if (seen := describer.views(records, each))}
    describer.prepare(view for seen in views.values() for view in seen)
    fitted = {}
    for query, enrolled in product(views, repeat=2):
        if not layout.compared(query, enrolled):
            continue
        probes = layout.probes(describer.vectors(views[query]), query, enrolled)
        cosines = probes @ describer.vectors(views[enrolled]).T
        true, kept = truth(views[query], views[enrolled])
        if pair := Pair.fit(cosines[true & kept], cosines[~true]):
            fitted[pair_name(query, enrolled)] = pair
    return fitted
