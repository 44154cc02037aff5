"""Pages of rows as one CSV file or workbook."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from sqlalchemy import Connection

from softassay.api.context import Context
from softassay.api.fields import Page
from softassay.common.exports import csv_lines, workbook

M = TypeVar("M", bound=BaseModel)
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}, XLSX: {}}}}
Format = Annotated[
    Literal["json", "csv", "xlsx"], Query(description="A file holds all that follows the cursor, not one page.")
]
Rows = Iterable[Sequence[object]]


async def download(pages: Iterable[Rows], format: str) -> Response:
    if format == "csv":
        return StreamingResponse(map(csv_lines, pages), media_type="text/csv")
    return Response(await asyncio.to_thread(workbook, chain.from_iterable(pages)), media_type=XLSX)


def cells(item: BaseModel) -> list[object]:
    return list(vars(item).values())


def follow(context: Context, page: Page[M], read: Callable[[Connection, int | None], Page[M]]) -> Iterator[list[M]]:
    """`page` and all after it, each read in a short transaction of its own."""
    yield page.items
    while page.next is not None:
        with context.database.reading() as db:
            page = read(db, page.next)
        yield page.items
