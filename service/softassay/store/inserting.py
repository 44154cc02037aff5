"""Inserting many records at once."""

from collections.abc import Sequence

from sqlalchemy import Connection, Table

from softassay.store.late_lock import insert_numbered


def insert_records(db: Connection, table: Table, records: Sequence[object]) -> list[int]:
    """Store objects whose attributes are named like the table's columns. Return their new ids in the same order."""
    columns = [column.name for column in table.c if column.name != "id"]
    rows = [{name: getattr(record, name) for name in columns} for record in records]
    return insert_numbered(db, table, rows)
