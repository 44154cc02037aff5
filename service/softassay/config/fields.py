"""The field types that the sections of plant.toml share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from softassay.common.times import parse_duration
from softassay.config.node_ids import NodeAddress

# Columns of the tidy files and of pushed rows, which no tag or analyte can be named after.
LOG_COLUMNS = ("known_h", "withdrawn_h", "accepted_h")
RESERVED = frozenset({"batch", "vessel", "recipe", "time", "time_h", "uncertain", "after_feed", *LOG_COLUMNS})


def _not_reserved(name: str) -> str:
    if name.casefold() in RESERVED:
        raise ValueError(f"{name!r} is the name of a standard column; choose another")
    return name


def _node(text: str) -> str:
    NodeAddress.parse(text)
    return text


Duration = Annotated[int, BeforeValidator(parse_duration)]
Name = Annotated[str, Field(pattern=r"^\w[\w .()+-]*$", max_length=100)]
Column = Annotated[Name, AfterValidator(_not_reserved)]
Node = Annotated[str, AfterValidator(_node)]


class Section(BaseModel):
    """A table of plant.toml. An unknown key is refused, since it is most often a misspelt one."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
