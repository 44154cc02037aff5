"""The commands backup, restore and move."""

from contextlib import closing, suppress
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Annotated

import typer

from softassay.cli.common import HERE, HomeOption, progress_bar, say
from softassay.common.errors import UserError


def backup(
    out: Annotated[Path | None, typer.Argument(help="Default: a file named by the time, here.")] = None,
    folder: HomeOption = HERE,
) -> None:
    """Save the database, plant.toml and the certificates as one zip file. The service may be running."""
    from softassay.store.backups import back_up
    from softassay.store.home import Home

    home, out = Home(folder), out or HERE
    if out.is_dir():
        # A plant.toml that cannot be read must not prevent a backup.
        zone: tzinfo = UTC
        with suppress(UserError):
            zone = home.plant.timezone
        out /= f"softassay-{datetime.now(zone):%Y%m%d-%H%M%S}.zip"
    with progress_bar("Saving"):
        back_up(home, out)
    say(f"Wrote {out}. It holds private keys and password hashes, so keep it safe.")


def restore(file: Path, folder: HomeOption = HERE) -> None:
    """Make a new home from a backup."""
    from softassay.store import backups
    from softassay.store.home import Home

    with progress_bar("Restoring"):
        backups.restore(file, Home(folder))
    say(f"Restored. Start it with: softassay serve --home {folder}")


def move(folder: HomeOption = HERE) -> None:
    """Move a stopped home's SQLite database into the empty PostgreSQL one at SOFTASSAY_DATABASE_URL."""
    from softassay.store.copying import copy_whole
    from softassay.store.database import Database
    from softassay.store.home import DATABASE, MOVED, Home, sqlite_url

    home, file = Home(folder), folder / DATABASE
    if home.environment.database_url is None:
        raise UserError("set SOFTASSAY_DATABASE_URL to the target, as in postgresql://user:password@host/database")
    if not file.exists():
        raise UserError(f"{file} does not exist, so there is nothing to move")
    with home.owned(), progress_bar("Moving"):
        with closing(Database.open(sqlite_url(file))) as old, closing(Database.open(home.database_url)) as new:
            rows = copy_whole(old, new)
        file.rename(folder / MOVED)
    say(f"Moved {rows:,} rows. The old file is now {folder / MOVED}. Keep SOFTASSAY_DATABASE_URL set from here on.")
