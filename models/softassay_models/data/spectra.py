"""Spectra of a batch, and calibration standards, as arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softassay_models.data.arrays import Bools, Floats, Ints, part_of

# Single precision is finer than any detector. Files, the store and the engine all use it, so their estimates agree.
Intensities = NDArray[np.float32]
MIN_CHANNELS, MAX_CHANNELS = 8, 20_000


@dataclass(frozen=True)
class Spectra:
    """The spectra of one probe in one batch. They have their own clock."""

    axis: Floats
    """(channels,) wavenumbers or wavelengths, rising."""
    time_h: Floats
    """(spectra,) ages, rising."""
    intensities: Intensities
    """(spectra, channels), NaN where a channel has no value."""
    known_h: Floats | None = None
    """(spectra,), if recorded: the age of the first frame that held each spectrum; infinite if none did."""

    def __getitem__(self, rows: slice | Ints | Bools) -> "Spectra":
        return Spectra(self.axis, self.time_h[rows], self.intensities[rows], part_of(self.known_h, rows))


@dataclass(frozen=True)
class Standards:
    """Spectra of samples with known concentrations, which belong to no batch."""

    axis: Floats
    intensities: Intensities
    """(standards, channels)"""
    assays: Floats
    """(standards, analytes), NaN where not known."""
