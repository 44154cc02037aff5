"""Field types and base schemas that the routes of several features share."""

from typing import Annotated, Any, Literal

from fastapi import Path, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import PydanticCustomError

MAX_ROWS = 200_000
MAX_ID = 2**31 - 1


def _not_blank(text: str) -> str:
    """Refuse a text in which nothing can be seen. Zero-width characters are not printable."""
    if not any(character.isprintable() and not character.isspace() for character in text):
        raise PydanticCustomError("blank", "it is blank; type some text")
    return text


NOT_BLANK = AfterValidator(_not_blank)

Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e30, le=1e30)]
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Name = Annotated[Label, NOT_BLANK]
"""A name that is being given to something. A `Label` only refers to one, which an earlier release may have stored."""
Reason = Annotated[str, Field(min_length=1, max_length=2000, pattern=r"^[^\x00]*$"), NOT_BLANK]
Id = Annotated[int, Path(ge=1, le=MAX_ID)]
OptionalId = Annotated[int | None, Query(ge=1, le=MAX_ID)]
QualityName = Literal["good", "uncertain", "bad"]


class Body(BaseModel):
    """A request body. An unknown key is refused, since it is most often a misspelt one."""

    model_config = ConfigDict(extra="forbid")


class Why(Body):
    reason: Reason


class Estimate(BaseModel):
    analyte: str
    time_h: float | None
    value: float | None
    lower: float | None = Field(description="With `upper`, a 90 % interval.")
    upper: float | None
    unit: str | None
    quality: QualityName
    reason: str


def json_body(kind: type[BaseModel]) -> dict[str, Any]:
    """Describe a request body in OpenAPI, for a route that parses its body itself."""
    schema = kind.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inlined(part: Any) -> Any:
        if isinstance(part, dict):
            referenced = definitions.get(part.get("$ref", "").rpartition("/")[2])
            return {key: inlined(value) for key, value in (referenced or part).items()}
        return list(map(inlined, part)) if isinstance(part, list) else part

    return {"requestBody": {"required": True, "content": {"application/json": {"schema": inlined(schema)}}}}
