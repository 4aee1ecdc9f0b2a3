"""Scoring queries against a gallery as the service would, under a protocol's rules."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from trispectra_models.adaptation import Adaptation, Sample, fit_centres
from trispectra_models.layout import Floats
from trispectra_models.metrics import Figures, judge
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer
from trispectra_training.datasets.records import Labels, Protocol, Trial, same_identity_and_camera
from trispectra_training.evaluation.descriptors import Describer, View

_CHUNK = 256

Mask = NDArray[np.bool_]
Sets = tuple[ModalitySet | None, ModalitySet | None]
"""The query's and the gallery's modality set. None takes each record as it is."""


def trial_views(describer: Describer, trial: Trial, sets: Sets) -> tuple[list[View], list[View]]:
    queries, gallery = (
        describer.views(trial.queries, sets[0]),
        describer.views(trial.gallery, sets[1]),
    )
    return (
        (describer.prepare(queries), describer.prepare(gallery))
        if queries and gallery
        else ([], [])
    )


def score_protocol(
    describer: Describer, protocol: Protocol, sets: Sets, *, centred: bool = False
) -> Figures | None:
    """The mean over trials; None if no query has a true match that the model can compare."""
    trials = []
    for trial in protocol.trials:
        queries, gallery = trial_views(describer, trial, sets)
        # Numbers compare far faster than names.
        names, identities = np.unique(labels(gallery).identity, return_inverse=True)
        numbers = {name: number for number, name in enumerate(names)}
        outcomes = []
        for (record, _), scores in score_rows(describer, protocol, queries, gallery, centred):
            keep = scores > -np.inf
            kept = identities[keep]
            true = kept == numbers.get(record.identity, -1)
            if outcome := judge(scores[keep], true, kept if protocol.distinct_cmc else None):
                outcomes.append(outcome)
        if outcomes:
            trials.append(Figures.of(outcomes))
    return Figures.mean(trials) if trials else None


def score_rows(
    describer: Describer,
    protocol: Protocol,
    queries: Sequence[View],
    gallery: Sequence[View],
    centred: bool = False,
) -> Iterator[tuple[View, Floats]]:
    """Each query's scores, with minus infinity for what it must not or cannot be ranked with."""
    bundle, gallery_labels = describer.bundle, labels(gallery)
    columns = _by_set(gallery)
    samples = {
        each: Sample(describer.vectors([gallery[n] for n in own]), gallery_labels.identity[own])
        for each, own in columns.items()
    }
    centres = fit_centres(bundle.layout, samples) if centred else {}
    scorer = Scorer(bundle, Adaptation(centres=centres))
    partitions = {each: scorer.adapt(sample.vectors, each) for each, sample in samples.items()}
    for query, rows in _by_set(queries).items():
        for start in range(0, len(rows), _CHUNK):
            chunk = [queries[n] for n in rows[start : start + _CHUNK]]
            scores = np.full((len(chunk), len(gallery)), -np.inf, np.float32)
            asked = scorer.adapt(describer.vectors(chunk), query)
            for enrolled, vectors in partitions.items():
                if bundle.layout.compared(query, enrolled):
                    gain, offset = scorer.rescaling(query, enrolled)
                    cosines = scorer.cosines(asked, query, vectors, enrolled)
                    scores[:, columns[enrolled]] = gain * cosines + offset
            if protocol.exclusion:
                scores[protocol.exclusion(labels(chunk).upright(), gallery_labels)] = -np.inf
            yield from zip(chunk, scores, strict=True)


def labels(views: Sequence[View]) -> Labels:
    return Labels(
        np.array([record.identity for record, _ in views], np.str_),
        np.array([record.camera for record, _ in views], np.str_),
    )


def truth(queries: Sequence[View], gallery: Sequence[View]) -> tuple[Mask, Mask]:
    """Which pairs show one person, and which count: all but one person's from one camera."""
    rows, columns = labels(queries).upright(), labels(gallery)
    return rows.identity == columns.identity, ~same_identity_and_camera(rows, columns)


def _by_set(views: Sequence[View]) -> dict[ModalitySet, list[int]]:
    positions: dict[ModalitySet, list[int]] = {}
    for position, (_, modalities) in enumerate(views):
        positions.setdefault(modalities, []).append(position)
    return positions
