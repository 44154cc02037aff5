"""All pages of a list as one CSV file or workbook."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from itertools import chain
from typing import Annotated, Any, Literal, TypeVar

import polars as pl
from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from sqlalchemy import Connection

from softassay.api.paging import Page
from softassay.api.transactions import Transactions
from softassay.common.exports import csv_lines, table_lines, workbook
from softassay.common.times import to_datetime

T = TypeVar("T")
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


async def download_tables(header: Sequence[str], tables: Iterable[pl.DataFrame], zone: tzinfo, format: str) -> Response:
    """Like `download`, for pages that are tables. Their column `time`, in milliseconds or null, is shown in `zone`."""

    def lines_of(table: pl.DataFrame) -> str:
        distinct = table["time"].drop_nulls().unique()
        shown = pl.Series([to_datetime(time, zone).isoformat() for time in distinct], dtype=pl.String)
        return table_lines(table.with_columns(pl.col("time").replace_strict(distinct, shown, default=None)))

    def rows_of(table: pl.DataFrame) -> Rows:
        columns = table.to_dict(as_series=False)
        shown = {time: to_datetime(time, zone) for time in set(columns["time"]) - {None}}
        columns["time"] = [shown.get(time) for time in columns["time"]]
        return zip(*columns.values(), strict=True)

    filled = (table for table in tables if table.height)
    if format == "csv":
        return StreamingResponse(chain([csv_lines([header])], map(lines_of, filled)), media_type="text/csv")
    return await download(header, map(rows_of, filled), format)


def all_pages(
    store: Transactions, first: tuple[T, int | None], read: Callable[[Connection, int | None], tuple[T, int | None]]
) -> Iterator[T]:
    """Yield the first page and each one after it, which is read in a short transaction of its own.

    `first` and the results of `read` are a page with the cursor of the next.
    """
    page, cursor = first
    yield page
    while cursor is not None:
        with store.database.reading() as db:
            page, cursor = read(db, cursor)
        yield page


def cells(item: BaseModel) -> list[object]:
    return list(vars(item).values())


def rows_of_all_pages(
    store: Transactions,
    page: Page[M],
    read: Callable[[Connection, int | None], Page[M]],
    row_of: Callable[[M], Sequence[object]],
) -> Iterator[Rows]:
    """Yield the rows of `page` and of each page after it."""

    def read_items(db: Connection, cursor: int | None) -> tuple[list[M], int | None]:
        following = read(db, cursor)
        return following.items, following.next

    return (map(row_of, items) for items in all_pages(store, (page.items, page.next), read_items))
