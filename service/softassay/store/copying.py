"""One database's whole content into another, of either kind."""

from sqlalchemy import Connection, func, insert, select

from softassay.common.errors import Conflict
from softassay.store.database import Database
from softassay.store.tables import metadata
from softassay_models import progress

ROWS_A_TIME = 5000
FILES_A_TIME = 4


def copy_whole(source: Database, target: Database) -> int:
    """All of one snapshot, or nothing. Returns the number of rows."""
    with source.reading() as old, target.writing() as new:
        # Opening a home makes rows for its vessels and duties; anything else is somebody's data.
        for table in metadata.sorted_tables:
            if table.name not in ("vessels", "duties") and new.execute(select(table).limit(1)).first():
                raise Conflict(f"the target database already holds {table.name}; give an empty one")
        for name in ("vessels", "duties"):
            new.execute(metadata.tables[name].delete())
        total, done = sum(_count(old, name) for name in metadata.tables), 0
        for table in metadata.sorted_tables:
            size = FILES_A_TIME if table.name in ("models", "uploads") else ROWS_A_TIME
            rows = old.execute(select(table).order_by(*table.primary_key).execution_options(yield_per=size))
            for part in rows.mappings().partitions():
                new.execute(insert(table), [dict(row) for row in part])
                progress.report((done := done + len(part)) / total)
            if not target.is_sqlite and (key := table.autoincrement_column) is not None:
                new.execute(select(func.setval(func.pg_get_serial_sequence(table.name, key.name), func.max(key))))
        return done


def _count(db: Connection, table: str) -> int:
    return db.scalar(select(func.count()).select_from(metadata.tables[table])) or 0
