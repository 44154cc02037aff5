"""Backups. A backup is a zip file with plant.toml, the certificates and a snapshot of the database as SQLite."""

import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from softassay.common.errors import Conflict, UserError
from softassay.common.files import atomic_file
from softassay.store.copying import copy_whole
from softassay.store.database import Database
from softassay.store.home import DATABASE, PKI, PLANT, Home, sqlite_url


@contextmanager
def _single_file(path: Path, description: str) -> Iterator[Database]:
    """Open a SQLite database whose file must hold everything afterwards, because only that file is kept."""
    with closing(Database.open(sqlite_url(path), description=description)) as database:
        yield database
    if Path(f"{path}-wal").exists():
        raise UserError(f"{description} could not be written in full; check that the disk has space")


def _snapshot(database: Database, path: Path) -> None:
    if database.is_sqlite:
        with database.engine.connect() as db:
            db.exec_driver_sql("VACUUM INTO ?", (str(path),))
    else:
        with _single_file(path, "the backup") as copy:
            copy_whole(database, copy)


def back_up(home: Home, out: Path) -> None:
    """Write a backup of the home to `out`. The service may be running meanwhile."""
    if out.exists():
        raise Conflict(f"{out} already exists; name another file")
    database = home.stored_database
    with atomic_file(out, private=True) as draft, tempfile.TemporaryDirectory(dir=out.parent) as work:
        _snapshot(database, snapshot := Path(work, DATABASE))
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.write(snapshot, DATABASE)
            for path in (home.plant_file, *sorted(home.pki.rglob("*"))):
                if path.is_file():
                    archive.write(path, path.relative_to(home.folder))


def _unpack(backup: Path, folder: Path) -> None:
    """Extract the backup's files, readable only by their owner, and check that its database is not damaged."""
    try:
        with zipfile.ZipFile(backup) as archive:
            certificates = [name for name in archive.namelist() if name.startswith(f"{PKI}/")]
            for name in (DATABASE, PLANT, *certificates):
                Path(archive.extract(name, folder)).chmod(0o700 if name.endswith("/") else 0o600)
        with closing(sqlite3.connect(folder / DATABASE)) as db:
            (verdict,) = db.execute("PRAGMA quick_check").fetchone()
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, sqlite3.DatabaseError) as error:
        raise UserError(f"{backup} is not a whole backup of softassay ({error})") from None
    if verdict != "ok":
        raise UserError(f"the database in {backup} is damaged: {verdict}")


def restore(backup: Path, home: Home) -> None:
    """Restore a backup into a home that has no plant yet, and into its PostgreSQL database if one is set.

    plant.toml is moved in last, so that a restore that is interrupted leaves no home that could be started.
    """
    if taken := [path for path in (home.plant_file, home.pki, home.folder / DATABASE) if path.exists()]:
        raise Conflict(f"{taken[0]} already exists; restore into a new folder with --home")
    home.folder.mkdir(parents=True, exist_ok=True)
    on_sqlite = home.database_url.get_backend_name() == "sqlite"
    with home.owned(), tempfile.TemporaryDirectory(dir=home.folder) as folder:
        work = Path(folder)
        _unpack(backup, work)
        with _single_file(work / DATABASE, f"the database in {backup}") as stored:
            if not on_sqlite:
                with closing(Database.open(home.database_url)) as target:
                    copy_whole(stored, target)
        for name in (PKI, DATABASE, PLANT) if on_sqlite else (PKI, PLANT):
            if (work / name).exists():
                shutil.move(work / name, home.folder / name)
