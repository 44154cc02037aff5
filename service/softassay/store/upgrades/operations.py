"""Operations for revisions. Released revisions call them, so their names and behaviour must stay."""

from collections.abc import Iterator
from contextlib import contextmanager

from alembic import op
from alembic.operations import BatchOperations

from softassay.store.upgrades import sqlite_tables


@contextmanager
def alter_table(table: str) -> Iterator[BatchOperations]:
    """Change a table as `op.batch_alter_table` does, without losing anything on SQLite.

    For most changes SQLite needs a new table, into which Alembic copies the rows. That alone loses the triggers,
    AUTOINCREMENT and its counter and, before SQLAlchemy 2.1, WITHOUT ROWID.
    """
    db = op.get_bind()
    if db.dialect.name != "sqlite":
        with op.batch_alter_table(table) as changes:
            yield changes
        return
    triggers, highest_id = sqlite_tables.triggers(db, table), sqlite_tables.id_counters(db).get(table)
    with op.batch_alter_table(table, table_kwargs=sqlite_tables.table_options(db, table)) as changes:
        yield changes
    for name in triggers.keys() - sqlite_tables.triggers(db, table).keys():
        db.exec_driver_sql(triggers[name])
    if highest_id is not None:
        sqlite_tables.set_id_counter(db, table, highest_id)
