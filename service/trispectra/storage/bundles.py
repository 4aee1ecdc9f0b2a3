"""Which bundle a gallery is served with. Each keeps a copy, so that no upgrade can strand it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection

from trispectra.storage import properties
from trispectra.storage.databases import Database
from trispectra_models.bundle import Bundle, locate, shipped_as
from trispectra_models.errors import BundleError

logger = logging.getLogger(__name__)


@contextmanager
def bind(db: Connection, database: Database, asked: Path | None) -> Iterator[Bundle]:
    """The gallery's own bundle. A new gallery takes the one asked for, or `default`."""
    made_by = properties.read(db, "model")
    if made_by is None:
        bundle = Bundle.open(locate(asked))
        adopt(db, database, bundle)
        yield bundle
    elif asked:
        if (bundle := Bundle.open(locate(asked))).fingerprint != made_by:
            raise BundleError(
                f"the gallery was made with the model {made_by[:12]}, whose descriptors cannot be "
                f"compared with those of {bundle.label}; leave out --model to keep its own, or "
                f"move it with `trispectra reembed --model {asked}`"
            )
        yield bundle
    else:
        with database.kept_bundle(db, made_by) as bundle:
            yield bundle


def adopt(db: Connection, database: Database, bundle: Bundle) -> None:
    """Make `bundle` the gallery's model. After the commit, call `database.keep_bundle`."""
    properties.write(db, "model", bundle.fingerprint)
    database.stage_bundle(db, bundle)


def mention_shipped(bundle: Bundle) -> None:
    if not shipped_as(bundle.fingerprint):
        logger.info(
            "This gallery keeps its own model, %s. `trispectra reembed --model default`, or "
            "`--model fast`, moves it to one that ships with this version.",
            bundle.label,
        )
