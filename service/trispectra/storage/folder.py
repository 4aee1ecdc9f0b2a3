"""The data folder: its lock, its database file, its own bundle and its admin key."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from trispectra.domain.errors import StoreError
from trispectra_models.bundle import MANIFEST, Bundle, fingerprint_in


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @property
    def database(self) -> Path:
        return self.path / "gallery.db"

    @property
    def bundle(self) -> Path:
        return self.path / "bundle"

    @property
    def staged_bundle(self) -> Path:
        return self.path / "bundle.next"

    @property
    def index(self) -> Path:
        return self.path / "index"

    @property
    def key_file(self) -> Path:
        return self.path / "admin.key"

    @property
    def turn_file(self) -> Path:
        return self.path / "turn.lock"

    @property
    def reserve(self) -> Path:
        return self.path / "reserve"

    @property
    def origin_file(self) -> Path:
        """Only a backup has one."""
        return self.path / "backup.json"

    @property
    def draft(self) -> "DataFolder":
        """Where a copy is made, so that one that was cut short is never taken for a gallery."""
        return DataFolder(self.path / "incomplete")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder if need be, and keep any other service, or restore, out of it."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / "lock", thread_local=False).acquire(blocking=False)
        except Timeout:
            raise StoreError(
                f"another Trispectra is using {self.path}; stop it, or choose another --data"
            ) from None
        with lock:
            yield

    def open_database(self) -> Path:
        """The database's path. A gallery that has lost its database is not started afresh."""
        self._require_whole()
        if self.origin_file.exists():
            raise StoreError(
                f"{self.path} is a backup, which may hold what has since been erased or revoked; "
                "use `trispectra restore`"
            )
        # The bundle is copied in only after the database has been made.
        if self.bundle.exists() and not (self.database.exists() and self.database.stat().st_size):
            raise StoreError(
                f"{self.database} is missing or empty; restore a backup, or delete {self.path} "
                "to start a new gallery"
            )
        self.database.touch(0o600)  # SQLite gives its other files the mode of this one.
        return self.database

    def _require_whole(self) -> None:
        if self.draft.database.exists() or (
            self.draft.path.exists() and not self.database.exists()
        ):
            raise StoreError(
                f"{self.draft.path} is left from a backup or restore that was cut short; "
                "run that again, or delete it"
            )

    def require_gallery(self) -> None:
        self._require_whole()
        if not self.database.is_file():
            raise StoreError(f"{self.path} holds no gallery: it has no {self.database.name}")

    def stage(self, bundle: Bundle) -> None:
        """Copy a bundle in, whole or not at all."""
        if fingerprint_in(self.staged_bundle) != bundle.fingerprint:
            shutil.rmtree(self.staged_bundle, ignore_errors=True)
            self.staged_bundle.mkdir()
            for name in (*bundle.manifest.files, MANIFEST):
                write_private(self.staged_bundle / name, (bundle.path / name).read_bytes())

    def keep(self, bundle: Bundle) -> Bundle:
        """Make `bundle` the folder's own, so that no upgrade can strand the gallery."""
        if fingerprint_in(self.bundle) == bundle.fingerprint:
            # Another process may have moved it there since it was opened.
            return (
                replace(bundle, path=self.bundle) if bundle.path == self.staged_bundle else bundle
            )
        self.stage(bundle)
        for outdated in (self.index, self.bundle):
            shutil.rmtree(outdated, ignore_errors=True)
        return replace(bundle, path=self.staged_bundle.rename(self.bundle))


def require_outside_galleries(copy: Path) -> None:
    """An erasure promises that no file in a data folder holds the person."""
    for parent in copy.resolve().parents:
        if DataFolder(parent).database.exists():
            raise StoreError(
                f"{copy} is inside the data folder {parent}, where no erasure would reach it; "
                "choose a place outside"
            )


def write_private(path: Path, content: bytes) -> None:
    """Write a file that only its owner can read, and that is never seen half written."""
    draft = path.with_name(f"{path.name}.partial")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
