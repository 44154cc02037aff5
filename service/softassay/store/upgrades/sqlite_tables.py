"""What SQLite keeps about a table besides its columns, and loses when the table is rebuilt."""

from sqlalchemy import Connection


def table_options(db: Connection, table: str) -> dict[str, bool]:
    """Return the table's AUTOINCREMENT and WITHOUT ROWID settings, as the keywords of SQLAlchemy's `Table`."""
    query = "SELECT upper(sql) FROM sqlite_master WHERE type = 'table' AND name = ?"
    definition = db.exec_driver_sql(query, (table,)).scalar_one()
    return {
        "sqlite_autoincrement": "AUTOINCREMENT" in definition,
        "sqlite_with_rowid": "WITHOUT ROWID" not in definition,
    }


def triggers(db: Connection, table: str) -> dict[str, str]:
    """Return the statement that creates each of the table's triggers, by the trigger's name."""
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
    return {row.name: row.sql for row in db.exec_driver_sql(query, (table,))}


def id_counters(db: Connection) -> dict[str, int]:
    """Return the highest id that each AUTOINCREMENT table has ever given, by the table's name."""
    if not db.exec_driver_sql("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'").first():
        return {}
    return {row.name: row.seq for row in db.exec_driver_sql("SELECT name, seq FROM sqlite_sequence")}


def set_id_counter(db: Connection, table: str, highest: int) -> None:
    db.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
    db.exec_driver_sql("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)", (table, highest))
