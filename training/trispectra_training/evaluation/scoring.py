"""Scoring queries against a gallery as the service would, under a protocol's rules."""

from collections.abc import Iterator, Sequence

import numpy as np

from trispectra_models.adaptation import Adaptation, fit_centres
from trispectra_models.brute_force import Mask, judge_rows, score
from trispectra_models.layout import Floats
from trispectra_models.metrics import Figures, Outcome
from trispectra_models.modalities import ModalitySet
from trispectra_models.scorer import Scorer
from trispectra_training.datasets.records import Labels, Protocol, Trial, same_identity_and_camera
from trispectra_training.evaluation.descriptors import Describer, View

_CHUNK = 256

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
        outcomes: list[Outcome] = []
        for chunk, scores in _score_chunks(describer, protocol, queries, gallery, centred):
            true = (
                np.array([numbers.get(each.identity, -1) for each, _ in chunk])[:, None]
                == identities
            )
            distinct = identities if protocol.distinct_cmc else None
            outcomes += filter(None, judge_rows(scores, true, identities=distinct))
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
    for chunk, scores in _score_chunks(describer, protocol, queries, gallery, centred):
        yield from zip(chunk, scores, strict=True)


def _score_chunks(
    describer: Describer,
    protocol: Protocol,
    queries: Sequence[View],
    gallery: Sequence[View],
    centred: bool,
) -> Iterator[tuple[Sequence[View], Floats]]:
    bundle, enrolled, whose = describer.bundle, describer.descriptors(gallery), labels(gallery)
    centres = fit_centres(bundle.layout, enrolled.samples(whose.identity)) if centred else {}
    scorer = Scorer(bundle, Adaptation(centres=centres))
    enrolled = enrolled.adapted(scorer)
    for start in range(0, len(queries), _CHUNK):
        chunk = queries[start : start + _CHUNK]
        scores = score(scorer, describer.descriptors(chunk).adapted(scorer), enrolled)
        if protocol.exclusion:
            scores[protocol.exclusion(labels(chunk).upright(), whose)] = -np.inf
        yield chunk, scores


def labels(views: Sequence[View]) -> Labels:
    return Labels(
        np.array([record.identity for record, _ in views], np.str_),
        np.array([record.camera for record, _ in views], np.str_),
    )


def truth(queries: Sequence[View], gallery: Sequence[View]) -> tuple[Mask, Mask]:
    """Which pairs show one person, and which count: all but one person's from one camera."""
    rows, columns = labels(queries).upright(), labels(gallery)
    return rows.identity == columns.identity, ~same_identity_and_camera(rows, columns)
