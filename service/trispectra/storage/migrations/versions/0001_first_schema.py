"""The first schema. A migration is a record, and never changes once released."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Index, Integer, LargeBinary, Text

revision = "0001"
down_revision = None

ID = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "facts",
        Column("name", Text, primary_key=True),
        Column("value", Text, nullable=False),
    )
    op.create_table(
        "seals",
        Column("id", ID, primary_key=True),
        Column("secret", LargeBinary, nullable=False),
    )
    op.create_table(
        "identities",
        Column("id", ID, primary_key=True),
        Column("seal_id", ID, ForeignKey("seals.id"), nullable=False),
        Column("name", LargeBinary, nullable=False),
        Column("bucket", Integer, nullable=False),
        Index("identities_by_bucket", "bucket"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "sightings",
        Column("id", ID, primary_key=True),
        Column("identity_id", ID, ForeignKey("identities.id"), nullable=False),
        Column("seal_id", ID, ForeignKey("seals.id"), nullable=False),
        Column("modalities", Text, nullable=False),
        Column("camera", Text),
        Column("captured_at", BigInteger, nullable=False),
        Column("enrolled_at", BigInteger, nullable=False),
        Column("metadata", LargeBinary, nullable=False),
        Column("descriptor", LargeBinary, nullable=False),
        Index("sightings_by_identity", "identity_id", "captured_at"),
        Index("sightings_by_camera", "camera"),
        Index("sightings_by_capture", "captured_at"),
        Index("sightings_by_enrolment", "enrolled_at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "crops",
        Column("sighting_id", ID, ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True),
        Column("modality", Text, primary_key=True),
        Column("frame", Integer, primary_key=True),
        Column("polarity", Text, nullable=False),
        Column("palette", Text, nullable=False),
        Column("file", LargeBinary, nullable=False),
    )
    op.create_table(
        "receipts",
        Column("key_digest", LargeBinary, primary_key=True),
        Column("request_digest", LargeBinary),
        Column("sighting_id", ID, nullable=False),
        Index("receipts_by_sighting", "sighting_id"),
    )
    op.create_table(
        "cameras",
        Column("name", Text, primary_key=True),
        Column("polarity", Text, nullable=False),
        Column("palette", Text, nullable=False),
    )
    op.create_table(
        "keys",
        Column("id", ID, primary_key=True),
        Column("name", Text, nullable=False),
        Column("digest", LargeBinary, nullable=False),
        Column("roles", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("revoked_at", BigInteger),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "audit",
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
    )
