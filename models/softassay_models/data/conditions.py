"""Conditions: what is known of a batch at inoculation that no tag shows.

Some names have a meaning. `initial_<analyte>` is that analyte at inoculation, and `feed_<analyte>` its concentration in
the feed, both in the analyte's unit. `start_volume` is the broth's volume in litres. Batches of one `group` share a day
or an inoculum, so they are left out together; the group is never an input.
"""

from collections.abc import Mapping
from dataclasses import dataclass

ConditionValue = float | str
"""A number or a word."""
Conditions = Mapping[str, ConditionValue]
"""A batch's conditions by name. A condition that is not known has no entry."""

GROUP, START_VOLUME = "group", "start_volume"
INITIAL_PREFIX, FEED_PREFIX = "initial_", "feed_"


@dataclass(frozen=True)
class Condition:
    """A condition that a model was trained with, and the values that its training batches had."""

    name: str
    unit: str | None = None
    words: tuple[str, ...] = ()
    """The words that were seen. Empty for a number."""
    low: float | None = None
    high: float | None = None
    """The lowest and the highest number that was seen. None for a word."""
