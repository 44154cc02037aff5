"""A transaction that takes the write lock only at its first change, so that its long checks hold up no other writer.

Until then it reads one snapshot, and its new rows are kept aside. Once it has the lock, it makes sure that what it has
read still stands.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from sqlalchemy import Column, Connection, MetaData, Table, UpdateBase, event, func, insert, select

from softassay.store.tables import metadata

Rows = Sequence[Mapping[str, object]]


class Outdated(Exception):
    """Another writer has changed what the transaction had read. Nothing was stored."""


class LateLock:
    """Watches a connection that is reading. `begin_writing` begins the transaction that holds the lock."""

    def __init__(self, db: Connection, begin_writing: Callable[[], None]) -> None:
        self._db, self._begin_writing = db, begin_writing
        self._checks: list[Callable[[], bool]] = []
        self._inserts: list[tuple[Table, Callable[[], object]]] = []
        event.listen(db, "before_execute", self._take_before_a_change)
        # The connection goes back to no pool, and so takes its temporary tables with it.
        db.detach()
        db.info[LateLock] = self

    @staticmethod
    def not_yet_taken(db: Connection) -> "LateLock | None":
        lock: LateLock | None = db.info.get(LateLock)
        return lock

    def rely_on(self, query: Callable[[Connection], object]) -> None:
        """Require that the query gives the same result under the lock as it does now."""
        seen = query(self._db)
        self._checks.append(lambda: query(self._db) == seen)

    def has_rows_for(self, table: Table) -> bool:
        return any(table is own for own, _ in self._inserts)

    def keep_aside(self, table: Table, rows: Rows) -> None:
        """Insert the rows once the lock is taken.

        SQLite's lock stops all other writers. So the rows wait in a temporary table, which it copies without Python.
        """
        if self._db.dialect.name != "sqlite":
            self._inserts.append((table, partial(self._db.execute, insert(table), rows)))
            return
        columns = [Column(each.name, each.type, default=getattr(each.default, "arg", None)) for each in table.c]
        waiting = Table(f"waiting_{len(self._inserts)}", MetaData(), *columns, prefixes=["TEMPORARY"])
        waiting.create(self._db)
        self._db.execute(insert(waiting), rows)
        self._inserts.append((table, partial(self._db.execute, insert(table).from_select(table.c.keys(), waiting))))

    def take(self) -> None:
        """Take the lock, if that is yet to do, and insert the rows that were kept aside. Raises Outdated."""
        if self._db.info.pop(LateLock, None):
            self._db.commit()
            self._begin_writing()
            if not all(still_holds() for still_holds in self._checks):
                raise Outdated
            for _, insert_rows in self._inserts:
                insert_rows()

    def _take_before_a_change(self, _db: Connection, statement: object, *_: object) -> None:
        if isinstance(statement, UpdateBase) and statement.table in metadata.tables.values():
            self.take()


def insert_rows(db: Connection, table: Table, rows: Rows) -> None:
    """Insert rows that the transaction does not read again, so that they can wait for a late lock."""
    if rows and (lock := LateLock.not_yet_taken(db)):
        lock.keep_aside(table, rows)
    elif rows:
        db.execute(insert(table), rows)


def insert_numbered(db: Connection, table: Table, rows: Rows) -> list[int]:
    """Like `insert_rows`, and return the rows' new ids in the same order."""
    if db.dialect.name == "sqlite":

        def last_id(db: Connection) -> int:
            return db.scalar(select(func.max(table.c.id))) or 0

        if (lock := LateLock.not_yet_taken(db)) and lock.has_rows_for(table):
            lock.take()
        elif lock:
            lock.rely_on(last_id)
        first = last_id(db) + 1
        ids = list(range(first, first + len(rows)))
    else:
        next_id = func.nextval(func.pg_get_serial_sequence(table.name, "id"))
        ids = sorted(db.scalars(select(next_id).select_from(func.generate_series(1, len(rows)))))
    insert_rows(db, table, [{**row, "id": key} for row, key in zip(rows, ids, strict=True)])
    return ids
