"""What a person has left out of training, and why. `analysis.excluding` applies it to batches."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

# The command line imports the card for its help, which must not wait for NumPy.
if TYPE_CHECKING:
    from softassay_models.data.arrays import Bools, Floats

Kind = Literal["batch", "time", "tag", "assay"]
"""What an exclusion covers: a whole batch, a stretch of time, a stretch of one tag, or one assay."""

# The store keeps times in whole milliseconds, so an age that was stored may differ from a file's by up to this.
ROUNDING_H = 1e-6
AGE_DECIMALS = 6


@dataclass(frozen=True)
class Exclusion:
    """A part of one batch that training does not use. Ages are in hours, and both ends are included."""

    batch: str
    kind: Kind
    reason: str
    name: str | None = None
    """The tag or the analyte."""
    from_h: float | None = None
    """None means from the batch's start. For an assay, both ends are its age."""
    to_h: float | None = None
    """None means to the batch's end."""

    @property
    def _ends_h(self) -> tuple[float, float]:
        first_h = -math.inf if self.from_h is None else self.from_h
        last_h = math.inf if self.to_h is None else self.to_h
        return first_h - ROUNDING_H, last_h + ROUNDING_H

    def covers(self, ages_h: "Floats") -> "Bools":
        """Return which ages lie between the two ends."""
        first_h, last_h = self._ends_h
        return (ages_h >= first_h) & (ages_h <= last_h)

    def covers_tag(self, tag: str) -> bool:
        return self.name is None or (self.kind, self.name) == ("tag", tag)

    def covers_analyte(self, analyte: str) -> bool:
        return self.name is None or (self.kind, self.name) == ("assay", analyte)

    def drops_assay(self, batch: str, analyte: str, time_h: float) -> bool:
        first_h, last_h = self._ends_h
        return batch == self.batch and self.covers_analyte(analyte) and first_h <= time_h <= last_h

    @property
    def description(self) -> str:
        """What of the batch is left out, as in "DO from 10 to 14 h"."""
        if self.kind == "batch":
            return "the whole batch"
        if self.kind == "assay":
            return f"{self.name} at {self.from_h:.5g} h"
        subject = self.name or "all data"
        if self.from_h is None:
            return f"{subject} throughout" if self.to_h is None else f"{subject} until {self.to_h:.5g} h"
        if self.to_h is None:
            return f"{subject} from {self.from_h:.5g} h on"
        return f"{subject} from {self.from_h:.5g} to {self.to_h:.5g} h"

    def __str__(self) -> str:
        return f"{self.batch}, {self.description}: {self.reason}"
