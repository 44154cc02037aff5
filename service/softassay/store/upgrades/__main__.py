"""Write the next revision from the changes in the tables: python -m softassay.store.upgrades "What it changes" """

from typing import Annotated

import typer
from alembic import command
from sqlalchemy import create_engine

from softassay.store.upgrades import revisions


def add_revision(message: Annotated[str, typer.Argument(help="What the revision changes, as a sentence.")]) -> None:
    """Compare the tables with a new database in memory, and write the differences as the next revision."""
    number = f"{int(revisions.known_formats()[-1]) + 1:04d}"
    with create_engine("sqlite://").begin() as db:
        revisions.run_revisions(db)
        command.revision(revisions.alembic_config(db), message, autogenerate=True, rev_id=number)


if __name__ == "__main__":
    typer.run(add_revision)
