"""Connections, transactions and migrations, on SQLite or PostgreSQL."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event, insert, select
from sqlalchemy.exc import DatabaseError

from softassay.common.errors import UserError
from softassay.store import tables

log = logging.getLogger(__name__)

BUSY_TIMEOUT_S = 10
# The keys of our advisory locks in PostgreSQL: this class, with one of the numbers below or a duty's id.
LOCK_CLASS, WRITER_LOCK, INSTANCE_LOCK = 0x50F7A55A, 2**31 - 1, 2**31 - 2
# So that a server that vanishes gives an error within seconds, not after the system's quarter of an hour.
POSTGRESQL = {"connect_timeout": 3, "keepalives_idle": 3, "keepalives_interval": 1, "tcp_user_timeout": 6000}


def _engine(url: URL) -> Engine:
    if url.get_backend_name() == "postgresql":
        given = {key: value for key, value in POSTGRESQL.items() if key not in url.query}
        engine = create_engine(url, connect_args=given, pool_pre_ping=True, max_overflow=-1, hide_parameters=True)

        @event.listens_for(engine, "connect")
        def limit_waiting(connection: Any, _record: object) -> None:
            connection.execute(f"SET lock_timeout = '{BUSY_TIMEOUT_S}s'")
            connection.commit()

        return engine
    # The driver's own transaction handling is off: it would begin too late, and never as a writer.
    options = {"isolation_level": None, "timeout": BUSY_TIMEOUT_S}
    engine = create_engine(url, connect_args=options, max_overflow=-1, hide_parameters=True)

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
        self.engine, self.is_sqlite = engine, engine.name == "sqlite"

    @classmethod
    def at(cls, url: URL) -> "Database":
        """As it is. Unlike `open`, this waits for no writer and holds up none."""
        return cls(_engine(url))

    @classmethod
    def open(cls, url: URL, vessels: Sequence[str] = (), duties: Sequence[str] = ()) -> "Database":
        """Migrated, and with a row for each of the names."""
        database = cls.at(url)
        try:
            with database.writing() as db:
                command.upgrade(migrations_config(db), "head")
                for table, names in ((tables.vessels, vessels), (tables.duties, duties)):
                    known = set(db.scalars(select(table.c.name)))
                    if new := [{"name": name} for name in names if name not in known]:
                        db.execute(insert(table), new)
        except CommandError as error:
            raise UserError(f"the database is from a later release ({error}); upgrade softassay") from error
        except DatabaseError as error:
            raise UserError(f"cannot open the database {url.set(query={})}: {error.orig}") from error
        return database

    def close(self) -> None:
        """Close the connections. On SQLite, first copy the write-ahead log into the database file.

        SQLite does that by itself only when the last connection of all processes closes. A passive checkpoint waits
        for nobody, so a command that ends beside a running service does not hold the service up.
        """
        try:
            if self.is_sqlite:
                with self.engine.connect() as db:
                    db.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
        except DatabaseError as error:
            file = self.engine.url.database
            log.warning("%s could not be brought up to date (%s); keep %s-wal with it", file, error.orig, file)
        finally:
            self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent snapshot."""
        with self.engine.connect() as db:
            db.exec_driver_sql("BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield db

    @contextmanager
    def writing(self, idle_s: int = 60) -> Iterator[Connection]:
        """A transaction that commits whole or not at all. Writers take turns, so what one has checked stays true.

        PostgreSQL ends it after `idle_s` without a statement, so that a frozen instance cannot hold up the others.
        """
        turn = (
            f"SELECT set_config('idle_in_transaction_session_timeout', '{idle_s}s', true), "
            f"pg_advisory_xact_lock({LOCK_CLASS}, {WRITER_LOCK})"
        )
        with self.engine.begin() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else turn)
            yield db
