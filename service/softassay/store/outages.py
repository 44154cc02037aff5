"""Outages that were long enough to hide the end of one batch and the inoculation of the next."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import JSON, Dialect, TypeDecorator

from softassay.common import times


class Outage(NamedTuple):
    after: int
    """The last frame before it."""
    until: int
    """The first frame after it."""

    @property
    def hours(self) -> float:
        return (self.until - self.after) / times.HOUR


def inside(outages: Sequence[Outage], started_at: int | None, ended_at: int | None) -> list[Outage]:
    """Return the outages that have frames of the batch on both sides. Only those can hide a second batch in it."""
    if started_at is None:
        return []
    last = times.FOREVER if ended_at is None else ended_at
    return [outage for outage in outages if started_at <= outage.after and outage.until <= last]


class OutageList(TypeDecorator[tuple[Outage, ...]]):
    """A column of outages. They are stored as JSON pairs, and as NULL if there are none."""

    impl = JSON(none_as_null=True)
    cache_ok = True

    def process_bind_param(self, value: tuple[Outage, ...] | None, dialect: Dialect) -> Any:
        return value or None

    def process_result_value(self, value: Any, dialect: Dialect) -> tuple[Outage, ...]:
        return tuple(Outage(*pair) for pair in value or ())
