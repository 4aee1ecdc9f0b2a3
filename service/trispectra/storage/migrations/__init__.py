"""Bringing a database of any earlier version up to today's tables."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection

from trispectra.domain.errors import StoreError


def _config(db: Connection) -> Config:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "trispectra.storage:migrations")
    return config


def is_current(db: Connection) -> bool:
    head = ScriptDirectory.from_config(_config(db)).get_current_head()
    return MigrationContext.configure(db).get_current_revision() == head


def migrate(db: Connection) -> None:
    try:
        command.upgrade(_config(db), "head")
    except CommandError:
        raise StoreError("a later Trispectra wrote this gallery; upgrade to open it") from None
