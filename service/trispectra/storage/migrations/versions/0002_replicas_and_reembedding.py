"""The change feed, a shared gallery's bundle, re-embedding, and an index for loading."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, Text

revision = "0002"
down_revision = "0001"

ID = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "changes",
        Column("number", ID, primary_key=True, autoincrement=False),
        Column("token", Text, nullable=False),
        Column("content", Text, nullable=False),
    )
    op.create_table(
        "bundle_files",
        Column("name", Text, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "next_descriptors",
        Column("sighting_id", ID, ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True),
        Column("modalities", Text, nullable=False),
        Column("descriptor", LargeBinary, nullable=False),
    )
    op.create_index(
        "sightings_by_set",
        "sightings",
        ["modalities", "id", "identity_id", "captured_at", "camera"],
    )
