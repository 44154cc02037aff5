"""The [formulas] section of plant.toml or of a mapping: calculated tags."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from softassay.config.fields import Column, Section

MAX_FORMULAS = 100
Unit = Annotated[str, Field(max_length=80)]


class CalculatedTag(Section):
    """A formula over tags, conditions and other calculated tags. It may be given as its text alone."""

    formula: str
    unit: Unit | None = None
    """Without one, it is derived from the formula."""
    role: Literal["feed", "volume", "off_gas"] | None = None
    conditions: Annotated[dict[str, Unit], Field(max_length=100)] = Field(default_factory=dict)
    """The unit of each condition in the formula that is declared nowhere else, or "" for a plain number."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"formula": given} if isinstance(given, str) else given


Formulas = Annotated[dict[Column, CalculatedTag], Field(max_length=MAX_FORMULAS)]
