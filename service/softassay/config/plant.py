"""plant.toml: the sources, vessels, tags, analytes and recipes of one plant."""

from collections import Counter
from collections.abc import Hashable, Iterable
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import Field, StrictFloat, StrictStr, model_validator

from softassay.common.errors import NotFound, Unavailable, UserError
from softassay.common.times import HOUR, MINUTE, SECOND, from_typed, to_datetime
from softassay.config.analytes import Analyte, Conversion
from softassay.config.fields import Column, Duration, Name, Section
from softassay.config.formulas import Formulas
from softassay.config.mapping import Mapping, key_of
from softassay.config.rates import Measure, Rates
from softassay.config.sources import OpcUaSource, PushSource
from softassay.config.templates import expand_templates
from softassay.config.unapplied import Unapplied
from softassay.config.vessels import Tag, Vessel
from softassay_models.data.conditions import FEED_PREFIX, INITIAL_PREFIX

T = TypeVar("T", bound=Hashable)


def _agreed(settings: Iterable[tuple[str, T]]) -> dict[str, T]:
    """The setting of each name that has only one."""
    distinct = dict.fromkeys(settings)
    counts = Counter(name for name, _ in distinct)
    return {name: setting for name, setting in distinct if counts[name] == 1}


class Alarms(Section):
    """How long a condition must last before it raises an alarm."""

    source_delay: Duration = 5 * SECOND
    quality_delay: Duration = MINUTE
    """On the vessel's clock."""


class Storage(Section):
    """How many frames are buffered, and for how long they are kept."""

    buffer: Annotated[int, Field(ge=1)] = 100_000
    """The frames that may wait in memory during a database outage."""
    keep: Annotated[Duration, Field(ge=24 * HOUR)] | None = None


class Recipe(Section):
    """What holds for every batch of one recipe."""

    conditions: Annotated[dict[str, StrictFloat | StrictStr], Field(max_length=100)] = Field(default_factory=dict)
    """Defaults, each a number, a number with its unit such as "500 g/L", or a word."""


