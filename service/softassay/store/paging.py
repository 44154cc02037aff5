"""Limiting a query to some of its rows."""

from typing import Any, TypeVar

from sqlalchemy import Select

Query = TypeVar("Query", bound="Select[*tuple[Any, ...]]")
ALL_ROWS, FIRST_ROW = slice(None), slice(1)


def sliced(query: Query, rows: slice) -> Query:
    """Apply a slice to a query as OFFSET and LIMIT."""
    return query.slice(rows.start, rows.stop)
