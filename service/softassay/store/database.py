"""Connections and transactions, on SQLite or PostgreSQL."""

import logging
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, insert, select
from sqlalchemy.exc import DatabaseError

from softassay.common.errors import UserError, cause_of
from softassay.store import postgresql, tables
from softassay.store.late_lock import LateLock, Outdated
from softassay.store.upgrades.checks import upgrade_and_check
from softassay.store.upgrades.revisions import known_formats, stored_format

log = logging.getLogger(__name__)

T = TypeVar("T")
BUSY_TIMEOUT_S = 10
# A revision may compute for a while between two statements.
UPGRADE_IDLE_S = 600
# Each of our advisory locks in PostgreSQL has two keys: LOCK_CLASS, and one of the other two numbers or a duty's id.
LOCK_CLASS, WRITER_LOCK, INSTANCE_LOCK = 0x50F7A55A, 2**31 - 1, 2**31 - 2
# The lock of a part of the store has this first key, and a hash of the part's name.
PART_CLASS = LOCK_CLASS + 1
LAB = "lab"
"""The part of the store that holds samples, assays and additions. It is the only part whose writers are audited."""
USUAL_IDLE_S, TRIES_WITHOUT_LOCK = 60, 2
# The idle time of the writes that an instance makes all the time. One of them may be open when it freezes.
ROUTINE_IDLE_S = 5