class Plant(Section):
    """The whole of plant.toml, with its templates written out."""

    timezone: ZoneInfo = ZoneInfo("UTC")
    step: Annotated[Duration, Field(ge=100, le=24 * HOUR)] = 10 * SECOND
    analytes: dict[Column, Analyte] = Field(default_factory=dict)
    formulas: Formulas = Field(default_factory=dict)
    rates: Rates = Field(default_factory=dict)
    sources: dict[Name, Annotated[OpcUaSource | PushSource, Field(discriminator="kind")]] = Field(default_factory=dict)
    vessels: dict[Name, Vessel] = Field(default_factory=dict)
    recipes: dict[str, Recipe] = Field(default_factory=dict)
    files: Mapping = Mapping()
    alarms: Alarms = Alarms()
    storage: Storage = Storage()

    @model_validator(mode="before")
    @classmethod
    def _expand_templates(cls, given: Any) -> Any:
        return expand_templates(given) if isinstance(given, dict) else given

    def mapping(self, given: Mapping | None = None) -> Mapping:
        """Say how to read files: by `given`, then by [files], then by the plant's zone, tags and analytes."""
        tags = [tag for vessel in self.vessels.values() for tag in vessel.scalar_tags.items()]
        named: list[tuple[str, Analyte | Tag]] = [*tags, *self.analytes.items()]
        # A file need not say which vessel it is from, so a setting is passed on only if all vessels agree on it.
        ranges = _agreed((name, (tag.range, tag.unit)) for name, tag in tags)
        own = Mapping(
            timezone=self.timezone,
            columns={alias: name for name, each in named for alias in each.aliases},
            kinds=_agreed((name, tag.kind) for name, tag in tags if tag.kind != "spectrum"),
            word_conditions=[
                name for each in self.vessels.values() for name, tag in each.conditions.items() if tag.kind == "word"
            ],
            roles=_agreed((name, tag.role) for name, tag in tags if tag.role),
            rollovers=_agreed((name, (tag.rollover, tag.unit)) for name, tag in tags if tag.rollover),
            ranges={name: (limits, unit) for name, (limits, unit) in ranges.items() if limits},
            molar_masses={name: each.molar_mass for name, each in self.analytes.items() if each.molar_mass},
            formulas=self.formulas,
            assumed_units=self._assumed_units() if self.formulas else {},
            rates=self.rates,
        )
        return (given or Mapping()).over(self.files.over(own))

    def _assumed_units(self) -> dict[str, str]:
        """Return all tags and conditions, each with its unit, or with "" unless the vessels agree on one."""
        units = [(name, "") for recipe in self.recipes.values() for name in recipe.conditions]
        stated = [(name, tag.unit or "") for each in self.vessels.values() for name, tag in each.scalar_tags.items()]
        stated += [(name, tag.unit or "") for each in self.vessels.values() for name, tag in each.conditions.items()]
        for name, analyte in self.analytes.items():
            stated += [(prefix + name, analyte.unit or "") for prefix in (INITIAL_PREFIX, FEED_PREFIX)]
        return dict.fromkeys(dict(units + stated), "") | _agreed(each for each in stated if each[1])

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        for name, vessel in self.vessels.items():
            source = self.sources.get(vessel.source)
            if source is None:
                known = ", ".join(self.sources) or "none"
                raise ValueError(f"vessels.{name}.source: there is no source {vessel.source!r} (sources: {known})")
            source.check_vessel(name, vessel)
        return self

    @model_validator(mode="after")
    def _check_rates(self) -> Self:
        names = Counter(map(key_of, [*self.analytes, *self.rates]))
        tags = {tag for vessel in self.vessels.values() for tag in vessel.scalar_tags}
        for name, rate in self.rates.items():
            if names[key_of(name)] > 1:
                raise ValueError(f"rates.{name}: an analyte or another rate has this name; choose another")
            if unknown := [each for each in rate.analytes if each not in self.analytes]:
                known = ", ".join(self.analytes) or "none"
                raise ValueError(f"rates.{name}: there is no analyte {unknown[0]!r} (analytes: {known})")
            if rate.feed and rate.feed not in tags:
                raise ValueError(f"rates.{name}.feed: no vessel has the tag {rate.feed!r}")
            analytes = self.analytes[rate.of], self.analytes[rate.per or rate.of]
            try:
                rate.scale(*(Measure(each.unit, each.molar_mass) for each in analytes))
            except UserError as error:
                raise ValueError(f"rates.{name}.unit: {error}") from None
        return self

    @model_validator(mode="after")
    def _check_write_targets(self) -> Self:
        used = {
            (vessel.source, node): f"read for {name}"
            for name, vessel in self.vessels.items()
            for node in vessel.read_nodes
        }
        for name, vessel in self.vessels.items():
            if bool(vessel.write) != bool(vessel.heartbeat):
                raise ValueError(f"vessels.{name}: write and heartbeat go together, or a dead estimate would look live")
            if unknown := vessel.write.keys() - self.estimated.keys():
                raise ValueError(f"vessels.{name}.write: there is no analyte {min(unknown)!r}")
            for node in vessel.written_nodes:
                if use := used.get((vessel.source, node)):
                    raise ValueError(f"vessels.{name}.write: {node} is also {use}; each target needs a node of its own")
                used[vessel.source, node] = f"written for {name}"
        return self

    @cached_property
    def unapplied(self) -> "Unapplied[Plant]":
        """How the file differs by now. A running service keeps this up to date."""
        return Unapplied()

    @cached_property
    def estimated(self) -> dict[str, Analyte]:
        """All that has estimates, with its unit: the analytes, and then the rates, which no lab measures."""
        return self.analytes | {name: Analyte(unit=rate.unit) for name, rate in self.rates.items()}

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
            missing = f"the plant has no vessel {name!r} (vessels: {', '.join(self.vessels) or 'none'})"
            raise NotFound(self.unapplied.explain(f"the vessel {name!r}", lambda file: name in file.vessels, missing))
        return self.vessels[name]

    def vessels_of(self, source: str) -> list[str]:
        return [name for name, vessel in self.vessels.items() if vessel.source == source]

    def source_of(self, vessel: str) -> OpcUaSource | PushSource:
        return self.sources[self.vessel(vessel).source]

    def for_display(self, analyte: str, unit: str | None) -> Conversion:
        """Return the conversion of a live estimate to its analyte's unit. Where there is none, it keeps its own."""
        config = self.estimated.get(analyte)
        return (config.conversion_from(unit) if config else None) or Conversion(unit)

    def analyte_or_rate(self, name: str) -> str:
        """Return the plant's spelling of an analyte or a rate."""
        return next((known for known in self.rates if key_of(known) == key_of(name)), None) or self.analyte(name)

    def analyte(self, name: str) -> str:
        """Return the plant's spelling of an analyte."""
        if key_of(name) in map(key_of, self.rates):
            raise UserError(f"{name} is a rate, which is calculated from estimates; this takes an analyte")
        for known in self.analytes:
            if key_of(known) == key_of(name):
                if known == self.unapplied.renamed_analyte:
                    raise Unavailable(f"the analyte {known!r} is being renamed; nothing was stored, so try again")
                return known
        missing = f"the plant has no analyte {name!r} (analytes: {', '.join(self.analytes) or 'none'})"
        raise UserError(
            self.unapplied.explain(
                f"the analyte {name!r}", lambda file: key_of(name) in map(key_of, file.analytes), missing
            )
        )
