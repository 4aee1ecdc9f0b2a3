"""Which bundle a gallery is served with. Each keeps a copy, so that no upgrade can strand it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, delete, insert, select

from trispectra.storage import changes, properties
from trispectra.storage.databases import Database
from trispectra.storage.folder import DataFolder
from trispectra.storage.tables import bundle_files
from trispectra_models.bundle import MANIFEST, SHIPPED, Bundle, fingerprint_in
from trispectra_models.errors import BundleError

logger = logging.getLogger(__name__)


@contextmanager
def bind(
    db: Connection, database: Database, folder: DataFolder, asked: Path | None
) -> Iterator[Bundle]:
    """The gallery's own bundle. A new gallery takes the one asked for, or the shipped one."""
    made_by = properties.read(db, "model")
    if made_by is None:
        bundle = Bundle.open(asked or SHIPPED)
        adopt(db, database, bundle)
        if database.shared:
            changes.publish(db, changes.Changes())  # The feed's first entry.
        yield bundle
    elif asked:
        if (bundle := Bundle.open(asked)).fingerprint != made_by:
            raise BundleError(
                f"the gallery was made with the model {made_by[:12]}, whose descriptors cannot be "
                f"compared with those of {bundle.label}; leave out --model to keep its own, or "
                f"move it with `trispectra reembed --model {asked}`"
            )
        yield bundle
    elif not database.shared:
        yield _from_folder(folder, made_by)
    elif fingerprint_in(SHIPPED) == made_by:
        yield Bundle.open(SHIPPED)
    else:
        with TemporaryDirectory(prefix="trispectra-bundle-") as copy:
            for name, content in db.execute(select(bundle_files)).all():
                Path(copy, Path(name).name).write_bytes(content)
            yield Bundle.open(Path(copy))


def adopt(db: Connection, database: Database, bundle: Bundle) -> None:
    """A shared gallery keeps its copy in the database, where every replica finds it."""
    properties.write(db, "model", bundle.fingerprint)
    if database.shared:
        db.execute(delete(bundle_files))
        for name in (MANIFEST, *bundle.manifest.files):
            content = (bundle.path / name).read_bytes()
            db.execute(insert(bundle_files), {"name": name, "content": content})


def mention_shipped(bundle: Bundle) -> None:
    shipped = fingerprint_in(SHIPPED)
    if shipped and bundle.fingerprint != shipped:
        logger.info(
            "This gallery keeps its own model, %s. `trispectra reembed` moves it to the one that "
            "ships with this version, default@%s.",
            *(bundle.label, shipped[:12]),
        )


def _from_folder(folder: DataFolder, made_by: str) -> Bundle:
    # A re-embedding that was killed just after its commit has left the new bundle staged.
    for path in (folder.staged_bundle, folder.bundle):
        if fingerprint_in(path) == made_by:
            return Bundle.open(path)
    if folder.bundle.exists():
        Bundle.open(folder.bundle)  # If it is damaged, this says how.
    if fingerprint_in(SHIPPED) == made_by:
        return Bundle.open(SHIPPED)
    raise BundleError(
        f"{folder.database} was made with the model {made_by[:12]}, which is not in "
        f"{folder.bundle}; put that bundle back, or name it with --model"
    )
