"""Fitting scores and verdicts to a site, from the gallery's own labelled sightings.

Every figure comes from identities that the fit did not see: they are dealt into folds, and each
fold is scored with what the others gave.
"""

from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from trispectra.domain.errors import ConflictError
from trispectra.gallery.connection import GalleryConnection
from trispectra.maintenance.trials import Labelled, Rates, Trial, fit_thresholds, rates
from trispectra.search.centring import FINAL_SIGHTINGS
from trispectra.search.site import save_adaptation
from trispectra.storage import descriptors, properties
from trispectra_models.adaptation import Adaptation, fit_centres, fit_projections
from trispectra_models.modalities import MODALITY_SETS
from trispectra_models.scorer import Scorer

FEWEST = 24
_MOST_OF_A_SET = 20_000
_FOLDS = 3
_STRENGTHS = (None, 0, 0.25, 1, 4)
"""None leaves the descriptors as the model made them; 0 centres them; more also projects them."""


@dataclass(frozen=True)
class Report:
    identities: int
    sightings: int
    before: tuple[float, float]
    """mAP and rank-1."""
    after: tuple[float, float]
    change: str | None
    rates_before: Rates
    rates_after: Rates
    thresholds_kept: bool


def calibrate(connection: GalleryConnection, *, dry_run: bool = False) -> Report:
    with connection.reading() as db:
        current = connection.scorer()
        found = {each: descriptors.latest(db, each, _MOST_OF_A_SET) for each in MODALITY_SETS}
    gallery = Labelled.of({each: own for each, own in found.items() if own})
    adaptation, report = fit(current, gallery)
    if adaptation and not dry_run:
        with connection.writing() as tx:
            if properties.read(tx.db, "model") != connection.bundle.fingerprint:
                raise ConflictError("the gallery has moved to another model meanwhile")
            save_adaptation(tx, adaptation)
            tx.audit("calibrate")
    return report


def fit(current: Scorer, gallery: Labelled) -> tuple[Adaptation | None, Report]:
    identities, counts = np.unique(gallery.identities, return_counts=True)
    usable = np.random.default_rng(0).permutation(identities[counts > 1])
    if len(usable) < FEWEST:
        raise ConflictError(
            f"calibrating needs {FEWEST} identities with two or more sightings each, best from "
            f"different cameras, and the gallery has {len(usable)}"
        )
    folds = [np.isin(gallery.identities, usable[start::_FOLDS]) for start in range(_FOLDS)]

    def adapted(part: Labelled, strength: float | None) -> Adaptation:
        if strength is None:
            return Adaptation()
        samples = part.samples()
        projections = fit_projections(current.layout, samples, strength) if strength else {}
        return Adaptation(centres=fit_centres(current.layout, samples), projections=projections)

    trials = {
        strength: [
            Trial(
                Scorer(current.bundle, adapted(gallery.part(~fold), strength)), gallery.part(fold)
            )
            for fold in folds
        ]
        for strength in _STRENGTHS
    }
    # Refitted fold by fold, so that "before" has not seen the held-back identities either.
    usual = 0 if current.adaptation.centres or current.adaptation.projections else None
    precisions = {
        strength: [each for trial in own for each in trial.precisions()]
        for strength, own in trials.items()
    }
    if len(precisions[usual]) < 2:
        raise ConflictError("the model cannot compare the modalities of one identity's sightings")
    best = max(_STRENGTHS, key=lambda strength: fmean(precisions[strength]))
    gains = np.subtract(precisions[best], precisions[usual]).tolist()
    if fmean(gains) < max(0.005, stdev(gains) / len(gains) ** 0.5):
        best = usual

    before = rates([(trial, trial.scorer) for trial in trials[usual]])
    others = [[each for each in trials[best] if each is not trial] for trial in trials[best]]
    fitted = zip(trials[best], map(fit_thresholds, others), strict=True)
    after = rates([(trial, trial.with_thresholds(*thresholds)) for trial, thresholds in fitted])
    unfitted = rates([(trial, trial.scorer) for trial in trials[best]])
    keep = after.beats(unfitted)

    adaptation = adapted(gallery, best)
    if keep:
        pairs, margin = fit_thresholds(trials[best])
        adaptation = adaptation.model_copy(update={"pairs": pairs, "margin": margin})
    # Centring by itself would move the ground that these were fitted on.
    final = dict.fromkeys([*current.adaptation.seen, *adaptation.centres], FINAL_SIGHTINGS)
    change = (
        "centring and a linear projection" if best else "centring" if best == 0 else "no centring"
    )
    report = Report(
        len(identities),
        len(gallery.identities),
        before=_accuracy(trials[usual]),
        after=_accuracy(trials[best]),
        change=None if best == usual else change,
        rates_before=before,
        rates_after=after if keep else unfitted,
        thresholds_kept=keep,
    )
    helps = keep or best != usual
    return adaptation.model_copy(update={"seen": final}) if helps else None, report


def _accuracy(trials: list[Trial]) -> tuple[float, float]:
    outcomes = [each for trial in trials for each in trial.outcomes]
    return (
        100 * fmean(each.average_precision for each in outcomes),
        100 * fmean(each.first_hit == 1 for each in outcomes),
    )
