"""Which values an analyte can have at all. Whether a possible value is plausible is for a model to judge."""

import math
from functools import cache

from softassay.common.errors import UserError
from softassay.config.analytes import Analyte, Conversion
from softassay_models.features.impossible import HUGE

# Instruments and historians write these in place of a value. The largest float32, 3.4e38, and 1e30 are common too.
MISSING_VALUE_CODES = frozenset({-999, -999.9, -999.99, -9999, -9999.9, -99999, -999999, -32767, -32768})

# The most that a broth can hold, by the kind of unit. A litre of water weighs 1000 g and is 55.5 mol, and the smallest
# bacteria, of 0.1 cubic micrometres, fill a millilitre with 1e13 cells.
MOST_IN_BROTH = {"g/L": 1000.0, "mol/L": 56.0, "cell/mL": 1e13, "pH": 14.0}
# What is added may be a pure liquid that is denser than water. Sulfuric acid has 1830 g/L.
MOST_IN_ADDITION = MOST_IN_BROTH | {"g/L": 2000.0}
# Temperatures, redox potentials and rates can be below zero.
SIGNED_UNITS = ("degC", "mV", "1/h", "g/L/h")

# An analyser reads a little below zero where a sample has none of the analyte. This far below zero is such noise:
# in the analyte's unit, or as a share of its largest result in the same batch or file.
NOISE_FLOOR, NOISE_SHARE = 0.1, 0.02


@cache
def _range_of_unit(unit: str, molar_mass: float | None, added: bool) -> tuple[float, float]:
    if any(Conversion.between(unit, signed) for signed in SIGNED_UNITS):
        return -math.inf, math.inf
    # Other ratios, such as a yield in g/g, can be converted to a percentage too, but can be above 1.
    if (percent := Conversion.between(unit, "percent")) and percent.scale == 1:
        return 0.0, 100.0
    most = MOST_IN_ADDITION if added else MOST_IN_BROTH
    limits = [convert(limit) for kind, limit in most.items() if (convert := Conversion.between(kind, unit, molar_mass))]
    return 0.0, min(limits, default=math.inf)


def result_range(analyte: Analyte) -> tuple[float, float]:
    """Return the lowest and the highest result that is possible, in the analyte's unit."""
    return analyte.range or _range_of_unit(analyte.unit, analyte.molar_mass, added=False)


def refuse_missing_value_code(name: str, value: float) -> None:
    """Refuse a number that stands for "no value". It must be checked as it was reported, before any conversion."""
    if not math.isfinite(value):
        raise UserError(f"{value} is not a number that {name} can have")
    if value in MISSING_VALUE_CODES or abs(value) >= HUGE:
        raise UserError(f"{name} is given as {value:g}, which is an instrument's code for no value; leave it out")


def possible_result(name: str, analyte: Analyte, value: float, largest: float) -> float:
    """Return the value to store for a result in the analyte's unit, which is 0 for noise just below zero.

    `largest` is the largest possible result of the analyte that is known beside it. An impossible value is refused.
    """
    low, high = result_range(analyte)
    if low <= value <= high:
        return value
    if low == 0 and -max(NOISE_FLOOR, NOISE_SHARE * largest) <= value < 0:
        return 0.0
    if analyte.range:
        cause = f"the range that is set for it is {low:g} to {high:g} {analyte.unit}. Check the value and its unit"
    elif value < 0:
        cause = "it cannot be negative. Check the value, or ask an administrator to give the analyte a range"
    else:
        cause = f"no sample can have more than {high:g} {analyte.unit}. Check the value and its unit"
    raise UserError(f"{name} of {value:g} {analyte.unit} is impossible: {cause}")


def check_added_concentration(name: str, analyte: Analyte, value: float) -> None:
    """Refuse more of an analyte than any added liquid can hold. A feed may hold far more than the analyte's `range`."""
    high = max(_range_of_unit(analyte.unit, analyte.molar_mass, added=True)[1], result_range(analyte)[1])
    if value > high:
        raise UserError(
            f"{name} of {value:g} {analyte.unit} is impossible: no liquid can hold more than {high:g} {analyte.unit}. "
            "Check the value and its unit"
        )
