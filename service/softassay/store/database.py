"""Connections, transactions and migrations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, Engine, create_engine, event, insert, select
from sqlalchemy.exc import DatabaseError

from softassay.errors import UserError
from softassay.store.tables import vessels

BUSY_TIMEOUT_S = 10


def _engine(url: str) -> Engine:
    # The driver's own transaction handling is off: it would begin too late, and never as a writer.
    engine = create_engine(url, connect_args={"isolation_level": None, "timeout": BUSY_TIMEOUT_S}, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")

    return engine


def migrations_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "softassay_migrations:")
    return config


class Database:
    """Blocking: call it from a thread, never from the event loop."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @classmethod
    def open(cls, url: str, vessel_names: Sequence[str]) -> "Database":
        database = cls(_engine(url))
        try:
            with database.writing() as db:
                command.upgrade(migrations_config(db), "head")
                known = set(db.scalars(select(vessels.c.name)))
                if new := [{"name": name} for name in vessel_names if name not in known]:
                    db.execute(insert(vessels), new)
        except CommandError as error:
            raise UserError(f"the database is from a later release ({error}); upgrade softassay") from error
        except DatabaseError as error:
            raise UserError(f"cannot open the database {database.engine.url}: {error.orig}") from error
        return database

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent snapshot."""
        with self.engine.connect() as db:
            db.exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that commits whole or not at all. Writers take turns, so what one has checked stays true."""
        with self.engine.begin() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db
