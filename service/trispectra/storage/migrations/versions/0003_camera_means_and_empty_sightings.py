"""Each camera's mean, the sightings that show no person, and centres that count their people."""

import json

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Text, false, text

revision = "0003"
down_revision = "0002"

ID = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "camera_means",
        Column("camera", Text, primary_key=True),
        Column("people", Integer, nullable=False),
        Column("stamp", BigInteger, nullable=False),
        Column("means", Text, nullable=False),
    )
    op.create_table(
        "empty_sightings",
        Column("sighting_id", ID, ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True),
    )
    op.add_column(
        "next_descriptors", Column("empty", Boolean, nullable=False, server_default=false())
    )
    db = op.get_bind()
    if stored := db.scalar(text("SELECT value FROM facts WHERE name = 'adaptation'")):
        adaptation = json.loads(stored)
        adaptation.pop("margin", None)
        # A centre was the mean of no more people than there were sightings, or are identities.
        seen, identities = adaptation.pop("seen", {}), db.scalar(text(_COUNT))
        adaptation["people"] = {
            name: max(1, min(seen.get(name, 0), identities))
            for name in adaptation.get("centres", {})
        }
        db.execute(text(_SAVE), {"value": json.dumps(adaptation)})


_COUNT = "SELECT count(*) FROM identities"
_SAVE = "UPDATE facts SET value = :value WHERE name = 'adaptation'"
