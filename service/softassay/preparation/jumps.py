"""Judging a totaliser's jumps, frame by frame. Only later frames show whether a jump is a large dose or a spike."""

import math
from dataclasses import dataclass
from typing import ClassVar

from softassay.preparation.unwrapping import BRIEF_FRAMES

# A step is a jump if it is this many times as large as the recent steps.
JUMP_FACTOR = 20
# The share of the recent steps' size that is remembered after each step.
STEP_MEMORY = 0.9
# The size of its steps is known once a totaliser has made this many.
STEPS_TO_SHOW_SIZE = 3


@dataclass(slots=True)
class JumpScreen:
    """Leaves out the first frame of a jump, and doubts the next ones until the total moves on or comes back.

    What it leaves out depends only on differences of the totals, and a jump after a missing frame is not left out. So
    totals that have been screened and zeroed, as exported frames have, pass through again unchanged.
    """

    AMOUNTS: ClassVar = ("last_total", "step_size", "jumped_to", "pace")
    """The fields that are in the tag's unit."""

    last_total: float = math.nan
    """The last total that was no jump."""
    step_size: float = 0.0
    steps_seen: float = 0
    jumped_to: float = math.nan
    """The total after a jump, for as long as it stands there."""
    frames_since_jump: float = 0
    after_missing: bool = False
    pace: float = 0.0
    """How far the total rose in the last frame that was no jump."""

    def screen(self, total: float) -> float:
        """The next frame's total, or NaN if it is missing or the first frame of a jump."""
        if math.isnan(total):
            self.after_missing, self.pace = True, 0.0
            return total
        after_missing, self.after_missing = self.after_missing, False
        if total == self.jumped_to:
            self.frames_since_jump += 1
            return total
        if (step_onward := abs(total - self.jumped_to)) < abs(total - self.last_total):
            self.last_total, self.step_size = self.jumped_to, max(self.step_size, step_onward)
        self.jumped_to = math.nan
        step = abs(total - self.last_total)
        if step > self.largest_step:
            if not after_missing:
                self.after_missing = True
                return math.nan
            self.jumped_to, self.frames_since_jump = total, 1
            return total
        if step > 0:
            self.step_size = max(step, STEP_MEMORY * self.step_size)
            self.steps_seen += 1
        self.last_total, self.pace = total, step if total > self.last_total else 0.0
        return total

    @property
    def largest_step(self) -> float:
        """The largest step that is no jump."""
        return JUMP_FACTOR * self.step_size if self.steps_seen >= STEPS_TO_SHOW_SIZE else math.inf

    @property
    def may_be_spike(self) -> bool:
        """Whether the total stands where it jumped to, either briefly or although it was counting before."""
        return not math.isnan(self.jumped_to) and (self.pace > 0 or self.frames_since_jump <= BRIEF_FRAMES)
