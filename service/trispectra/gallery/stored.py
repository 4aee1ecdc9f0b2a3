"""A sighting's row, and the way back from it to the sighting and its descriptor."""

import json
from typing import Any

import numpy as np
from sqlalchemy import bindparam, select

from trispectra.errors import NotFoundError
from trispectra.gallery import names
from trispectra.gallery.seals import Seal
from trispectra.gallery.tables import identities, seals, sightings
from trispectra.gallery.transaction import Transaction
from trispectra.schemas import Sighting
from trispectra.times import to_datetime
from trispectra_models.embedder import Descriptor
from trispectra_models.layout import Floats
from trispectra_models.modalities import parse_set

WITH_SEALS = sightings.join(seals)
ROWS = select(sightings, seals.c.secret, *names.NAME_COLUMNS).select_from(
    WITH_SEALS.join(names.WITH_SEALS, sightings.c.identity_id == identities.c.id)
)
_BY_ID = ROWS.where(sightings.c.id == bindparam("id"))


def require(tx: Transaction, sighting_id: int, field: str = "id") -> Any:
    if (row := tx.db.execute(_BY_ID, {"id": sighting_id}).first()) is None:
        raise NotFoundError(f"{field}: the gallery holds no sighting {sighting_id}")
    return row


def as_sighting(row: Any) -> Sighting:
    return Sighting(
        id=row.id,
        identity=names.read(row),
        modalities=parse_set(row.modalities),
        camera=row.camera,
        captured_at=to_datetime(row.captured_at),
        enrolled_at=to_datetime(row.enrolled_at),
        metadata=json.loads(Seal(row.secret).open(row.metadata)),
    )


def as_descriptor(row: Any) -> Descriptor:
    return Descriptor(parse_set(row.modalities), unpack([Seal(row.secret).open(row.descriptor)])[0])


def pack(vector: Floats) -> bytes:
    return vector.astype("<f2").tobytes()


def unpack(packed: list[bytes]) -> Floats:
    """Stack descriptors of one modality set."""
    return np.frombuffer(b"".join(packed), "<f2").astype(np.float32).reshape(len(packed), -1)
