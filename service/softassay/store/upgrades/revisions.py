"""The database formats that this release knows, and the Alembic revisions that lead from one to the next.

Alembic is imported only when there is something to upgrade, so that opening an up-to-date database stays cheap.
"""

from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect

if TYPE_CHECKING:
    from alembic.config import Config

CHECKOUT = Path(__file__).parents[4] / "migrations"


def folder() -> Path:
    """Return the folder of the migrations.

    An editable install holds a copy from the day of installing, so a checkout uses its own folder instead.
    """
    if (CHECKOUT / "versions" / "0001_initial.py").exists():
        return CHECKOUT
    return Path(str(files("softassay_migrations")))


def known_formats() -> list[str]:
    """Return the revision numbers, oldest first. Each revision's file name begins with its number."""
    return sorted(path.name[:4] for path in (folder() / "versions").glob("[0-9][0-9][0-9][0-9]_*.py"))


def stored_format(db: Connection) -> str | None:
    """Return the revision that the database is at, or None if it is new."""
    if not inspect(db).has_table("alembic_version"):
        return None
    return db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def alembic_config(db: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    # Alembic's options give a percent sign a meaning of its own.
    config.set_main_option("script_location", str(folder()).replace("%", "%%"))
    return config


def run_revisions(db: Connection) -> None:
    """Run every revision that the database lacks, inside the caller's transaction."""
    from alembic import command

    command.upgrade(alembic_config(db), "head")
