"""Inserting many records at once."""

from collections.abc import Sequence

from sqlalchemy import Connection, Table, insert


def insert_records(db: Connection, table: Table, records: Sequence[object]) -> list[int]:
    """Store objects whose attributes are named like the table's columns. Return their new ids in the same order."""
    columns = [column.name for column in table.c if column.name != "id"]
    rows = [{name: getattr(record, name) for name in columns} for record in records]
    return list(db.scalars(insert(table).returning(table.c.id, sort_by_parameter_order=True), rows))
