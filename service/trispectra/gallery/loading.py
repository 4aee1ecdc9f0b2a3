"""Building the index from the database, which is done at every start."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from sqlalchemy import Connection, select

from trispectra.gallery import names, stored
from trispectra.gallery.index import Change, Entry, Index
from trispectra.gallery.seals import Seal
from trispectra.gallery.tables import seals, sightings
from trispectra_models.modalities import parse_set

_ROWS = 8192


def load_index(db: Connection, apply: Callable[[Change], object]) -> None:
    named = {row.id: names.read(row) for row in db.execute(names.NAMES)}
    apply(lambda index: index.names.update(named))
    columns = sightings.c["modalities", "descriptor", "id", "identity_id", "camera", "captured_at"]
    query = select(seals.c.secret, *columns).select_from(stored.WITH_SEALS)
    for rows in db.execute(query.order_by(sightings.c.id)).partitions(_ROWS):
        entries, descriptors = defaultdict(list), defaultdict(list)
        for secret, modalities, descriptor, *entry in rows:
            entries[modalities].append(Entry(*entry))
            descriptors[modalities].append(Seal(secret).open(descriptor))
        for name, listed in entries.items():
            vectors = stored.unpack(descriptors[name])
            apply(partial(Index.add, modalities=parse_set(name), entries=listed, vectors=vectors))
