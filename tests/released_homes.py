"""Copies of the homes in tests/released, and the check that their rows survive."""

import shutil
import tempfile
from functools import cache
from pathlib import Path

from sqlalchemy import MetaData, NullPool, create_engine, make_url, select

from support import Databases

RELEASES = sorted(path.parent for path in Path(__file__).with_name("released").glob("*/backup.zip"))


def copy_home(release, folder):
    """Opening a database changes its file, so tests never open the one in the repository."""
    return shutil.copytree(release / "home", folder, dirs_exist_ok=True)


def engine_of(home):
    """A plain connection to the home's database, which upgrades and checks nothing."""
    if home in Databases.urls:
        return create_engine(make_url(Databases.urls[home]).set(drivername="postgresql+psycopg"), poolclass=NullPool)
    return create_engine(f"sqlite:///{home / 'softassay.db'}", poolclass=NullPool)


def rows_of(home):
    """Every table's rows, by the database's own schema and not by today's code."""
    schema = MetaData()
    with engine_of(home).connect() as db:
        schema.reflect(db)
        return {
            name: [dict(row) for row in db.execute(select(table)).mappings()] for name, table in schema.tables.items()
        }


@cache
def released_rows(release):
    with tempfile.TemporaryDirectory() as folder:
        rows = rows_of(copy_home(release, Path(folder)))
    del rows["alembic_version"]
    return rows


def assert_rows_kept(release, home):
    """Each released row is there with the same values. New tables, columns and rows are allowed."""
    today = rows_of(home)
    for table, rows in released_rows(release).items():
        kept = {repr([row[column] for column in rows[0]]) for row in today[table]}
        lost = [row for row in rows if repr(list(row.values())) not in kept]
        assert not lost, f"{table} has lost or changed {len(lost)} rows, such as {str(lost[0])[:300]}"
