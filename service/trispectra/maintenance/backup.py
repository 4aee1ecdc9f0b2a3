"""Backup while serving. A backup is a copy of the data folder that says where it came from."""

import logging
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import BaseModel

from trispectra.access import audit
from trispectra.access.callers import Caller
from trispectra.domain.errors import DiskFullError, StoreError
from trispectra.domain.times import now
from trispectra.storage.databases.sqlite import Sqlite
from trispectra.storage.folder import DataFolder, require_outside_galleries, write_private
from trispectra.storage.migrations import is_current
from trispectra.storage.transaction import Transaction
from trispectra_models.bundle import Bundle

logger = logging.getLogger(__name__)


class Origin(BaseModel):
    folder: Path
    taken_at: int


def back_up(source: DataFolder, target: DataFolder) -> int:
    """Copy one consistent moment of `source` into an empty folder, and count its sightings."""
    source.require_gallery()
    if source.origin_file.exists():
        raise StoreError(f"{source.path} is a backup already")
    with drafting(target) as draft:
        _audit(source)
        origin = Origin(folder=source.path.resolve(), taken_at=now())
        write_private(draft.origin_file, origin.model_dump_json().encode())
        return copy_gallery(source, draft)


@contextmanager
def drafting(target: DataFolder) -> Iterator[DataFolder]:
    """A folder to fill, which becomes `target` only once it is whole."""
    require_outside_galleries(target.path)
    draft, found = target.draft, set(target.path.glob("*")) - {target.path / "lock"}
    # The database is moved in last, so without it these are what an earlier attempt left.
    left = {draft.path, target.bundle, target.key_file, target.origin_file}
    if found - (left if draft.path in found else set()):
        raise StoreError(f"{target.path} is not empty, and nothing is ever overwritten")
    with target.locked():
        for folder in (target.bundle, draft.path):
            shutil.rmtree(folder, ignore_errors=True)
        for file in (target.key_file, target.origin_file):
            file.unlink(missing_ok=True)
        draft.path.mkdir(mode=0o700)
        try:
            yield draft
            for path in (draft.bundle, draft.origin_file, draft.key_file, draft.database):
                if path.exists():
                    path.rename(target.path / path.name)
        finally:
            shutil.rmtree(draft.path)


def copy_gallery(source: DataFolder, draft: DataFolder) -> int:
    """The database and the bundle, and never the admin key. Counts the sightings."""
    count = _copy_database(source.database, draft.database)
    draft.keep(Bundle.open(source.bundle))
    return count


def _audit(source: DataFolder) -> None:
    database = Sqlite(source.database, beside=True)
    try:
        with database.taking_turn(), database.explaining(), database.engine.begin() as db:
            # A backup taken before an upgrade must leave the gallery as its own version reads it.
            if is_current(db):
                (tx := Transaction(db)).audit("backup")
                audit.record(db, [(Caller(), event) for event in tx.events])
    except DiskFullError:
        logger.warning("The data folder's disk is full, so this backup is not in the audit log.")


def _copy_database(source: Path, target: Path) -> int:
    target.touch(0o600)
    # Read-only, so that this connection never checkpoints beside the service's.
    uri = f"{source.resolve().as_uri()}?mode=ro"
    with Sqlite(source).explaining(), closing(sqlite3.connect(uri, uri=True)) as connection:
        connection.execute("PRAGMA secure_delete = ON")  # The copy must hold each secret only once.
        connection.execute("VACUUM INTO ?", [str(target)])
    with target.open("rb+") as file:
        os.fsync(file.fileno())
    with Sqlite(target).explaining(), closing(sqlite3.connect(target)) as connection:
        count: int = connection.execute("SELECT count(*) FROM sightings").fetchone()[0]
    return count
