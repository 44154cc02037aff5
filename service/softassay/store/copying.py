"""Copying the whole content of one database into another. Each may be SQLite or PostgreSQL."""

from sqlalchemy import Connection, func, insert, select

from softassay.common.errors import Conflict
from softassay.store.database import Database
from softassay.store.tables import metadata
from softassay_models import progress

ROWS_PER_INSERT = 5000
# Each row of these tables can hold a whole file, or spectra.
LARGE_ROWS_PER_INSERT = {"models": 4, "uploads": 4, "spectra": 256, "axes": 256, "journal": 64}
# Opening a home adds rows to these tables, so a database with no other rows counts as empty.
NAME_TABLES = ("vessels", "duties")


def copy_whole(source: Database, target: Database) -> int:
    """Copy one snapshot of `source` into the empty `target` in one transaction, and return the number of rows."""
    with source.reading() as old, target.writing() as new:
        for table in metadata.sorted_tables:
            if table.name not in NAME_TABLES and new.execute(select(table).limit(1)).first():
                raise Conflict(f"the target database already holds {table.name}; give an empty one")
        for name in NAME_TABLES:
            new.execute(metadata.tables[name].delete())
        total, done = sum(_count(old, name) for name in metadata.tables), 0
        for table in metadata.sorted_tables:
            size = LARGE_ROWS_PER_INSERT.get(table.name, ROWS_PER_INSERT)
            rows = old.execute(select(table).order_by(*table.primary_key).execution_options(yield_per=size))
            for part in rows.mappings().partitions():
                new.execute(insert(table), [dict(row) for row in part])
                done += len(part)
                progress.report(done / total)
            if not target.is_sqlite and (key := table.autoincrement_column) is not None:
                # PostgreSQL does not advance a sequence for rows that bring their own id.
                new.execute(select(func.setval(func.pg_get_serial_sequence(table.name, key.name), func.max(key))))
        return done


def _count(db: Connection, table: str) -> int:
    return db.scalar(select(func.count()).select_from(metadata.tables[table])) or 0
