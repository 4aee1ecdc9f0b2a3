"""The database's tables as they are today. A change here needs a file in migrations/versions."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
    true,
)

schema = MetaData()


# SQLite numbers only columns that are declared INTEGER. With AUTOINCREMENT it never gives an
# erased row's id to another.
ID = BigInteger().with_variant(Integer, "sqlite")

properties = Table(
    "facts",
    schema,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# An identity's name, and a sighting's metadata, box, descriptor and crops, are sealed (seals.py).
seals = Table(
    "seals",
    schema,
    Column("id", ID, primary_key=True),
    Column("secret", LargeBinary, nullable=False),
)

identities = Table(
    "identities",
    schema,
    Column("id", ID, primary_key=True),
    Column("seal_id", ID, ForeignKey("seals.id"), nullable=False),
    Column("name", LargeBinary, nullable=False),
    Column("bucket", Integer, nullable=False),
    Column("named", Boolean, nullable=False, server_default=true()),
    Index("identities_by_bucket", "bucket"),
    sqlite_autoincrement=True,
)

# Times are microseconds since 1970, in UTC. A descriptor is little-endian fp16.
sightings = Table(
    "sightings",
    schema,
    Column("id", ID, primary_key=True),
    Column("identity_id", ID, ForeignKey("identities.id"), nullable=False),
    Column("seal_id", ID, ForeignKey("seals.id"), nullable=False),
    Column("modalities", Text, nullable=False),
    Column("camera", Text),
    Column("captured_at", BigInteger, nullable=False),
    Column("enrolled_at", BigInteger, nullable=False),
    Column("metadata", LargeBinary, nullable=False),
    Column("descriptor", LargeBinary, nullable=False),
    Column("ended_at", BigInteger),
    Column("box", LargeBinary),
    Index("sightings_by_identity", "identity_id", "captured_at"),
    Index("sightings_by_camera", "camera"),
    Index("sightings_by_capture", "captured_at"),
    Index("sightings_by_enrolment", "enrolled_at"),
    # It covers what the search index loads, so that start-up reads no descriptor.
    Index("sightings_by_set", "modalities", "id", "identity_id", "captured_at", "camera"),
    sqlite_autoincrement=True,
)

crops = Table(
    "crops",
    schema,
    Column("sighting_id", ID, ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True),
    Column("modality", Text, primary_key=True),
    Column("frame", Integer, primary_key=True),
    Column("polarity", Text, nullable=False),
    Column("palette", Text, nullable=False),
    Column("file", LargeBinary, nullable=False),
)

# The sightings in which the model sees no person.
empty_sightings = Table(
    "empty_sightings",
    schema,
    Column("sighting_id", ID, ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True),
)

# See gallery/links.py.
links = Table(
    "links",
    schema,
    Column("id", ID, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("made_at", BigInteger, nullable=False),
    Column("applied_at", BigInteger),
    Index("links_by_state", "state", "id"),
    sqlite_autoincrement=True,
)

# `part` is the identity that the sighting had before. `former` is its name, sealed as the sighting.
link_members = Table(
    "link_members",
    schema,
    Column("link_id", ID, ForeignKey("links.id", ondelete="CASCADE"), primary_key=True),
    Column("sighting_id", ID, ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True),
    Column("part", ID, nullable=False),
    Column("moves", Boolean, nullable=False),
    Column("former", LargeBinary),
    Index("link_members_by_sighting", "sighting_id"),
)

link_runs = Table(
    "link_runs",
    schema,
    Column("id", ID, primary_key=True),
    Column("alive_at", BigInteger, nullable=False),
    Column("report", Text, nullable=False),
    sqlite_autoincrement=True,
)

# What `reembed` has made so far, under each sighting's own seal.
next_descriptors = Table(
    "next_descriptors",
    schema,
    Column("sighting_id", ID, ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True),
    Column("modalities", Text, nullable=False),
    Column("descriptor", LargeBinary, nullable=False),
    Column("empty", Boolean, nullable=False, server_default=false()),
)

# See gallery/receipts.py. One with no `request_digest` is of an erased sighting that had no mark.
receipts = Table(
    "receipts",
    schema,
    Column("key_digest", LargeBinary, primary_key=True),
    Column("request_digest", LargeBinary),
    Column("sighting_id", ID, nullable=False),
    Column("shared_digest", LargeBinary),
    Column("mark", BigInteger),
    Index("receipts_by_sighting", "sighting_id"),
    Index("receipts_by_shared_digest", "shared_digest"),
)

erased_crops = Table(
    "erased_crops", schema, Column("mark", ID, primary_key=True, autoincrement=False)
)

cameras = Table(
    "cameras",
    schema,
    Column("name", Text, primary_key=True),
    Column("polarity", Text, nullable=False),
    Column("palette", Text, nullable=False),
)

# `means` is JSON: for each centre's name, the fields of a `Mean`.
camera_means = Table(
    "camera_means",
    schema,
    Column("camera", Text, primary_key=True),
    Column("people", Integer, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    Column("means", Text, nullable=False),
)

keys = Table(
    "keys",
    schema,
    Column("id", ID, primary_key=True),
    Column("name", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("roles", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("revoked_at", BigInteger),
    sqlite_autoincrement=True,
)

# Only a shared gallery fills these two.
changes = Table(
    "changes",
    schema,
    Column("number", ID, primary_key=True, autoincrement=False),
    Column("token", Text, nullable=False),
    Column("content", Text, nullable=False),
)

bundle_files = Table(
    "bundle_files",
    schema,
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)


def _partial(name: str, columns: list[str], where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


# Lists of ids are written " 3 17 ", so that LIKE finds one.
audit = Table(
    "audit",
    schema,
    Column("id", ID, primary_key=True),
    Column("at", BigInteger, nullable=False),
    Column("key_id", ID),
    Column("operator", Text),
    Column("case_reference", Text),
    Column("action", Text, nullable=False),
    Column("verdict", Text),
    Column("identity_ids", Text, nullable=False),
    Column("sighting_ids", Text, nullable=False),
    Column("subject_id", ID),
    Column("indexed", Integer, nullable=False, server_default="0"),
    _partial("audit_pending", ["id"], "indexed = 0"),
    _partial("audit_by_action", ["action", "id"], "indexed = 1"),
    *(
        _partial(f"audit_by_{name}", [name, "id"], f"indexed = 1 AND {name} IS NOT NULL")
        for name in ("key_id", "operator", "case_reference")
    ),
)

# These two cover the entries that are `indexed`: see access/audit_index.py.
audit_identities = Table(
    "audit_identities",
    schema,
    Column("identity_id", ID, primary_key=True),
    Column("audit_id", ID, primary_key=True),
    sqlite_with_rowid=False,
)

audit_spans = Table(
    "audit_spans",
    schema,
    Column("first_id", ID, primary_key=True, autoincrement=False),
    Column("last_id", ID, nullable=False),
    Column("earliest", BigInteger, nullable=False),
    Column("latest", BigInteger, nullable=False),
)
