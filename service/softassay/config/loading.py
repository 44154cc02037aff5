"""Reading plant.toml and mappings, with messages that name the key at fault."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping
from softassay.config.plant import Plant


def _describe(error: Any) -> str:
    path = error["loc"]
    if path[:1] == ("sources",) and path[2:3] in (("opcua",), ("push",)):
        path = path[:2] + path[3:]
    place = ".".join(str(part) for part in path if part != "[key]")
    if error["type"] == "extra_forbidden":
        return f"{place}: there is no such key; check its spelling against the manual"
    message = str(error["msg"]).removeprefix("Value error, ")
    # The message reaches the log and the console, so it repeats nothing that could be a password in the wrong place.
    is_secret = "password" in place.casefold() or (path[:1] == ("sources",) and len(path) <= 2)
    if error["type"] != "value_error" and not isinstance(error["input"], dict) and not is_secret:
        message += f", not {error['input']!r}"
    return f"{place}: {message}" if place else message


MAX_ERRORS_SHOWN = 20
M = TypeVar("M", bound=BaseModel)


def validated(kind: type[M], name: object, values: object) -> M:
    """Check what a person wrote. `name` says in an error where it comes from."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise UserError("\n".join(f"{name}: {_describe(each)}" for each in error.errors()[:MAX_ERRORS_SHOWN])) from None


def from_toml(kind: type[M], name: object, content: bytes) -> M:
    try:
        return validated(kind, name, tomllib.loads(content.decode("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{name} is not valid TOML in UTF-8: {error}") from None
    except RecursionError:
        raise UserError(f"{name} is nested too deeply") from None


def missing_plant_file(path: Path) -> UserError:
    return UserError(f"{path} does not exist; write one with: softassay init --home {path.parent}")


def read_plant_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise missing_plant_file(path) from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}") from None


def load_plant(path: Path) -> Plant:
    return from_toml(Plant, path, read_plant_file(path))


def load_mapping(path: Path | None) -> Mapping:
    """Read a mapping file, or take the mapping that a plant.toml implies."""
    if path is None:
        return Mapping()
    return load_plant(path).mapping() if path.name == "plant.toml" else from_toml(Mapping, path, path.read_bytes())
