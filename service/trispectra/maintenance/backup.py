"""Backup while serving, and restore. Both are one copy, because a backup is a data folder."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from trispectra.domain.errors import StoreError
from trispectra.storage.databases.sqlite import Sqlite
from trispectra.storage.folder import DataFolder, write_private
from trispectra_models.bundle import Bundle

_DRAFT = "incomplete"


def copy_gallery(source: DataFolder, target: DataFolder) -> int:
    """Copy one consistent moment of `source` into an empty folder, and count its sightings."""
    source.require_gallery()
    if target.path.exists() and {each.name for each in target.path.iterdir()} - {"lock", _DRAFT}:
        raise StoreError(f"{target.path} is not empty, and nothing is ever overwritten")
    bundle = Bundle.open(source.bundle)
    with target.locked():
        # The copy is made aside, so that one that was cut short is never taken for a gallery.
        draft = DataFolder(target.path / _DRAFT)
        shutil.rmtree(draft.path, ignore_errors=True)
        draft.path.mkdir(mode=0o700)
        try:
            count = _copy_database(source.database, draft.database)
            draft.keep(bundle)
            if source.key_file.exists():
                write_private(draft.key_file, source.key_file.read_bytes())
            for path in sorted(draft.path.iterdir(), key=lambda each: each == draft.database):
                path.rename(target.path / path.name)
        finally:
            shutil.rmtree(draft.path)
    return count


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
