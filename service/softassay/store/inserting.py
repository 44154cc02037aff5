"""Inserting many records at once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Table

from softassay.store.late_lock import insert_numbered

# SQLite takes at most 32,766 parameters in a statement.
ROWS_PER_STATEMENT = 512


def insert_records(db: Connection, table: Table, records: Sequence[object]) -> list[int]:
    """Store objects whose attributes are named like the table's columns. Return their new ids in the same order."""
    columns = [column.name for column in table.c if column.name != "id"]
    rows = [{name: getattr(record, name) for name in columns} for record in records]
    return insert_numbered(db, table, rows)


def insert_columns(db: Connection, table: Table, columns: Mapping[str, NDArray[Any]]) -> None:
    """Store many rows, given as an array for each column, in a transaction that holds the write lock. NaN is NULL.

    The values go to the driver as they are, since SQLAlchemy's work on a row takes longer than the database's. And each
    statement has many rows: between two statements a thread needs the interpreter, and has to wait for the others.
    """
    quote = db.dialect.identifier_preparer.quote
    names = ", ".join(map(quote, columns))
    into = f"INSERT INTO {quote(table.name)} ({names})"
    if db.dialect.name == "sqlite":
        # SQLite itself stores NaN as NULL. Its driver is slow to take a bool.
        cells = np.array([each.astype(int) if each.dtype == bool else each for each in columns.values()], object).T
        row = f"({', '.join('?' * len(columns))})"
        while len(cells):
            # Each connection keeps its compiled statements, which are large. With powers of two there are few of them.
            count = min(ROWS_PER_STATEMENT, 1 << (len(cells).bit_length() - 1))
            part, cells = cells[:count], cells[count:]
            db.exec_driver_sql(f"{into} VALUES {', '.join([row] * count)}", tuple(part.ravel().tolist()))
    else:
        values = (
            f"NULLIF({quote(name)}, 'NaN')" if each.dtype == float else quote(name) for name, each in columns.items()
        )
        arrays = (f"%b::{table.c[name].type.compile(db.dialect)}[]" for name in columns)
        statement = f"{into} SELECT {', '.join(values)} FROM unnest({', '.join(arrays)}) AS given ({names})"
        db.exec_driver_sql(statement, tuple(each.tolist() for each in columns.values()))
