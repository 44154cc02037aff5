"""Things that go wrong in a simulated batch."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softassay.common.errors import UserError
from softassay.simulator.equations import Array

PROBE = "raman"
KINDS = {
    "aeration": ("step", "ramp"),
    "power": ("step", "ramp"),
    "feed": ("step", "ramp"),
    "ph": ("off",),
    "temp": ("off",),
    PROBE: ("spike", "saturated", "fouled", "dark", "silent"),
}
# Beyond this the vessel would overflow, which the equations do not model.
MAX_PERCENT = 500

_HOURS = r"\d+(?:\.\d+)?"
_SPEC = re.compile(
    rf"(?P<target>\w+):(?P<kind>\w+)(?::(?P<percent>[-+]?{_HOURS})%?)?@(?P<start>{_HOURS})h?(?:-(?P<end>{_HOURS})h?)?"
)
_EXAMPLES = "feed:step:-20@100-150, aeration:ramp:-50@200-300 or ph:off@80"


@dataclass(frozen=True)
class Fault:
    """Between `start_h` and `end_h`, an input deviates by `percent`, a controller is off, or the probe fails.

    A step deviates by `percent` throughout. A ramp grows from 0 to `percent`. Both end at `end_h`.
    """

    target: str
    kind: str
    percent: float = 0.0
    start_h: float = 0.0
    end_h: float = math.inf

    def __post_init__(self) -> None:
        if self.target not in KINDS:
            raise UserError(f"A fault cannot act on {self.target!r}. Choose from {', '.join(KINDS)}.")
        if self.kind not in KINDS[self.target]:
            raise UserError(f"{self.target} has no fault {self.kind!r}. Use {' or '.join(KINDS[self.target])}.")
        if self.kind == "off" and self.percent:
            raise UserError(f"A controller that is off takes no percentage. Write {self.target}:off@START-END.")
        if self.target == PROBE and self.percent:
            raise UserError(f"A fault of the probe takes no percentage. Write {PROBE}:{self.kind}@START-END.")
        if self.scales_input and not (self.percent and -100 <= self.percent <= MAX_PERCENT):
            raise UserError(
                f"A {self.kind} needs a percentage from -100 to {MAX_PERCENT}, other than 0,"
                f" as in {self.target}:{self.kind}:-20@100-150."
            )
        if not 0 <= self.start_h < self.end_h:
            raise UserError(
                f"A fault cannot run from {self.start_h:g} h to {self.end_h:g} h."
                " Start it at 0 h or later, and end it after its start."
            )
        if self.kind == "ramp" and math.isinf(self.end_h):
            raise UserError(f"A ramp needs an end, as in {self.target}:ramp:-20@100-150.")

    @classmethod
    def parse(cls, text: str) -> "Fault":
        """Read `TARGET:KIND[:PERCENT]@START[-END]`, with times in hours of batch age."""
        match = _SPEC.fullmatch(text.strip().lower())
        if match is None:
            raise UserError(f"Cannot read the fault {text!r}. Write TARGET:KIND[:PERCENT]@START[-END]: {_EXAMPLES}.")
        percent, end_h = float(match["percent"] or 0), float(match["end"] or math.inf)
        return cls(match["target"], match["kind"], percent, float(match["start"]), end_h)

    @property
    def scales_input(self) -> bool:
        return self.kind in ("step", "ramp")

    def active(self, time_h: Array) -> NDArray[np.bool_]:
        return (time_h >= self.start_h) & (time_h < self.end_h)

    def factor(self, time_h: Array) -> Array:
        """Return the factor by which a step or ramp multiplies its input at each time."""
        share = (time_h - self.start_h) / (self.end_h - self.start_h) if self.kind == "ramp" else 1.0
        return np.where(self.active(time_h), 1.0 + share * self.percent / 100, 1.0)


def any_active(faults: Sequence[Fault], target: str, kind: str, time_h: Array) -> NDArray[np.bool_]:
    """Say for each time whether the target has a fault of this kind."""
    active = np.zeros(len(time_h), dtype=bool)
    for fault in faults:
        if (fault.target, fault.kind) == (target, kind):
            active |= fault.active(time_h)
    return active
