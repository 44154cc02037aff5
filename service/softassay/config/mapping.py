"""A mapping: the settings that say what a file cannot tell about itself."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from softassay.config.exclusions import MAX_EXCLUSIONS, StatedExclusion
from softassay.config.formulas import Formulas
from softassay.config.rates import Rates

SAMPLE_GROUPS = {"batch", "vessel", "time_h", "day"}

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
TagKind = Literal["level", "rate", "total"]
TagRole = Literal["feed", "volume", "off_gas"]


def _in_order(limits: tuple[float, float]) -> tuple[float, float]:
    if not limits[0] < limits[1]:
        raise ValueError("expected the lowest and then the highest possible reading, as in [0, 14]")
    return limits


Limit = Annotated[float, Field(allow_inf_nan=True)]
Limits = Annotated[tuple[Limit, Limit], AfterValidator(_in_order)]
"""The lowest and the highest possible reading of a tag. Either may be infinite."""


class Skip(BaseModel):
    """A row or, with a column, a cell that is left out. Without a file or sheet, it is left out of each."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    line: int
    column: str | None = None
    sheet: str | None = None
    file: str | None = None


class Mapping(BaseModel):
    """The settings for reading files. docs/importing.md describes each key."""

    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="strings")

    columns: dict[str, str] = {}
    """Our name for each of the file's; "" leaves a column out. A unit in square brackets replaces the file's."""
    units: dict[str, str] = {}
    skip: list[Skip] = []
    exclude: Annotated[list[StatedExclusion], Field(max_length=MAX_EXCLUSIONS)] = []
    """What is read, but not trained on."""
    kinds: dict[str, TagKind] = {}
    """As in plant.toml. A tag that is not listed is judged by its behaviour."""
    rollovers: dict[str, Positive | tuple[Positive, str | None]] = {}
    """The count at which a totaliser starts again from zero: in the file's unit, or as a number and its unit."""
    ranges: dict[str, Limits | tuple[Limits, str | None]] = {}
    """A reading outside its tag's range is missing. A range is in the file's unit, or is followed by its own."""
    molar_masses: dict[str, Positive] = {}
    """In g/mol, by analyte."""
    conditions: dict[str, str] = {}
    """The columns of a metadata table that are conditions, each with our name for it."""
    word_conditions: list[str] = []
    """The conditions whose values are words even where they look like numbers."""
    roles: dict[str, TagRole] = {}
    """What a tag is, for the mass balance."""
    formulas: Formulas = Field(default_factory=dict)
    """Calculated tags, by name."""
    assumed_units: dict[str, str] = {}
    """The unit that formulas take for a tag or condition whose file gives none. plant.toml gives its own."""
    rates: Rates = Field(default_factory=dict)
    """The rates that `predict` gives beside its estimates, by name."""
    batch: str | None = None
    vessel: str | None = None
    starts: dict[str, datetime] = {}
    timezone: ZoneInfo = ZoneInfo("UTC")
    dates: Literal["day-first", "month-first"] | None = None
    clock_change: Literal["earliest", "latest"] | None = None
    decimal: Literal[".", ",", "both"] | None = None
    encoding: str | None = None
    sample_pattern: str | None = None
    trust_analyser: bool = False
    """Whether to take an analyser's own times and batches for those of the samples."""

    @field_validator("sample_pattern")
    @classmethod
    def _names_groups(cls, pattern: str) -> str:
        import polars as pl

        try:
            groups = set(pl.Series([""]).str.extract_groups(pattern).struct.fields)
        except pl.exceptions.PolarsError:
            raise ValueError("this is not a regular expression") from None
        if not groups or not groups <= SAMPLE_GROUPS:
            raise ValueError("expected named groups such as (?P<batch>...), from: batch, vessel, time_h, day")
        return pattern

    def with_answer(self, answer: dict[str, Any]) -> "Mapping":
        """These settings, with the keys of an answer to one of the importer's questions added."""
        return Mapping.model_validate(answer).over(self)

    def over(self, other: "Mapping") -> "Mapping":
        """These settings, with those of `other` wherever these say nothing."""
        given = {key: getattr(self, key) for key in self.model_fields_set}
        for key in ("columns", "units", "assumed_units", "starts", "conditions"):
            given[key] = getattr(other, key) | getattr(self, key)
        given["skip"] = [*other.skip, *self.skip]
        given["exclude"] = [*other.exclude, *self.exclude]
        for key in ("kinds", "rollovers", "ranges", "molar_masses", "roles", "formulas", "rates"):
            own = getattr(self, key)
            replaced = set(map(key_of, own))
            given[key] = own | {
                name: each for name, each in getattr(other, key).items() if key_of(name) not in replaced
            }
        return other.model_copy(update=given)


def key_of(name: str) -> str:
    """A name without its letter case and punctuation. Two names with the same key mean the same thing."""
    return re.sub(r"[\s_.\-/&:]+", "", name).casefold()
