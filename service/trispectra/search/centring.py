"""Keeping the gallery's mean descriptors, and each camera's, up to date.

A mean that moves costs adapting all of its sightings afresh. So it moves less often as they grow
in number, and stays once it is the mean of many people.
"""

import math
from collections.abc import Callable, Collection
from functools import cache

from trispectra.search.site import forget_camera, save_adaptation, save_camera
from trispectra.storage.samples import OF_CAMERA, OF_SET, Drawn
from trispectra.storage.transaction import Transaction
from trispectra_models.adaptation import FEWEST_IDENTITIES, centre_name, fit_means
from trispectra_models.layout import Layout
from trispectra_models.modalities import MODALITY_SETS, ModalitySet, set_name
from trispectra_models.scorer import Scorer

_FEW_SIGHTINGS, _GROWTH = 2048, 4
"""With more sightings, a centre moves only when its people have grown by this factor."""
_SETTLED = 256
_CAMERA_GROWTH, _CAMERA_SETTLED, _CAMERA_SIGHTINGS = 1.5, 128, 4096


def refit_centres(
    tx: Transaction,
    scorer: Scorer,
    grown: Collection[ModalitySet],
    draw: Callable[[ModalitySet], Drawn | None],
    *,
    always: bool = False,
) -> None:
    """Those that the `grown` sets take part in, where that is worth its cost or `always`."""
    known, layout = scorer.adaptation, scorer.layout
    names = {each: {centre_name(b, each) for b in layout.spans(each)} for each in MODALITY_SETS}
    needed = {}

    @cache
    def size(modalities: ModalitySet) -> int:
        return OF_SET.count_sightings(tx.db, set_name(modalities), _FEW_SIGHTINGS)

    for name in {name for each in grown for name in names[each]}:
        if always or sum(size(s) for s in MODALITY_SETS if name in names[s]) < _FEW_SIGHTINGS:
            needed[name] = 0
        elif (people := known.people.get(name, 0)) < _SETTLED:
            needed[name] = _GROWTH * people
    drawn = {each: draw(each) for each in MODALITY_SETS if names[each] & needed.keys()}
    fitted = fit_means(layout, {each: own.sample for each, own in drawn.items() if own})
    if moved := {n: mean for n, mean in fitted.items() if mean.people >= needed.get(n, math.inf)}:
        save_adaptation(tx, known.centred_on(moved))


def keep_camera_centred(tx: Transaction, scorer: Scorer, camera: str) -> None:
    """Call this when a camera has seen someone new, or has lost someone."""
    known = scorer.cameras.get(camera)
    fitted_on = known.people if known else 0
    settled = fitted_on >= _CAMERA_SETTLED
    if settled and not tx.changes.erased:
        return
    due = max(FEWEST_IDENTITIES, 0 if settled else math.ceil(_CAMERA_GROWTH * fitted_on))
    people = OF_CAMERA.count_people(tx.db, camera, due)
    if people < FEWEST_IDENTITIES and known:
        forget_camera(tx, camera)
    elif people == due and not settled:
        if OF_CAMERA.count_sightings(tx.db, camera, _CAMERA_SIGHTINGS) < _CAMERA_SIGHTINGS:
            refit_camera(tx, scorer.layout, camera)
        else:  # Too many to adapt afresh while enrolments wait. That is left to `calibrate`.
            save_camera(tx, camera, _CAMERA_SETTLED, known.means if known else {})


def refit_camera(tx: Transaction, layout: Layout, camera: str) -> None:
    drawn = OF_CAMERA.draw_people(tx.db, camera)
    samples = {modalities: each.sample for modalities, each in drawn.items()}
    people = len({person for each in samples.values() for person in each.identities.tolist()})
    if people >= FEWEST_IDENTITIES:
        save_camera(tx, camera, people, fit_means(layout, samples))
