"""A home: the folder that holds one plant's configuration, certificates and, by default, its database."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from softassay.errors import Conflict, UserError
from softassay.plant import Plant, load_plant
from softassay.store.database import Database


class Environment(BaseSettings):
    """Settings that are secret, and so stay out of plant.toml."""

    model_config = SettingsConfigDict(env_prefix="SOFTASSAY_", env_ignore_empty=True)

    token: SecretStr | None = Field(default=None, min_length=1)
    notify: SecretStr | None = None
    """Apprise addresses, separated by spaces."""


class HomeInUse(Conflict):
    pass


@dataclass(frozen=True)
class Home:
    folder: Path

    @property
    def plant_file(self) -> Path:
        return self.folder / "plant.toml"

    @property
    def pki(self) -> Path:
        return self.folder / "pki"

    @cached_property
    def environment(self) -> Environment:
        try:
            return Environment()
        except ValidationError as error:
            first = error.errors()[0]
            raise UserError(f"SOFTASSAY_{str(first['loc'][0]).upper()}: {first['msg']}") from None

    @cached_property
    def plant(self) -> Plant:
        return load_plant(self.plant_file)

    @cached_property
    def database(self) -> Database:
        """Migrated, and knowing the plant's vessels."""
        vessels = list(self.plant.vessels)
        return Database.open(f"sqlite:///{self.folder.resolve() / 'softassay.db'}", vessels)

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Be the one process that runs this home's vessels. The system frees the lock however the process ends."""
        lock = FileLock(self.folder / "service.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise HomeInUse(f"a service is already running on {self.folder}; stop it or use another --home") from None
        try:
            yield
        finally:
            lock.release()
