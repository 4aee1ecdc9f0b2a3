"""A sighting's row, and the way back from it to the sighting and its descriptor."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, bindparam, select

from trispectra.errors import NotFoundError
from trispectra.filters import Filter
from trispectra.gallery import names
from trispectra.gallery.seals import Seal
from trispectra.gallery.tables import crops, identities, seals, sightings
from trispectra.gallery.transaction import Transaction
from trispectra.index.rows import Entry
from trispectra.inference.decoding import Upload
from trispectra.schemas import Sighting
from trispectra.times import to_datetime
from trispectra_models.adaptation import Sample
from trispectra_models.crops import Sensor
from trispectra_models.embedder import Descriptor
from trispectra_models.layout import Floats
from trispectra_models.modalities import ModalitySet, parse_set, set_name

CHUNK = 8192

WITH_SEALS = sightings.join(seals)
ROWS = select(sightings, seals.c.secret, *names.NAME_COLUMNS).select_from(
    WITH_SEALS.join(names.WITH_SEALS, sightings.c.identity_id == identities.c.id)
)
ENTRY = sightings.c.id, sightings.c.identity_id, sightings.c.captured_at, sightings.c.camera
SEALED = select(*ENTRY, sightings.c.modalities, seals.c.secret, sightings.c.descriptor).select_from(
    WITH_SEALS
)
_BY_ID = ROWS.where(sightings.c.id == bindparam("id"))


def require(tx: Transaction, sighting_id: int, field: str = "id") -> Any:
    if (row := tx.db.execute(_BY_ID, {"id": sighting_id}).first()) is None:
        raise NotFoundError(f"{field}: the gallery holds no sighting {sighting_id}")
    return row


def within(wanted: Filter) -> list[ColumnElement[bool]]:
    tests: list[ColumnElement[bool]] = []
    if wanted.cameras:
        tests.append(sightings.c.camera.in_(wanted.cameras))
    if wanted.since is not None:
        tests.append(sightings.c.captured_at >= wanted.since)
    if wanted.until is not None:
        tests.append(sightings.c.captured_at <= wanted.until)
    return tests


def in_chunks(
    db: Connection, query: Select[*tuple[Any, ...]], *, after: int = 0, size: int = CHUNK
) -> Iterator[Sequence[Any]]:
    """In the order of the sightings' ids, with no cursor left open in between."""
    paged = query.where(sightings.c.id > bindparam("after")).order_by(sightings.c.id).limit(size)
    while rows := db.execute(paged, {"after": after}).all():
        yield rows
        if len(rows) < size:
            return
        after = rows[-1].id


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
    return Descriptor(parse_set(row.modalities), unseal([row])[0])


def pack(vector: Floats) -> bytes:
    return vector.astype("<f2").tobytes()


def unseal(rows: Sequence[Any]) -> Floats:
    """Stack the descriptors of rows that share a modality set."""
    packed = b"".join([Seal(row.secret).open(row.descriptor) for row in rows])
    return np.frombuffer(packed, "<f2").astype(np.float32).reshape(len(rows), -1)


def descriptors(db: Connection, ids: Sequence[int]) -> Floats:
    """Of up to `CHUNK` ids, which must be in order."""
    return unseal(db.execute(SEALED.where(sightings.c.id.in_(ids)).order_by(sightings.c.id)).all())


def by_set(rows: Sequence[Any]) -> list[tuple[ModalitySet, list[Entry], Floats]]:
    """Group rows of `SEALED` as the index takes them."""
    groups: dict[str, list[Any]] = {}
    for row in rows:
        groups.setdefault(row.modalities, []).append(row)
    return [
        (parse_set(name), [row[: len(ENTRY)] for row in own], unseal(own))
        for name, own in groups.items()
    ]


def latest(
    db: Connection, modalities: ModalitySet, most: int
) -> tuple[Sample, list[str | None]] | None:
    """The newest sightings of a set, and their cameras."""
    query = SEALED.where(sightings.c.modalities == set_name(modalities))
    rows = db.execute(query.order_by(sightings.c.id.desc()).limit(most)).all()
    owners = np.array([row.identity_id for row in rows])
    return (Sample(unseal(rows), owners), [row.camera for row in rows]) if rows else None


def uploads(db: Connection, rows: Sequence[Any]) -> Iterator[tuple[int, Seal, Upload]]:
    """The stored crops of rows that have an id and a secret, as they were sent."""
    own: dict[int, list[Any]] = {row.id: [] for row in rows}
    for crop in db.execute(select(crops).where(crops.c.sighting_id.in_(own)).order_by("frame")):
        own[crop.sighting_id].append(crop)
    for row in rows:
        seal, upload = Seal(row.secret), Upload({}, Sensor())
        for crop in own[row.id]:
            upload.frames.setdefault(crop.modality, []).append((seal.open(crop.file), None))
            upload = Upload(upload.frames, Sensor(crop.polarity, crop.palette))
        yield row.id, seal, upload
