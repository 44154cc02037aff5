"""Pushed readings as the journal holds them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from softassay.live.framing import Reading
from softassay.live.held_values import GOOD, UNCERTAIN
from softassay.store.frames import Layout
from softassay.store.spectra import Spectrum
from softassay_models.data.arrays import Floats

# A signal that closes all frames up to its time, as the end of a replayed file does.
END_OF_FILE = "end of file"


@lru_cache(maxsize=64)
def _shared_axis(positions: bytes) -> Floats:
    return np.frombuffer(positions, "<f8")


class PushedSpectrum(NamedTuple):
    """A spectrum in a row. It has its own axis, since plant.toml may change while it waits."""

    axis: bytes
    """Little-endian doubles, rising."""
    intensities: bytes
    """Little-endian floats."""

    @classmethod
    def of(cls, axis: ArrayLike, intensities: ArrayLike | Sequence[float | None]) -> "PushedSpectrum":
        spectrum = Spectrum.of(0, np.asarray(axis, "<f8"), np.asarray(intensities, float))
        return cls(spectrum.axis.tobytes(), spectrum.intensities.astype("<f4").tobytes())

    def at(self, time: int) -> Spectrum:
        return Spectrum(time, _shared_axis(self.axis), np.frombuffer(self.intensities, "<f4"))


class JournalRow(NamedTuple):
    """The readings of one vessel at one time. Its fields are stored in this order."""

    time: int
    values: dict[str, float | PushedSpectrum | None]
    uncertain: list[str]
    signals: dict[str, Any]

    def readings(self, layout: Layout) -> list[Reading]:
        """Return the row as a framer of this layout takes it. Only the layout's probes may have spectra."""
        time, given, uncertain, signals = self
        values: dict[str, Any] = given
        for name in layout.probes:
            if isinstance(spectrum := given.get(name), PushedSpectrum):
                values = values | {name: spectrum.at(time)}
        found: list[Reading] = [
            (time, column, values[name], UNCERTAIN if name in uncertain else GOOD, time)
            for column, name in enumerate(layout.names)
            if name in values
        ]
        for name, value in signals.items():
            if name != END_OF_FILE:
                found.append((time, name, value, GOOD, time))
        return found


class Backlog(NamedTuple):
    """Rows that are older than the vessel's present run of frames, and so may belong in a gap."""

    entries: dict[int, list[JournalRow]]
    """By the id of their journal entry, each in the order of time."""
    until: int
    """The first frame of the present run, which may not have closed yet."""
