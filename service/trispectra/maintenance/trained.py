"""Finding the gallery's people whom its model was trained on, and so scores too well."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select

from trispectra.gallery import stored
from trispectra.gallery.connection import GalleryConnection
from trispectra.maintenance.exporting import exported_files
from trispectra.storage import descriptors
from trispectra.storage.tables import audit, seals, sightings
from trispectra_models.bundle import crop_digest

_AT_ONCE = 256
_OWNER = sightings.c.identity_id
_SEALED = select(sightings.c.id, _OWNER, seals.c.secret).select_from(descriptors.WITH_SEALS)


def trained_on(connection: GalleryConnection, identities: Collection[int]) -> set[int]:
    """Those of `identities` that own a crop which the model was trained on."""
    digests, found = connection.bundle.trained_on(), set[int]()
    if digests is None:
        with connection.reading() as db:
            fine_tuned = connection.bundle.manifest.training.started_from
            return _there_before_the_model(db) & set(identities) if fine_tuned else found
    people = sorted(identities)
    for start in range(0, len(people), _AT_ONCE):
        own = _SEALED.where(_OWNER.in_(people[start : start + _AT_ONCE]))
        with connection.reading() as db:
            for rows in descriptors.in_chunks(db, own, size=_AT_ONCE):
                for row, (_, _, upload) in zip(rows, stored.uploads(db, rows), strict=True):
                    if any(crop_digest(file) in digests for _, _, file in exported_files(upload)):
                        found.add(row.identity_id)
    return found


def _there_before_the_model(db: Connection) -> set[int]:
    """A bundle that does not list its crops may have been fine-tuned on any of these."""
    switch = select(func.max(audit.c.at)).where(audit.c.action == "reembed").scalar_subquery()
    return set(db.scalars(select(_OWNER).where(sightings.c.enrolled_at <= switch).distinct()))
