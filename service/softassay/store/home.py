"""A home: the folder that holds one plant's configuration, certificates and, by default, its database."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import URL, Connection, insert, make_url
from sqlalchemy.exc import ArgumentError

from softassay.common.errors import Conflict, UserError
from softassay.config.loading import from_toml, missing_plant_file, read_plant_file
from softassay.config.plant import Plant
from softassay.store import molar_masses, rates, tables
from softassay.store.closing import close_with_command
from softassay.store.database import Database, missing_names
from softassay.store.duties import HOUSEKEEPING

DATABASE, MOVED = "softassay.db", "softassay.db.moved"
PLANT, PKI = "plant.toml", "pki"


def sqlite_url(file: Path) -> URL:
    return URL.create("sqlite", database=str(file.resolve()))


def _molar_masses(plant: Plant) -> dict[str, float]:
    return {name: each.molar_mass for name, each in plant.analytes.items() if each.molar_mass}


def add_plant(db: Connection, plant: Plant) -> None:
    """Give an open database what `Home.database` would on opening it with this plant, and the plant's rates."""
    for table, names in ((tables.vessels, [*plant.vessels]), (tables.duties, [*plant.sources, HOUSEKEEPING])):
        if rows := missing_names(db, table, names):
            db.execute(insert(table), rows)
    molar_masses.record(db, _molar_masses(plant), PLANT)
    rates.record(db, plant)


class Environment(BaseSettings):
    """The settings that come from environment variables, because they are secret."""

    model_config = SettingsConfigDict(env_prefix="SOFTASSAY_", env_ignore_empty=True)

    database_url: SecretStr | None = None
    token: SecretStr | None = Field(default=None, min_length=1)
    notify: SecretStr | None = None
    """Apprise addresses, separated by spaces."""


class HomeInUse(Conflict):
    """Another process is running the vessels of this home."""


@dataclass(frozen=True)
class Home:
    """The files of one plant. Its configuration and database are opened when they are first used."""

    folder: Path

    @property
    def plant_file(self) -> Path:
        return self.folder / PLANT

    @property
    def pki(self) -> Path:
        return self.folder / PKI

    @cached_property
    def environment(self) -> Environment:
        try:
            return Environment()
        except ValidationError as error:
            first = error.errors()[0]
            raise UserError(f"SOFTASSAY_{str(first['loc'][0]).upper()}: {first['msg']}") from None

    @cached_property
    def plant_content(self) -> bytes:
        return read_plant_file(self.plant_file)

    @cached_property
    def plant(self) -> Plant:
        return from_toml(Plant, self.plant_file, self.plant_content)

    def use(self, content: bytes, plant: Plant) -> None:
        """Go on with another plant.toml, which has been applied."""
        vars(self).update(plant_content=content, plant=plant)

    @cached_property
    def database_url(self) -> URL:
        if (given := self.environment.database_url) is None:
            return sqlite_url(self.folder / DATABASE)
        with suppress(ArgumentError, ValueError):
            if (url := make_url(given.get_secret_value())).get_backend_name() in ("postgresql", "postgres"):
                return url.set(drivername="postgresql+psycopg")
        raise UserError("SOFTASSAY_DATABASE_URL must look like postgresql://user:password@host:5432/database")

    @cached_property
    def database(self) -> Database:
        """The open database, with a row for each of the plant's vessels and sources, and with its molar masses."""
        plant = self.plant
        database = self._open(list(plant.vessels), [*plant.sources, HOUSEKEEPING])
        if given := _molar_masses(plant):
            with database.reading() as db:
                is_recorded = given.items() <= molar_masses.recorded(db).items()
            if not is_recorded:
                with database.writing() as db:
                    molar_masses.record(db, given, PLANT)
        return database

    @cached_property
    def stored_database(self) -> Database:
        """The open database, for work that must be possible whatever plant.toml says. It takes nothing from there."""
        if not self.plant_file.exists():
            raise missing_plant_file(self.plant_file)
        return self._open([], [])

    def _open(self, vessels: list[str], duties: list[str]) -> Database:
        file = self.folder / DATABASE
        # Without these two checks, a wrong environment would silently start a second, empty history.
        if self.environment.database_url and file.exists():
            raise Conflict(f"{file} holds this home's data; move it into PostgreSQL first with: softassay move")
        if not self.environment.database_url and not file.exists():
            if (self.folder / MOVED).exists():
                raise Conflict("this home's data was moved to PostgreSQL; set SOFTASSAY_DATABASE_URL")
            file.touch(mode=0o600)
        database = Database.open(self.database_url, vessels, duties)
        close_with_command(self.close)
        return database

    def close(self) -> None:
        """Close the database if it was opened. The next use of `database` opens it again."""
        for name in ("database", "stored_database"):
            if (database := vars(self).pop(name, None)) is not None:
                database.close()

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Hold the lock that lets one process run this home's vessels. The system frees it if the process dies."""
        lock = FileLock(self.folder / "service.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise HomeInUse(f"a service is already running on {self.folder}; stop it or use another --home") from None
        try:
            yield
        finally:
            lock.release()
