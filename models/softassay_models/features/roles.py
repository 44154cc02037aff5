"""Recognises what a tag measures by its name, as an engineer would on first seeing an export.

A role only suggests signals to the mass balance, which keeps those that predict left-out batches. So a tag that is
recognised wrongly, or not at all, costs accuracy but cannot force a wrong balance.
"""

import re
from collections.abc import Sequence
from enum import StrEnum

from softassay_models.data.card import Variable


class Role(StrEnum):
    """What a tag measures. A user can state the first three."""

    FEED = "feed"
    VOLUME = "volume"
    OFF_GAS = "off_gas"
    BASE = "base"
    DISSOLVED_OXYGEN = "dissolved_oxygen"
    STIRRER_SPEED = "stirrer_speed"
    STIRRER_POWER = "stirrer_power"
    AIR = "air"
    JACKET_TEMPERATURE = "jacket_temperature"
    TEMPERATURE = "temperature"


_TEMPERATURE = r"temp\w*|t"
# The first pattern that matches whole words of a name gives its role. None stands for tags that have no role.
_PATTERNS: list[tuple[Role | None, str]] = [
    (None, r"sp|setpoint|set point|pressure|antifoam|foam|acid|harvest|bleed|sample"),
    (Role.JACKET_TEMPERATURE, rf"jacket ({_TEMPERATURE})|({_TEMPERATURE}) jacket|jtemp"),
    (None, rf"(feed|air|gas|water) ({_TEMPERATURE})"),
    (Role.TEMPERATURE, _TEMPERATURE),
    (Role.BASE, r"base|baset|alkali|naoh|koh|nh3|nh4oh|ammonia|lauge"),
    (Role.FEED, r"feed\w*|substrate|subst?|sugar|nutrient|glucose|glc|glycerol|methanol|medium"),
    (Role.OFF_GAS, r"cer|cpr|ctr|our|otr|[xy]?co2|[xy]o2|o2 (out|off\w*)|offgas|off gas|exhaust|carbon dioxide"),
    (Role.DISSOLVED_OXYGEN, r"do|do2|dot|po2|dissolved (oxygen|o2)"),
    (Role.STIRRER_POWER, r"power|torque"),
    (Role.STIRRER_SPEED, r"stir\w*|agit\w*|rpm|impeller"),
    (Role.AIR, r"air\w*|aeration|sparge\w*|gas flow|gassing"),
    (Role.VOLUME, r"volume|vol|weight|level"),
]


def _role_by_name(name: str) -> Role | None:
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)).lower()
    # In heat_per_volume, only what comes before "per" says what is measured.
    words = words.partition(" per ")[0]
    return next((role for role, pattern in _PATTERNS if re.search(rf"\b({pattern})\b", words)), None)


def is_per_volume(variable: Variable) -> bool:
    """Return whether an input is calculated per litre of broth."""
    return variable.formula is not None and variable.formula.per_volume


def roles_of(inputs: Sequence[Variable]) -> list[Role | None]:
    """Return each input's role. Where the user has given a role to some tag, no other tag gets it by its name."""
    stated = {Role(variable.role) for variable in inputs if variable.role}
    guesses = [_role_by_name(variable.name) for variable in inputs]
    return [
        Role(variable.role) if variable.role else (None if guess in stated else guess)
        for variable, guess in zip(inputs, guesses, strict=True)
    ]
