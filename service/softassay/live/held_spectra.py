"""One probe's spectrum between its readings."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from softassay.live.held_values import BAD, GOOD, HeldValue
from softassay.store.spectra import Spectrum


@dataclass(slots=True)
class HeldSpectrum(HeldValue):
    """A probe's newest spectrum, whose time is the probe's number in a frame.

    A spectrum stays true of its own time, so it is still held when the probe goes bad. The model judges its age.
    """

    newest: Spectrum | None = None
    arrived: list[Spectrum] = field(default_factory=list)
    """Those that no frame has taken along yet."""

    def set(self, at: int, value: float | None, status: int, opened: int) -> None:
        """Take a reading that has no spectrum."""
        self.status = BAD if value is None else status

    def take(self, at: int, spectrum: Spectrum, status: int, pushed: bool) -> None:
        """Take a spectrum at the time `at`. One that its source does not call good is left out."""
        if at >= self.stamp:
            self.stamp, self.status = at, status
        if status != GOOD:
            return
        newest = self.newest
        if newest and not pushed:
            # A server shows its last spectrum again in each session, and its clock is then measured anew.
            if spectrum.has_same_content(newest):
                return
            if spectrum.time <= newest.time:
                spectrum = replace(spectrum, time=max(at, newest.time + 1))
        self.arrived.append(spectrum)
        if newest is None or spectrum.time > newest.time:
            self.newest = spectrum

    def close(self, opened: int, end: int) -> tuple[float, int]:
        return (float(self.newest.time), self.status) if self.newest else (math.nan, BAD)

    def hand_over(self) -> list[Spectrum]:
        """Return the spectrum that is held, and then those that have arrived since the last call."""
        arrived, self.arrived = self.arrived, []
        return [self.newest, *arrived] if self.newest else arrived

    def save_state(self) -> list[Any]:
        """The spectrum is not part of the state, since the store has it."""
        return [None, None, self.status, self.stamp]

    def load_state(self, saved: list[Any]) -> None:
        _, _, self.status, self.stamp, *_ = saved
