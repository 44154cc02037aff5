"""Times. Inside the service a time is whole milliseconds since 1970 UTC, so frame arithmetic is exact."""

import re
import time
from datetime import UTC, datetime, timedelta, tzinfo

from softassay.common.errors import UserError

SECOND, MINUTE, HOUR = 1000, 60_000, 3_600_000
# Stands for the end of something that has not ended.
FOREVER = 2**62
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_UNITS = {"ms": 1, "s": SECOND, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": 24 * HOUR}


def now() -> int:
    return time.time_ns() // 1_000_000


def from_aware(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def from_typed(moment: datetime, zone: tzinfo) -> int:
    """Convert a time that a person or a file gave. Without an offset, it is in `zone`."""
    if not 1970 < moment.year < 2200:
        raise UserError(f"{moment.isoformat()} is not a plausible time; check the year")
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise UserError(
                f"{moment:%Y-%m-%d %H:%M} is skipped or repeated by a clock change in {zone}; "
                f"add its UTC offset, as in {moment.isoformat()}"
            )
    return from_aware(moment)


def to_datetime(ms: int, zone: tzinfo = UTC) -> datetime:
    return (_EPOCH + ms * _MILLISECOND).astimezone(zone)


def show(ms: int, zone: tzinfo = UTC) -> str:
    return f"{to_datetime(ms, zone):%Y-%m-%d %H:%M:%S %Z}"


def show_duration(ms: int) -> str:
    """Write a span of time in a unit that suits it, such as "2.5 s", "15 s", "60 min" or "3.2 h"."""
    if ms < 10 * SECOND:
        return f"{round(ms / SECOND, 1):g} s"
    if ms < 2 * MINUTE:
        return f"{ms / SECOND:.0f} s"
    return f"{ms / MINUTE:.0f} min" if ms < 2 * HOUR else f"{ms / HOUR:.1f} h"


def parse_duration(text: object) -> int:
    match = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*", str(text).lower())
    if match is None or match[2] not in _UNITS:
        raise UserError(f'{text!r} is not a duration; write a number and ms, s, min, h or d, as in "10s" or "4h"')
    return round(float(match[1]) * _UNITS[match[2]])
