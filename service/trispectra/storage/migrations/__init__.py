"""Bringing a database of any earlier version up to today's tables."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from trispectra.domain.errors import StoreError


def migrate(db: Connection) -> None:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "trispectra.storage:migrations")
    try:
        command.upgrade(config, "head")
    except CommandError:
        raise StoreError("a later Trispectra wrote this gallery; upgrade to open it") from None
