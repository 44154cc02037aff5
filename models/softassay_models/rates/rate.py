"""What a rate is, in the terms of one model."""

from dataclasses import dataclass, field
from typing import Literal

from softassay_models.rates.broth import Broth


@dataclass(frozen=True)
class Rate:
    """The amount of an analyte that is formed or consumed, divided by a base that grows over the same time.

    | base      | It is                             | The rate is                                    |
    |-----------|-----------------------------------|------------------------------------------------|
    | time      | hours                             | volumetric                                     |
    | presence  | the integral of `per` over time   | specific; a growth rate if `per` is `analyte`  |
    | uptake    | the amount of `per` consumed      | a yield                                        |
    """

    analyte: int
    base: Literal["time", "presence", "uptake"] = "time"
    per: int | None = None
    is_uptake: bool = False
    """Whether consumption counts as positive."""
    window_h: float | None = None
    """None leaves it to the model."""
    scale: float = 1.0
    """It converts from the model's units and hours."""
    broth: Broth = field(default_factory=Broth)
    names: tuple[str, str] = ("the analyte", "the other analyte")
    """What reasons call `analyte` and `per`."""

    @property
    def analytes(self) -> list[int]:
        """The analytes that it is made from: its own, and any other one."""
        return [self.analyte] if self.per in (None, self.analyte) else [self.analyte, self.per or 0]
