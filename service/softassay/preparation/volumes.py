"""The volumes of additions and of the broth, in litres."""

import math
from collections.abc import Iterable

from softassay.common.errors import UserError
from softassay.common.units import converted
from softassay.preparation.conditions import VOLUME_UNIT, ConditionRecord
from softassay_models.data.conditions import START_VOLUME


def start_volume(conditions: Iterable[ConditionRecord], age_h: float = math.inf) -> float | None:
    """Return the condition start_volume as it was known at an age, or else as it stands."""
    for record in conditions:
        in_force = record.known_h <= age_h and (age_h < record.withdrawn_h or record.withdrawn_h == math.inf)
        if record.name == START_VOLUME and in_force:
            return converted(float(record.value), record.unit, VOLUME_UNIT)
    return None


class Broth:
    """The volume of one batch's broth, followed through its additions in the order of time.

    A stated volume outranks what was derived. The start volume is one that is stated at age zero, so additions before
    the inoculation matter only without it.
    """

    def __init__(self, start_volume: float | None) -> None:
        self._unused_start_volume = start_volume
        self._litres: float | None = None

    def before(self, age_h: float, stated: float | None = None) -> float | None:
        """Return the volume that the next addition would go into, if it is known."""
        if stated is not None:
            return stated
        if age_h >= 0 and self._unused_start_volume is not None:
            return self._unused_start_volume
        return self._litres

    def add(self, age_h: float, volume: float, stated: float | None) -> float | None:
        """Make an addition, and return the volume before it. None: that is not known, or no broth would be left."""
        before = self.before(age_h, stated)
        if age_h >= 0:
            self._unused_start_volume = None
        if before is None or not _leaves_broth(volume, before):
            self._litres = None
            return None
        self._litres = before + volume
        return before


def _leaves_broth(volume: float, broth: float) -> bool:
    return broth > 0 and broth + volume > 0


def checked_broth(volume: float, broth: float | None) -> float:
    """Return the broth's volume before a new addition. Refuse the addition if it does not fit that volume."""
    if broth is None:
        raise UserError(
            "a batch's first addition needs broth_volume, the volume of the broth before it, "
            "unless the batch has the condition start_volume"
        )
    if not _leaves_broth(volume, broth):
        raise UserError(f"{volume:g} L into a broth of {broth:g} L leaves no broth; check both volumes")
    return broth


def share(volume: float, broth: float) -> float:
    """The addition's share of the mixture. A withdrawal changes no concentration."""
    return max(volume, 0) / (broth + volume)
