"""All pages of a list as one CSV file or workbook."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from sqlalchemy import Connection

from softassay.api.paging import Page
from softassay.api.transactions import Transactions
from softassay.common.exports import csv_lines, workbook

M = TypeVar("M", bound=BaseModel)
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
FILE_RESPONSES: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}, XLSX: {}}}}
Format = Annotated[
    Literal["json", "csv", "xlsx"], Query(description="A file holds all that follows the cursor, not one page.")
]
Rows = Iterable[Sequence[object]]


async def download(header: Sequence[str], pages: Iterable[Rows], format: str) -> Response:
    """Answer with a table as a file. CSV is streamed page by page."""
    with_header = chain([[header]], pages)
    if format == "csv":
        return StreamingResponse(map(csv_lines, with_header), media_type="text/csv")
    return Response(await asyncio.to_thread(workbook, chain.from_iterable(with_header)), media_type=XLSX)


def cells(item: BaseModel) -> list[object]:
    return list(vars(item).values())


def rows_of_all_pages(
    store: Transactions,
    page: Page[M],
    read: Callable[[Connection, int | None], Page[M]],
    row_of: Callable[[M], Sequence[object]],
) -> Iterator[Rows]:
    """Yield the rows of `page` and of each page after it. Each is read in a short transaction of its own."""
    yield map(row_of, page.items)
    while page.next is not None:
        with store.database.reading() as db:
            page = read(db, page.next)
        yield map(row_of, page.items)