def _sqlite_engine(url: URL, foreign_keys: bool = True) -> Engine:
    # We begin transactions ourselves. The driver would begin only at the first change, and without the write lock.
    options = {"isolation_level": None, "timeout": BUSY_TIMEOUT_S}
    engine = create_engine(url, connect_args=options, max_overflow=-1, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.executescript(f"PRAGMA synchronous=FULL; PRAGMA foreign_keys={int(foreign_keys)}")

    return engine


def missing_names(db: Connection, table: Table, names: Sequence[str]) -> list[dict[str, str]]:
    known = set(db.scalars(select(table.c.name)))
    return [{"name": name} for name in names if name not in known]


def _needs_upgrade(db: Connection, description: str) -> bool:
    """Return whether the database is new or in an older format. One in a newer format is refused."""
    stored, known = stored_format(db), known_formats()
    if stored is not None and stored not in known:
        raise UserError(
            f"{description} is from a later release: it has format {stored}, and this release reads up to "
            f"{known[-1]}. It was not changed; install the later release of softassay"
        )
    return stored != known[-1]


class Database:
    """A pool of connections to one database. Its methods block, so call them from a thread, not the event loop."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.is_sqlite = engine, engine.name == "sqlite"

    @classmethod
    def at(cls, url: URL) -> "Database":
        """Use a database as it is, without checking or upgrading its format."""
        if url.get_backend_name() == "sqlite":
            return cls(_sqlite_engine(url))
        return cls(postgresql.pooled_engine(url, BUSY_TIMEOUT_S))

    @classmethod
    def open(
        cls, url: URL, vessels: Sequence[str] = (), duties: Sequence[str] = (), description: str | None = None
    ) -> "Database":
        """Open a database, upgrade it if it is new or older, and add a row for each vessel and duty that it lacks.

        If there is nothing to do, this only reads, and so waits for no writer. Errors call the database `description`.
        """
        description = description or f"the database {url.set(query={})}"
        database = cls.at(url)
        try:
            database._prepare({tables.vessels: vessels, tables.duties: duties}, description)
        except BaseException as error:
            database.engine.dispose()
            if isinstance(error, DatabaseError):
                raise UserError(f"cannot open {description}: {cause_of(error)}") from error
            raise
        return database

    def _prepare(self, names: dict[Table, Sequence[str]], description: str) -> None:
        if not self.is_sqlite:
            postgresql.check_server(self.engine.url, description)
        with self.reading() as db:
            outdated = _needs_upgrade(db, description)
            incomplete = outdated or any(missing_names(db, table, wanted) for table, wanted in names.items())
        if self.is_sqlite:
            # The mode is stored in the file, so it is set only after the format was accepted.
            with self.engine.connect() as db:
                db.exec_driver_sql("PRAGMA journal_mode=WAL").all()
        if outdated:
            self._upgrade(description)
        if incomplete:
            with self.writing() as db:
                for table, wanted in names.items():
                    if rows := missing_names(db, table, wanted):
                        db.execute(insert(table), rows)

    def _upgrade(self, description: str) -> None:
        """Run all missing revisions and their checks in one transaction.

        SQLite alters a table by replacing it, which foreign keys would forbid, and they cannot be switched off inside
        a transaction (https://sqlite.org/lang_altertable.html#otheralter). So the upgrade has its own connection.
        """
        upgrading = Database(_sqlite_engine(self.engine.url, foreign_keys=False)) if self.is_sqlite else self
        try:
            with upgrading.writing(UPGRADE_IDLE_S) as db:
                # Another process may have upgraded it while this one waited for the write lock.
                if not _needs_upgrade(db, description):
                    return
                try:
                    upgrade_and_check(db)
                except Exception as error:
                    raise UserError(
                        f"{description} could not be upgraded to format {known_formats()[-1]}: {cause_of(error)}. "
                        "It was not changed, so the release that wrote it still opens it"
                    ) from error
        finally:
            upgrading.engine.dispose()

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
            log.warning("%s could not be brought up to date (%s); keep %s-wal with it", file, cause_of(error), file)
        finally:
            self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Begin a transaction in which every query sees the same snapshot."""
        with self.engine.connect() as db:
            db.exec_driver_sql("BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield db

    @contextmanager
    def writing(self, idle_s: int = USUAL_IDLE_S, only: Collection[str] = ()) -> Iterator[Connection]:
        """Begin a transaction that commits whole or not at all.

        Writers take turns, so what a writer has checked stays true until it commits. On PostgreSQL, those that name
        the `only` parts of the store that they change run side by side, unless they have a part in common.
        PostgreSQL ends the transaction after `idle_s` without a statement, so that a frozen instance cannot hold up
        the others.
        """
        with self.engine.begin() as db:
            self._take_write_lock(db, idle_s, only)
            yield db

    def _take_write_lock(self, db: Connection, idle_s: int, only: Collection[str]) -> None:
        if self.is_sqlite:
            db.exec_driver_sql("BEGIN IMMEDIATE")
            return
        # All writers take their locks in the same order, so no two wait for each other.
        parts = sorted({zlib.crc32(name.encode()) >> 1 for name in only})
        calls = [
            f"set_config('idle_in_transaction_session_timeout', '{idle_s}s', true)",
            f"pg_advisory_xact_lock{'_shared' if only else ''}({LOCK_CLASS}, {WRITER_LOCK})",
            *(f"pg_advisory_xact_lock({PART_CLASS}, {part})" for part in parts),
        ]
        db.exec_driver_sql(f"SELECT {', '.join(calls)}")

    def write_after_checks(
        self,
        work: Callable[[Connection], T],
        basis: Callable[[Connection], object],
        only: Collection[str] = (),
        first: Callable[[Connection], None] = lambda _: None,
    ) -> T:
        """Commit `work`, but take the write lock only when it has read and checked all that it needs to.

        The result of `basis` must change with whatever `work` reads. If it does, `work` runs again, and in the end with
        the lock from its start. `first` runs as soon as the lock is held. If `work` rolls back, nothing is stored.
        """

        def begin_writing() -> None:
            self._take_write_lock(db, USUAL_IDLE_S, only)
            first(db)

        for _ in range(TRIES_WITHOUT_LOCK):
            with suppress(Outdated), self.reading() as db:
                (lock := LateLock(db, begin_writing)).rely_on(basis)
                result = work(db)
                if db.in_transaction():
                    lock.take()
                    db.commit()
                return result
        with self.writing(only=only) as db:
            first(db)
            return work(db)
