"""Everything that is held on one identity, as a ZIP file that is written while it is sent."""

import io
import json
import time
import zipfile
from collections.abc import AsyncIterator
from typing import Any

from sqlalchemy import select

from trispectra.gallery import audit, identities, names, tables
from trispectra.gallery.seals import Seal
from trispectra.gallery.store import Store
from trispectra.gallery.stored import ROWS, as_descriptor, as_sighting
from trispectra.gallery.transaction import Caller, Transaction
from trispectra.schemas import IdentitySummary
from trispectra_models.images import extension

_AT_ONCE = 16


class _Outbox(io.RawIOBase):
    """A file that cannot seek, which makes `zipfile` write strictly forwards."""

    def __init__(self) -> None:
        self._waiting = bytearray()

    def write(self, data: Any) -> int:
        self._waiting += data
        return len(data)

    def drain(self) -> bytes:
        sent, self._waiting = bytes(self._waiting), bytearray()
        return sent


async def export_identity(
    store: Store, caller: Caller, name: str, model: str
) -> AsyncIterator[bytes]:
    """Fails here, before the first byte is sent, if there is no such identity."""
    summary, ids = await store.read(caller, _begin, name)

    async def chunks() -> AsyncIterator[bytes]:
        outbox = _Outbox()
        with zipfile.ZipFile(outbox, "w") as archive:
            archive.writestr("identity.json", _json(summary.model_dump(mode="json")))
            for start in range(0, len(ids), _AT_ONCE):
                files = await store.read(caller, _files, ids[start : start + _AT_ONCE], model)
                for path, content in files.items():
                    archive.writestr(path, content)
                yield outbox.drain()
            entry_file = zipfile.ZipInfo("audit.jsonl", time.localtime()[:6])
            with archive.open(entry_file, "w", force_zip64=True) as log:
                wanted = audit.AuditFilter(identity_id=summary.id)
                async for entry in audit.entries(store, caller, wanted):
                    # Which other people an entry names is not this person's data.
                    line = entry.model_dump_json(exclude={"identity_ids", "sighting_ids"})
                    log.write(f"{line}\n".encode())
                    yield outbox.drain()
        yield outbox.drain()

    return chunks()


def _begin(tx: Transaction, name: str) -> tuple[IdentitySummary, list[int]]:
    identity_id = names.require(tx, name)
    ids = list(tx.db.scalars(select(tables.sightings.c.id).filter_by(identity_id=identity_id)))
    tx.audit("export", [identity_id], ids)
    return identities.summaries(tx, [identity_id])[0], ids


def _files(tx: Transaction, ids: list[int], model: str) -> dict[str, bytes]:
    """Paths are made of numbers alone, so no name can steer where a file is unpacked."""
    files = {}
    for row in tx.db.execute(ROWS.where(tables.sightings.c.id.in_(ids))).all():
        listed = []
        for crop in tx.db.execute(select(tables.crops).filter_by(sighting_id=row.id)):
            file = Seal(row.secret).open(crop.file)
            name = f"{crop.modality}-{crop.frame}.{extension(file, crop.modality)}"
            files[f"sightings/{row.id}/{name}"] = file
            sensor = {"polarity": crop.polarity, "palette": crop.palette}
            listed.append({"file": name} | (sensor if crop.modality == "ti" else {}))
        files[f"sightings/{row.id}/sighting.json"] = _json(
            as_sighting(row).model_dump(mode="json")
            | {"crops": listed, "model": model, "descriptor": as_descriptor(row).vector.tolist()}
        )
    return files


def _json(content: object) -> bytes:
    return json.dumps(content, ensure_ascii=False).encode()
