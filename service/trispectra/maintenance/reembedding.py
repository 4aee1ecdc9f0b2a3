"""Moving a gallery to another bundle, from its stored crops.

New descriptors gather in a table of their own, so a run resumes, and the gallery serves with its
old ones until one last commit swaps them all.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from sqlalchemy import Connection, delete, exists, func, insert, select, update
from tqdm import tqdm

from trispectra.domain.errors import ConflictError
from trispectra.gallery import stored
from trispectra.gallery.connection import GalleryConnection
from trispectra.inference.decoding import Upload, decode
from trispectra.inference.devices import Device
from trispectra.inference.pipeline import overflow
from trispectra.maintenance.recentring import refit_cameras
from trispectra.search.pgvector import vector_tables
from trispectra.search.site import forget_site
from trispectra.search.upkeep import fit_afresh
from trispectra.storage import bundles, descriptors, properties
from trispectra.storage.links import forget_proposals
from trispectra.storage.seals import Seal
from trispectra.storage.tables import crops, empty_sightings, next_descriptors, seals, sightings
from trispectra.storage.transaction import Transaction
from trispectra_models.bundle import Bundle
from trispectra_models.errors import InputError
from trispectra_models.modalities import set_name
from trispectra_models.scorer import Scorer

_SIGHTINGS_PER_COMMIT, _LAST_FEW = 256, 64
_WAITING = select(sightings.c.id, seals.c.secret).select_from(descriptors.WITH_SEALS).where(
    ~exists().where(next_descriptors.c.sighting_id == sightings.c.id)
)  # fmt: skip


def reembed(connection: GalleryConnection, device: Device) -> int:
    """Returns how many sightings the gallery holds."""
    target = device.embedder.bundle
    with connection.writing() as tx:
        _require_crops(tx.db)
        if properties.read(tx.db, "next_model") != target.fingerprint:
            tx.db.execute(delete(next_descriptors))
            properties.write(tx.db, "next_model", target.fingerprint)
        total, done = (_count(tx.db, table) for table in (sightings, next_descriptors))
    bar = tqdm(total=total, initial=done, unit="sighting", leave=False, delay=1, disable=None)
    with bar, ThreadPoolExecutor(device.workers) as pool:
        after = 0
        while True:
            with connection.reading() as db:
                waiting = _read(db, after)
            size = max(device.batch, 16)
            batches = [waiting[start : start + size] for start in range(0, len(waiting), size)]
            made = [row for rows in pool.map(partial(_embed, device), batches) for row in rows]
            after = max((row["sighting_id"] for row in made), default=after)
            with connection.writing() as tx:
                _store(tx.db, made)
                # A busy service has always just enrolled a few, so those are done while it waits.
                last = len(waiting) < _SIGHTINGS_PER_COMMIT
                if last and len(rest := _read(tx.db, after)) < min(
                    _LAST_FEW, _SIGHTINGS_PER_COMMIT
                ):
                    _store(tx.db, _embed(device, rest) if rest else [])
                    total = _switch(connection, tx, target)
                    break
            bar.update(len(made))
    moved = GalleryConnection(connection.database, connection.db, target)
    moved.database.keep_bundle(target)
    refit_cameras(moved)
    with moved.writing() as tx:
        fit_afresh(tx, moved.scorer(), centres=False)
    return total


def _store(db: Connection, made: list[dict[str, Any]]) -> None:
    """Less the sightings that have been erased in the meantime."""
    ids = [row["sighting_id"] for row in made]
    if left := set(db.scalars(select(sightings.c.id).where(sightings.c.id.in_(ids)))):
        db.execute(insert(next_descriptors), [row for row in made if row["sighting_id"] in left])


def _count(db: Connection, table: Any) -> int:
    return db.execute(select(func.count()).select_from(table)).scalar_one()


def _require_crops(db: Connection) -> None:
    bare = select(sightings.c.id).where(~exists().where(crops.c.sighting_id == sightings.c.id))
    if count := _count(db, bare.subquery()):
        raise ConflictError(
            f"{count} sightings, such as {db.scalar(bare)}, were enrolled with no crops kept; "
            "erase them first, and enrol them afterwards with `enroll --again`"
        )


def _read(db: Connection, after: int) -> list[tuple[int, Seal, Upload]]:
    rows = next(descriptors.in_chunks(db, _WAITING, after=after, size=_SIGHTINGS_PER_COMMIT), ())
    return list(stored.uploads(db, rows))


def _embed(device: Device, batch: list[tuple[int, Seal, Upload]]) -> list[dict[str, Any]]:
    decoded = []
    for sighting_id, _, upload in batch:
        try:
            decoded.append(decode(upload, device.embedder.bundle.manifest))
        except InputError as error:
            raise _refusal(sighting_id, error) from None
    # Unlike an enrolment, it leaves out no modality that looks empty: what was stored stays whole.
    made = device.embedder.embed([each.crops for each in decoded])
    for (sighting_id, _, _), descriptor in zip(batch, made, strict=True):
        if fault := overflow(descriptor):
            raise _refusal(sighting_id, fault)
    return [
        {
            "sighting_id": sighting_id,
            "modalities": set_name(descriptor.modalities),
            "descriptor": seal.encrypt(descriptors.pack(descriptor.vector)),
            "empty": descriptor.empty == descriptor.modalities,
        }
        for (sighting_id, seal, _), descriptor in zip(batch, made, strict=True)
    ]


def _refusal(sighting_id: int, cause: InputError) -> ConflictError:
    return ConflictError(
        f"the new model cannot take sighting {sighting_id} ({cause}); erase it, or choose "
        "another model. The gallery is unchanged"
    )


def _switch(connection: GalleryConnection, tx: Transaction, target: Bundle) -> int:
    if properties.read(tx.db, "next_model") != target.fingerprint:
        raise ConflictError("another `reembed` has started on this gallery; let it finish")
    new = next_descriptors.c
    swap = update(sightings).where(sightings.c.id == new.sighting_id)
    tx.db.execute(swap.values(modalities=new.modalities, descriptor=new.descriptor))
    tx.db.execute(delete(empty_sightings))
    empty = select(new.sighting_id).where(new.empty)
    tx.db.execute(insert(empty_sightings).from_select(["sighting_id"], empty))
    tx.db.execute(delete(next_descriptors))
    bundles.adopt(tx.db, connection.database, target)
    properties.write(tx.db, "next_model", None)
    forget_site(tx)
    forget_proposals(tx.db)
    fit_afresh(tx, Scorer(target))
    if connection.database.has_vector_tables(tx.db):
        vector_tables.drop(tx.db)  # The first replica to start makes them for the new sizes.
    tx.audit("reembed")
    return _count(tx.db, sightings)
