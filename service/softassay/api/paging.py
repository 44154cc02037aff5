"""Lists in pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field

from softassay.api.fields import MAX_ID

T = TypeVar("T")
MAX_PAGE_SIZE = 10_000


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: int | None = Field(description="Pass it as `cursor` for the next page; null on the last.")


@dataclass
class PageRequest:
    """The page that a caller asks for. Its cursor is the number of items before it."""

    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 1000
    cursor: Annotated[int, Query(ge=0, le=MAX_ID)] = 0

    @property
    def rows(self) -> slice:
        """The rows to fetch: one more than the page holds, which shows whether another page follows."""
        return slice(self.cursor, self.cursor + self.limit + 1)

    def page(self, fetched: Sequence[T]) -> Page[T]:
        """Make the page from the items that were fetched for `rows`."""
        has_more = len(fetched) > self.limit
        return Page(items=list(fetched[: self.limit]), next=self.cursor + self.limit if has_more else None)


Paging = Annotated[PageRequest, Depends()]
