"""Types that several routes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import Depends, Path, Query
from pydantic import BaseModel, ConfigDict, Field

T = TypeVar("T")

MAX_ROWS = 200_000
LARGEST_ID = 2**31 - 1

Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e30, le=1e30)]
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Reason = Annotated[str, Field(min_length=1, max_length=2000, pattern=r"^[^\x00]*$")]
Id = Annotated[int, Path(ge=1, le=LARGEST_ID)]
OptionalId = Annotated[int | None, Query(ge=1, le=LARGEST_ID)]
QualityName = Literal["good", "uncertain", "bad"]


def json_body(kind: type[BaseModel]) -> dict[str, Any]:
    """For the OpenAPI schema of a route that reads its own body."""
    schema = kind.model_json_schema()
    known = schema.pop("$defs", {})

    def inlined(part: Any) -> Any:
        if isinstance(part, dict):
            named = known.get(part.get("$ref", "").rpartition("/")[2])
            return {key: inlined(value) for key, value in (named or part).items()}
        return list(map(inlined, part)) if isinstance(part, list) else part

    return {"requestBody": {"required": True, "content": {"application/json": {"schema": inlined(schema)}}}}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: int | None = Field(description="Pass it as `cursor` for the next page; null on the last.")


@dataclass
class _Paging:
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000
    cursor: Annotated[int, Query(ge=0, le=LARGEST_ID)] = 0

    @property
    def window(self) -> dict[str, int]:
        """One row more than the page, which shows whether another follows."""
        return {"limit": self.limit + 1, "offset": self.cursor}

    def page(self, items: Sequence[T]) -> Page[T]:
        return Page(items=list(items[: self.limit]), next=self.cursor + self.limit if len(items) > self.limit else None)


Paging = Annotated[_Paging, Depends()]


class Estimate(BaseModel):
    analyte: str
    time_h: float | None
    value: float | None
    lower: float | None = Field(description="With `upper`, a 90 % interval.")
    upper: float | None
    unit: str | None
    quality: QualityName
    reason: str
