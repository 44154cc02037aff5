"""The ready-made functions, each written as a formula over its parameters.

The gas balance takes the inert gas, mostly nitrogen, to leave as it came. That gives the off-gas flow from the air flow
and the dry mole fractions: F_out = F_in (1 - O2_in - CO2_in) / (1 - O2_out - CO2_out).
"""

from typing import NamedTuple


class Parameter(NamedTuple):
    name: str
    units: tuple[str, ...] = ()
    """It must convert to one of these. With none, any unit will do."""
    default: str | None = None


class ReadyMade(NamedTuple):
    parameters: tuple[Parameter, ...]
    formula: str


_GAS = (
    Parameter("air", ("L/min",)),
    Parameter("o2_out", ("%",)),
    Parameter("co2_out", ("%",)),
    Parameter("o2_in", ("%",), "20.95 %"),
    Parameter("co2_in", ("%",), "0.04 %"),
)
# An ideal gas at 0 °C and 1 atm, to which normal litres refer.
_MOLAR_FLOW = "air / 22.414 L/mol"
_OUT_PER_IN = "(1 - o2_in - co2_in) / (1 - o2_out - co2_out)"
_O2_TAKEN, _CO2_GIVEN = f"(o2_in - o2_out * {_OUT_PER_IN})", f"(co2_out * {_OUT_PER_IN} - co2_in)"

READY_MADE = {
    "our": ReadyMade(_GAS, f"{_MOLAR_FLOW} * {_O2_TAKEN}"),
    "cer": ReadyMade(_GAS, f"{_MOLAR_FLOW} * {_CO2_GIVEN}"),
    "rq": ReadyMade(_GAS[1:], f"{_CO2_GIVEN} / {_O2_TAKEN}"),
    "fed_mass": ReadyMade(
        (Parameter("feed", ("L/h", "L", "g/h", "g")), Parameter("concentration", ("g/L", "g/kg"))),
        "total(feed) * concentration",
    ),
}
