"""Copying a SQLite gallery into PostgreSQL, in one commit."""

from sqlalchemy import delete, insert, select, text
from tqdm import tqdm

from trispectra.domain.errors import ConflictError
from trispectra.gallery.connection import GalleryConnection
from trispectra.search.pgvector import vector_tables
from trispectra.storage import tables

_ROWS = 1000
_OF_THE_TARGET = {tables.changes, tables.bundle_files}


def transfer(source: GalleryConnection, target: GalleryConnection) -> int:
    """Every id is kept, and none that was ever used is given out again. Counts the sightings."""
    copied = [table for table in tables.schema.sorted_tables if table not in _OF_THE_TARGET]
    counts = dict.fromkeys(copied, 0)
    with source.reading() as old, target.writing() as tx:
        for table in copied:
            if table is not tables.properties and tx.db.execute(select(table).limit(1)).first():
                raise ConflictError(
                    "the database has been used already, and nothing is ever overwritten; "
                    "name a new one"
                )
        tx.db.execute(delete(tables.properties))
        with tqdm(unit="row", leave=False, delay=1, disable=None) as bar:
            for table in copied:
                for rows in old.execute(select(table)).mappings().partitions(_ROWS):
                    tx.db.execute(insert(table), list(map(dict, rows)))
                    counts[table] += len(rows)
                    bar.update(len(rows))
        used = {row.name: row.seq for row in old.execute(text("SELECT * FROM sqlite_sequence"))}
        for table in (each for each in copied if each.autoincrement_column is not None):
            last = used.get(table.name) or old.scalar(text(f"SELECT max(id) FROM {table.name}"))
            advance = text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :next, false)")
            tx.db.execute(advance, {"name": table.name, "next": (last or 0) + 1})
        tx.db.execute(text(f"ANALYZE {', '.join(table.name for table in copied)}"))
        if target.database.has_vector_tables(tx.db):
            vector_tables.drop(tx.db)
            vector_tables.create(tx.db, target.scorer())
        # With no change log, replicas that are running read everything afresh.
        tx.db.execute(delete(tables.changes))
        tx.changes.access = True
    return counts[tables.sightings]
