"""plant.toml: the sources, vessels, tags and analytes of one plant."""

import tomllib
from collections import Counter
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from softassay.common.errors import NotFound, UserError
from softassay.common.times import HOUR, MINUTE, SECOND, from_typed, parse_duration, to_datetime
from softassay.common.units import conversion
from softassay.config.mapping import Mapping, key_of
from softassay.config.node_ids import Address
from softassay.config.templates import expanded

# Columns of the tidy files and of pushed rows, which no tag or analyte can be named after.
LOG_COLUMNS = ("known_h", "withdrawn_h", "accepted_h")
RESERVED = frozenset({"batch", "vessel", "recipe", "time", "time_h", "uncertain", "after_feed", *LOG_COLUMNS})


def _not_reserved(name: str) -> str:
    if name.casefold() in RESERVED:
        raise ValueError(f"{name!r} is the name of a standard column; choose another")
    return name


def _node(text: str) -> str:
    Address.parse(text)
    return text


def _opc_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "opc.tcp" or not parts.hostname or not parts.port or parts.username:
        raise ValueError("expected opc.tcp://host:port, without a user name or password")
    return url


Duration = Annotated[int, BeforeValidator(parse_duration)]
Name = Annotated[str, Field(pattern=r"^\w[\w .()+-]*$", max_length=100)]
Column = Annotated[Name, AfterValidator(_not_reserved)]
Node = Annotated[str, AfterValidator(_node)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Analyte(Section):
    unit: str
    aliases: list[str] = []
    """Its names in files."""
    molar_mass: Annotated[float, Field(gt=0)] | None = None
    """In g/mol."""


class BaseSource(Section):
    """The settings of any source, and what the rest of the service needs to know about its kind."""

    is_pushed: ClassVar[bool]
    """Whether each vessel sends its own readings, which are journalled. Otherwise we hold one link for all of them."""
    grace: Annotated[Duration, Field(le=HOUR)] = 2 * SECOND
    """How long a frame stays open after its end, for readings still on their way."""
    trust_clock: bool = False
    """Take the source's clock as true even where it differs from ours, as a simulator's does."""

    def connection(self) -> dict[str, str]:
        """Return the settings of the connection that any user may see."""
        return {}

    def check_vessel(self, name: str, vessel: "Vessel") -> None:
        """Raise ValueError if the vessel asks for something that this kind of source cannot do."""
        raise NotImplementedError


class PushSource(BaseSource):
    is_pushed = True

    kind: Literal["push"]
    timeout: Annotated[Duration, Field(ge=SECOND)] = 15 * MINUTE
    """A silence longer than this is an outage."""

    def check_vessel(self, name: str, vessel: "Vessel") -> None:
        if vessel.batch != BatchNodes():
            raise ValueError(f"vessels.{name}.batch: a push source has no nodes; push batch and time_h instead")
        for tag_name, tag in vessel.tags.items():
            if tag.node is not None:
                raise ValueError(f"vessels.{name}.tags.{tag_name}: a tag of source {vessel.source!r} takes no node")
        if vessel.written:
            raise ValueError(f"vessels.{name}.write: a push source has no nodes to write to")


class OpcUaSource(BaseSource):
    is_pushed = False

    kind: Literal["opcua"]
    url: Annotated[str, AfterValidator(_opc_url)]
    security: Literal["Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss", "None"] = "Basic256Sha256"
    user: Annotated[str, Field(min_length=1)] | None = None
    password_env: str | None = None
    password_file: Path | None = None
    """The user's password, or that of `user_key`. Paths start from the home."""
    user_certificate: Path | None = None
    user_key: Path | None = None
    write_back: bool = False
    history: Annotated[Duration, Field(le=10 * MINUTE)] = 5 * SECOND
    """How long the server's history may be read before live frames resume."""
    sampling: Annotated[Duration, Field(gt=0, le=MINUTE)] | None = None
    queue: Annotated[int, Field(ge=1, le=100_000)] = 20
    """Samples of one tag that the server keeps between two messages."""

    def connection(self) -> dict[str, str]:
        return {"url": self.url, "security": self.security}

    def check_vessel(self, name: str, vessel: "Vessel") -> None:
        for tag_name, tag in vessel.tags.items():
            if tag.node is None:
                raise ValueError(f"vessels.{name}.tags.{tag_name}: a tag of source {vessel.source!r} needs a node")

    @model_validator(mode="before")
    @classmethod
    def _holds_no_secret(cls, given: Any) -> Any:
        if isinstance(given, dict) and "password" in given:
            raise ValueError("a password does not belong in plant.toml; use password_env or password_file")
        return given

    @model_validator(mode="after")
    def _login_fits(self) -> Self:
        passwords = bool(self.password_env) + bool(self.password_file)
        if (self.user or self.user_certificate) and self.security == "None":
            raise ValueError('a log-in is not sent unencrypted; choose a security other than "None"')
        if bool(self.user_certificate) != bool(self.user_key) or (self.user and self.user_key):
            raise ValueError("log in with user, or with both user_certificate and user_key")
        if passwords > 1 or (not self.user_key and passwords != bool(self.user)):
            raise ValueError("user goes with one of password_env and password_file")
        return self


class Tag(Section):
    node: Node | None = None
    unit: str | None = None
    aliases: list[str] = []
    kind: Literal["level", "rate", "total"] = "level"
    rollover: Annotated[float, Field(gt=0)] | None = None
    """The count at which a totaliser starts again from zero."""


class Condition(Section):
    """Holds while the node's value equals, exceeds or is under the given one; with none given, while it is true."""

    node: Node
    equals: bool | float | str | None = None
    above: float | None = None
    below: float | None = None

    def holds(self, value: float | str) -> bool:
        if self.equals is not None:
            return value == self.equals
        if self.above is None and self.below is None:
            return bool(value)
        if isinstance(value, str):
            return False
        return (self.above is None or value > self.above) and (self.below is None or value < self.below)


class AgeNode(Section):
    node: Node
    unit: str = "h"

    @model_validator(mode="after")
    def _is_time(self) -> Self:
        conversion(self.unit, "h")
        return self


class BatchNodes(Section):
    """How the control system shows batches. Whatever is left out is entered by hand."""

    id: Node | None = None
    recipe: Node | None = None
    age: AgeNode | None = None
    inoculated: Condition | None = None
    harvested: Condition | None = None
    settle: Duration = MINUTE
    """How long another id must stand before it ends the running batch."""


class WriteNodes(Section):
    value: Node
    quality: Node
    lower: Node | None = None
    upper: Node | None = None

    @cached_property
    def numbers(self) -> dict[str, str]:
        return {part: node for part in ("value", "lower", "upper") if (node := getattr(self, part))}


class Vessel(Section):
    source: str
    batch: BatchNodes = BatchNodes()
    tags: Annotated[dict[Column, Tag], Field(min_length=1, max_length=1000)]
    write: dict[str, WriteNodes] = {}
    """By analyte."""
    heartbeat: Node | None = None

    @property
    def written(self) -> list[str]:
        nodes = [node for each in self.write.values() for node in (each.quality, *each.numbers.values())]
        return [*nodes, self.heartbeat] if self.heartbeat else nodes

    @property
    def read(self) -> list[str]:
        batch = self.batch
        signals = (each.node for each in (batch.age, batch.inoculated, batch.harvested) if each)
        return [node for node in (*(tag.node for tag in self.tags.values()), batch.id, batch.recipe, *signals) if node]


class Alarms(Section):
    source_delay: Duration = 5 * SECOND
    quality_delay: Duration = MINUTE
    """On the vessel's clock."""


class Storage(Section):
    buffer: Annotated[int, Field(ge=1)] = 100_000
    """The frames that may wait in memory while the database is away."""
    keep: Annotated[Duration, Field(ge=24 * HOUR)] | None = None


class Plant(Section):
    timezone: ZoneInfo = ZoneInfo("UTC")
    step: Annotated[Duration, Field(ge=100, le=24 * HOUR)] = 10 * SECOND
    analytes: dict[Column, Analyte] = {}
    sources: dict[Name, Annotated[OpcUaSource | PushSource, Field(discriminator="kind")]] = {}
    vessels: dict[Name, Vessel] = {}
    files: Mapping = Mapping()
    alarms: Alarms = Alarms()
    storage: Storage = Storage()

    @model_validator(mode="before")
    @classmethod
    def _written_out(cls, given: Any) -> Any:
        return expanded(given) if isinstance(given, dict) else given

    def mapping(self, given: Mapping | None = None) -> Mapping:
        """How to read files: by `given`, then by [files], then by the plant's zone, tags and analytes."""
        tags = [tag for vessel in self.vessels.values() for tag in vessel.tags.items()]
        named: list[tuple[str, Analyte | Tag]] = [*tags, *self.analytes.items()]
        # A file need not say which vessel it is from, so a setting is passed on only if all vessels agree on it.
        kinds = {(name, tag.kind) for name, tag in tags}
        rollovers = {(name, (tag.rollover, tag.unit)) for name, tag in tags if tag.rollover}
        kind_counts, rollover_counts = Counter(name for name, _ in kinds), Counter(name for name, _ in rollovers)
        own = Mapping(
            timezone=self.timezone,
            columns={alias: name for name, each in named for alias in each.aliases},
            kinds={name: kind for name, kind in sorted(kinds) if kind_counts[name] == 1},
            rollovers={name: rollover for name, rollover in rollovers if rollover_counts[name] == 1},
            molar_masses={name: each.molar_mass for name, each in self.analytes.items() if each.molar_mass},
        )
        return (given or Mapping()).over(self.files.over(own))

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        for name, vessel in self.vessels.items():
            source = self.sources.get(vessel.source)
            if source is None:
                known = ", ".join(self.sources) or "none"
                raise ValueError(f"vessels.{name}.source: there is no source {vessel.source!r} (sources: {known})")
            source.check_vessel(name, vessel)
        return self

    @model_validator(mode="after")
    def _writes_are_safe(self) -> Self:
        used = {
            (vessel.source, node): f"read for {name}" for name, vessel in self.vessels.items() for node in vessel.read
        }
        for name, vessel in self.vessels.items():
            if bool(vessel.write) != bool(vessel.heartbeat):
                raise ValueError(f"vessels.{name}: write and heartbeat go together, or a dead estimate would look live")
            if unknown := vessel.write.keys() - self.analytes.keys():
                raise ValueError(f"vessels.{name}.write: there is no analyte {min(unknown)!r}")
            for node in vessel.written:
                if use := used.get((vessel.source, node)):
                    raise ValueError(f"vessels.{name}.write: {node} is also {use}; each target needs a node of its own")
                used[vessel.source, node] = f"written for {name}"
        return self

    @cached_property
    def opcua_sources(self) -> dict[str, OpcUaSource]:
        return {name: source for name, source in self.sources.items() if source.kind == "opcua"}

    @cached_property
    def push_sources(self) -> dict[str, PushSource]:
        return {name: source for name, source in self.sources.items() if source.kind == "push"}

    def timestamp(self, moment: datetime | None) -> int | None:
        """Convert a time that a person gave. Without an offset, it is in the plant's time zone."""
        return None if moment is None else from_typed(moment, self.timezone)

    def local_time(self, time: int | None, dated: bool = True) -> datetime | None:
        """Return a time as the plant's clock shows it. The times of a batch that is not `dated` are only ages."""
        return to_datetime(time, self.timezone) if time is not None and dated else None

    def vessel(self, name: str) -> Vessel:
        if name not in self.vessels:
            raise NotFound(f"plant.toml has no vessel {name!r} (vessels: {', '.join(self.vessels) or 'none'})")
        return self.vessels[name]

    def vessels_of(self, source: str) -> list[str]:
        return [name for name, vessel in self.vessels.items() if vessel.source == source]

    def source_of(self, vessel: str) -> OpcUaSource | PushSource:
        return self.sources[self.vessel(vessel).source]

    def analyte(self, name: str) -> str:
        """The plant's spelling of an analyte."""
        for known in self.analytes:
            if key_of(known) == key_of(name):
                return known
        raise UserError(f"plant.toml has no analyte {name!r} (analytes: {', '.join(self.analytes) or 'none'})")


def _describe(error: Any) -> str:
    path = error["loc"]
    if path[:1] == ("sources",) and path[2:3] in (("opcua",), ("push",)):
        path = path[:2] + path[3:]
    place = ".".join(str(part) for part in path if part != "[key]")
    if error["type"] == "extra_forbidden":
        return f"{place}: there is no such key; check its spelling against the manual"
    message = str(error["msg"]).removeprefix("Value error, ")
    if error["type"] != "value_error" and not isinstance(error["input"], dict):
        message += f", not {error['input']!r}"
    return f"{place}: {message}" if place else message


ERRORS_SHOWN = 20
M = TypeVar("M", bound=BaseModel)


def from_toml(kind: type[M], name: object, content: bytes) -> M:
    try:
        return kind.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{name} is not valid TOML in UTF-8: {error}") from None
    except RecursionError:
        raise UserError(f"{name} is nested too deeply") from None
    except ValidationError as error:
        raise UserError("\n".join(f"{name}: {_describe(each)}" for each in error.errors()[:ERRORS_SHOWN])) from None


def load_plant(path: Path) -> Plant:
    if not path.exists():
        raise UserError(f"{path} does not exist; write one with: softassay init --home {path.parent}")
    return from_toml(Plant, path, path.read_bytes())


def load_mapping(path: Path | None) -> Mapping:
    """A plant.toml serves too."""
    if path is None:
        return Mapping()
    return load_plant(path).mapping() if path.name == "plant.toml" else from_toml(Mapping, path, path.read_bytes())
