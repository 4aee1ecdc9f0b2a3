"""Keeping the gallery's mean descriptors up to date while it is small enough for them to move."""

from collections.abc import Iterable

from sqlalchemy import func, select

from trispectra.search.site import save_adaptation
from trispectra.storage import descriptors
from trispectra.storage.tables import sightings
from trispectra.storage.transaction import Transaction
from trispectra_models.adaptation import FEWEST_IDENTITIES, centre_name, fit_centres
from trispectra_models.modalities import MODALITY_SETS, ModalitySet, parse_set, set_name
from trispectra_models.scorer import Scorer

FINAL_SIGHTINGS = 2048
"""A centre of this many sightings is final, so no large partition is ever adapted afresh."""
_GROWTH = 1.25


def centre_names(scorer: Scorer, modalities: ModalitySet) -> set[str]:
    return {centre_name(block, modalities) for block in scorer.layout.spans(modalities)}


def keep_centred(tx: Transaction, scorer: Scorer, enrolled: Iterable[str]) -> None:
    """Refit the centres whose sightings have grown by a quarter since they were last fitted."""
    known = scorer.adaptation
    touched = {name for each in set(enrolled) for name in centre_names(scorer, parse_set(each))}
    moving = {name for name in touched if known.seen.get(name, 0) < FINAL_SIGHTINGS}
    if not moving:
        return
    names = {each: own for each in MODALITY_SETS if (own := centre_names(scorer, each) & moving)}
    counting = select(sightings.c.modalities, func.count()).group_by(sightings.c.modalities)
    rows = tx.db.execute(counting.where(sightings.c.modalities.in_(map(set_name, names))))
    counts = {parse_set(each): count for each, count in rows}
    due = {}
    for name in moving:
        count = sum(count for each, count in counts.items() if name in names[each])
        if count >= max(FEWEST_IDENTITIES, _GROWTH * known.seen.get(name, 0)):
            due[name] = count
    if due:
        sets = [each for each in counts if names[each] & due.keys()]
        found = {each: descriptors.latest(tx.db, each, 2 * FINAL_SIGHTINGS) for each in sets}
        fitted = fit_centres(scorer.layout, {each: own[0] for each, own in found.items() if own})
        centres = known.centres | {name: fitted[name] for name in due.keys() & fitted.keys()}
        save_adaptation(tx, known.model_copy(update={"centres": centres, "seen": known.seen | due}))
