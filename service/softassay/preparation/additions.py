"""What an addition does to the broth, and the order of an addition and a sample at the same time."""

from collections.abc import Mapping
from typing import Any

from softassay.common.errors import UserError
from softassay.common.times import HOUR, SECOND
from softassay.common.units import converted

# A sample at the time of a feed is from before it. One marked as after the feed is placed this much later.
AFTER_FEED = 5 * SECOND

Concentrations = Mapping[str, tuple[float, str | None]]
"""The concentration of each analyte in what was added, with its unit."""


def after_feed(time: Any, time_h: Any, marked: Any = 1) -> tuple[Any, Any]:
    """The timestamp and the age of a sample that was drawn just after a feed. Either may be None.

    It takes numbers or whole columns; `marked` is then 1 in the rows to move and 0 in the others.
    """
    return (
        None if time is None else time + marked * AFTER_FEED,
        None if time_h is None else time_h + marked * (AFTER_FEED / HOUR),
    )


def added_concentration(
    name: str, given: tuple[float, str | None], unit: str | None, molar_mass: float | None
) -> float:
    """The concentration of the analyte `name` in what was added, in `unit`."""
    value, given_unit = given
    if value < 0:
        raise UserError(f"the concentration of {name} cannot be negative")
    return converted(value, given_unit, unit, molar_mass)
