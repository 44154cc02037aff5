"""The answers that hold for every file of one kind."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_serializer

from softassay.api.fields import Body, Label
from softassay.config.mapping import Mapping, Positive

# The other keys of a mapping, such as a skipped row or the file's batch, are about one file.
LASTING_KEYS = {"columns", "units", "timezone", "dates", "decimal", "sample_pattern", "trust_analyser"}
NO_UNIT = ""


class ColumnAnswer(Body):
    """What one column of values is."""

    analyte: Label | None = Field(description="Null leaves the column out.")
    units: dict[Annotated[str, Field(max_length=200)], Label] = Field(
        default={}, description='The true unit for each unit that the file writes; "" stands for none.'
    )
    molar_mass: Positive | None = Field(default=None, description="In g/mol, where the analyte has none.")


class Usual(Body):
    """Answers that count only where a file leaves the question open. What a file shows by itself outranks them."""

    encoding: Label | None = None
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal[".", ",", "both"] | None = None

    @property
    def given(self) -> dict[str, str]:
        """The answers by kind of question. Each kind is also the key of a mapping."""
        return self.model_dump(exclude_none=True)


class Settings(Body):
    """How to read one kind of lab file."""

    columns: dict[Label, ColumnAnswer] = Field(default={}, description="By the file's heading.")
    mapping: Mapping = Mapping()
    usual: Usual = Usual()
    skip_unlogged: bool = Field(default=False, description="Leave out samples that are not logged and have no place.")
    batch_by_time: bool = Field(default=False, description="A row without a batch belongs to the only one running.")

    @field_serializer("mapping")
    def _only_given_keys(self, mapping: Mapping) -> dict[str, Any]:
        given = mapping.model_dump(mode="json", exclude_unset=True)
        return {key: value for key, value in given.items() if value not in ({}, [], None)}

    def over(self, other: "Settings") -> "Settings":
        """These settings, with those of `other` wherever these say nothing."""
        given = {key: getattr(self, key) for key in self.model_fields_set & Settings.model_fields.keys()}
        given |= {
            "columns": other.columns | self.columns,
            "mapping": self.mapping.over(other.mapping),
            "usual": other.usual.model_copy(update=self.usual.given),
        }
        return other.model_copy(update=given)

    def lasting(self) -> "Settings":
        """The settings without what concerns only one file."""
        kept = {key: getattr(self.mapping, key) for key in self.mapping.model_fields_set & LASTING_KEYS}
        return self.model_copy(update={"mapping": Mapping.model_construct(**kept)})

    def as_json(self) -> dict[str, Any]:
        """The settings that say something."""
        dumped = self.model_dump(mode="json") | {"usual": self.usual.given}
        return {key: value for key, value in dumped.items() if value}
