"""Pushed readings as the journal holds them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from softassay.live.framing import Reading
from softassay.live.held_values import BAD, GOOD, UNCERTAIN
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

    def readings(self, tags: Sequence[str]) -> list[Reading]:
        """Return the row as a framer of these tags takes it."""
        time, values, uncertain, signals = self
        found: list[Reading] = []
        for index, name in enumerate(tags):
            if name in values:
                value = values[name]
                status = BAD if value is None else UNCERTAIN if name in uncertain else GOOD
                found.append(
                    (time, index, value.at(time) if isinstance(value, PushedSpectrum) else value, status, time)
                )
        return found + [(time, name, value, GOOD, time) for name, value in signals.items() if name != END_OF_FILE]


class Backlog(NamedTuple):
    """Rows that are older than the vessel's present run of frames, and so may belong in a gap."""

    entries: dict[int, list[JournalRow]]
    """By the id of their journal entry, each in the order of time."""
    until: int
    """The first frame of the present run, which may not have closed yet."""
