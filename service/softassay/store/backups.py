"""A home as one zip file: plant.toml, the certificates and a snapshot of the database as SQLite."""

import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from sqlalchemy.exc import DatabaseError

from softassay.common.errors import Conflict, UserError
from softassay.common.files import drafted
from softassay.store.copying import copy_whole
from softassay.store.database import Database
from softassay.store.home import DATABASE, Home, sqlite_url


def _snapshot(database: Database, path: Path) -> None:
    if database.is_sqlite:
        with database.engine.connect() as db:
            db.exec_driver_sql("VACUUM INTO ?", (str(path),))
    else:
        copy_whole(database, copy := Database.open(sqlite_url(path)))
        copy.engine.dispose()


def back_up(home: Home, out: Path) -> None:
    """The service may be running."""
    if out.exists():
        raise Conflict(f"{out} already exists; name another file")
    database = home.database
    with drafted(out, private=True) as draft, tempfile.TemporaryDirectory(dir=out.parent) as work:
        _snapshot(database, snapshot := Path(work, DATABASE))
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.write(snapshot, DATABASE)
            for path in (home.plant_file, *sorted(home.pki.rglob("*"))):
                if path.is_file():
                    archive.write(path, path.relative_to(home.folder))


def restore(backup: Path, home: Home) -> None:
    """Into a home that has no plant yet, and into its PostgreSQL if one is set. plant.toml arrives last."""
    if taken := [path for path in (home.plant_file, home.pki, home.folder / DATABASE) if path.exists()]:
        raise Conflict(f"{taken[0]} already exists; restore into a new folder with --home")
    home.folder.mkdir(parents=True, exist_ok=True)
    with home.owned(), tempfile.TemporaryDirectory(dir=home.folder) as folder:
        work = Path(folder)
        try:
            with zipfile.ZipFile(backup) as archive:
                names = (name for name in archive.namelist() if name.startswith("pki/"))
                for name in (DATABASE, home.plant_file.name, *names):
                    Path(archive.extract(name, work)).chmod(0o700 if name.endswith("/") else 0o600)
            stored = Database.open(sqlite_url(work / DATABASE))
            with stored.reading() as db:
                if (verdict := db.exec_driver_sql("PRAGMA quick_check").scalar()) != "ok":
                    raise UserError(f"the database in {backup} is damaged: {verdict}")
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, DatabaseError) as error:
            raise UserError(f"{backup} is not a whole backup of softassay ({error})") from None
        on_sqlite = home.database_url.get_backend_name() == "sqlite"
        if not on_sqlite:
            copy_whole(stored, Database.open(home.database_url))
        stored.engine.dispose()
        for name in ("pki", DATABASE, home.plant_file.name) if on_sqlite else ("pki", home.plant_file.name):
            if (work / name).exists():
                shutil.move(work / name, home.folder / name)
