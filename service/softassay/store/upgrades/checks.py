"""The checks that an upgraded database must pass before the upgrade is committed."""

from collections.abc import Iterator

from sqlalchemy import Connection, Table, inspect, text

from softassay.store.tables import TRIGGERS, metadata
from softassay.store.upgrades import sqlite_tables
from softassay.store.upgrades.revisions import run_revisions


class CheckFailed(Exception):
    """The revisions ran, but left the database without something that the code relies on."""


def upgrade_and_check(db: Connection) -> None:
    """Run the missing revisions and compare the result with `store.tables`. On an error the caller must roll back."""
    is_sqlite = db.dialect.name == "sqlite"
    counters = sqlite_tables.id_counters(db) if is_sqlite else {}
    run_revisions(db)
    if missing := metadata.tables.keys() - set(inspect(db).get_table_names()):
        raise CheckFailed(f"these tables would be missing: {', '.join(sorted(missing))}")
    problems = [problem for table in metadata.sorted_tables for problem in _missing_foreign_keys(db, table)]
    problems += _missing_triggers(db)
    problems += _sqlite_problems(db, counters) if is_sqlite else _postgresql_problems(db)
    if problems:
        raise CheckFailed("; ".join(problems))


def _missing_foreign_keys(db: Connection, table: Table) -> Iterator[str]:
    found = {(*key["constrained_columns"], key["referred_table"]) for key in inspect(db).get_foreign_keys(table.name)}
    for key in table.foreign_key_constraints:
        if (*key.column_keys, key.referred_table.name) not in found:
            yield f"the foreign key from {table.name} to {key.referred_table.name} would be missing"


def _missing_triggers(db: Connection) -> Iterator[str]:
    enabled_on_postgresql = text(
        "SELECT tgname FROM pg_trigger WHERE tgrelid = to_regclass(:table) AND tgenabled IN ('O', 'A')"
    )
    for table, name in TRIGGERS[db.dialect.name]:
        if db.dialect.name == "sqlite":
            found = set(sqlite_tables.triggers(db, table))
        else:
            found = set(db.scalars(enabled_on_postgresql, {"table": table}))
        if name not in found:
            yield f"the trigger {name} on {table} would be missing"


def _sqlite_problems(db: Connection, counters_before: dict[str, int]) -> Iterator[str]:
    """Check the rows, as foreign keys are off during an upgrade, and look for what a rebuilt table has lost."""
    orphans = 'SELECT "table", parent, count(*) FROM pragma_foreign_key_check GROUP BY 1, 2'
    for child, parent, count in db.exec_driver_sql(orphans).all():
        yield f"{count} of the rows in {child} would refer to no row in {parent}"
    counters = sqlite_tables.id_counters(db)
    for name, table in metadata.tables.items():
        wanted, found = table.dialect_options["sqlite"], sqlite_tables.table_options(db, name)
        if not wanted["with_rowid"] and found["sqlite_with_rowid"]:
            yield f"{name} would lose WITHOUT ROWID"
        if wanted["autoincrement"] and not found["sqlite_autoincrement"]:
            yield f"{name} would lose AUTOINCREMENT"
        elif wanted["autoincrement"] and counters.get(name, 0) < counters_before.get(name, 0):
            yield f"{name} would give the ids of deleted rows again"


def _postgresql_problems(db: Connection) -> Iterator[str]:
    """PostgreSQL checks the rows itself, unless a foreign key was added as NOT VALID."""
    unchecked = text(
        "SELECT conname FROM pg_constraint "
        "WHERE contype = 'f' AND NOT convalidated AND connamespace = current_schema()::regnamespace"
    )
    for name in db.scalars(unchecked):
        yield f"the foreign key {name} would not be validated"
