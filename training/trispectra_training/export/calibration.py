"""Fitting a bundle's score calibration on the held-back identities."""

from collections.abc import Sequence
from itertools import product

from trispectra_models.adaptation import Adaptation, Sample, fit_centres
from trispectra_models.calibration import Pair, pair_name
from trispectra_models.modalities import MODALITY_SETS
from trispectra_models.scorer import Scorer
from trispectra_training.datasets.records import Record
from trispectra_training.evaluation.descriptors import Describer
from trispectra_training.evaluation.scoring import labels, truth


def fit_calibration(
    describer: Describer, records: Sequence[Record], *, centred: bool
) -> dict[str, Pair]:
    """Fit every pair of sets that the records show often enough."""
    layout = describer.bundle.layout
    views = {each: seen for each in MODALITY_SETS if (seen := describer.views(records, each))}
    describer.prepare(view for seen in views.values() for view in seen)
    samples = {m: Sample(describer.vectors(own), labels(own).identity) for m, own in views.items()}
    centres = fit_centres(layout, samples) if centred else {}
    scorer, fitted = Scorer(describer.bundle, Adaptation(centres=centres)), {}
    vectors = {each: scorer.adapt(sample.vectors, each) for each, sample in samples.items()}
    for query, enrolled in product(views, repeat=2):
        if layout.compared(query, enrolled):
            cosines = scorer.cosines(vectors[query], query, vectors[enrolled], enrolled)
            true, kept = truth(views[query], views[enrolled])
            if pair := Pair.fit(cosines[true & kept], cosines[~true]):
                fitted[pair_name(query, enrolled)] = pair
    return fitted
