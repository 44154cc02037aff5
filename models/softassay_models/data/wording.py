"""How a reason names tags, values and moments, so that its reader knows them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class ShownTag(NamedTuple):
    """A model's input as its reader knows it. A value is shown as the model's value * scale + offset."""

    name: str
    unit: str | None
    scale: float = 1.0
    offset: float = 0.0
    calculated: bool = False

    def amount(self, value: float) -> str:
        """Return a value with its unit, as in "12.5 mL"."""
        return self._with_unit(_number(float(f"{value * self.scale + self.offset:.4g}")))

    def beside_range(self, value: float, low: float, high: float) -> tuple[str, str]:
        """Return a value and a range that it is outside of, as in "12 mL" and "4 to 8".

        They are rounded to between a tenth and a hundredth of the range, so that noise seldom changes the text. The
        range is rounded inwards and the value outwards, so that the value is still seen to be outside.
        """
        value, low, high = (each * self.scale + self.offset for each in (value, low, high))
        if low == high:
            return self._with_unit(_number(value)), _number(low)
        step = 10.0 ** math.floor(math.log10((high - low) / 10))
        outwards = math.ceil if value > high else math.floor
        # The small term keeps an end that is a whole number of steps from being moved by a rounding error.
        ends = math.ceil(low / step - 1e-6) * step, math.floor(high / step + 1e-6) * step
        return self._with_unit(_number(outwards(value / step) * step)), " to ".join(map(_number, ends))

    def _with_unit(self, number: str) -> str:
        return number if self.unit in (None, "", "1") else f"{number} {self.unit}"


def _number(value: float) -> str:
    return f"{value:.7g}"


def as_age(then_h: float, now_h: float) -> str:
    """Name a moment by the batch's age."""
    return f"{then_h:.1f} h"


@dataclass(frozen=True)
class Wording:
    """The terms in which the reasons of one batch are written."""

    tags: Sequence[ShownTag]
    moment: Callable[[float, float], str] = as_age
    """Names the moment at one age, in a reason that is given at a later age. A live plant passes its clock."""
