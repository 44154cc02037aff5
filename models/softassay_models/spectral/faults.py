"""Faults that a spectrum shows by itself: cosmic spikes, saturation, and a dark or fouled probe."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from softassay_models.data.arrays import Bools, Floats, Ints, evenly
from softassay_models.data.spectra import Intensities
from softassay_models.spectral.axis import resampled

# A spike is at most half of SPIKE_WINDOW channels wide. It stands out SPIKE_FACTOR times as far as nine in ten sound
# spectra do at that place, which is about ten standard deviations of their noise.
SPIKE_WINDOW, SPIKE_FACTOR = 7, 6.0
# It is also STEP_FACTOR times as high as the steps within SURROUNDINGS channels, which new bands or noise raise.
STEP_FACTOR, SURROUNDINGS = 4.0, 25
# A spectrum is saturated if at least this many channels share its highest value, and twice as many as is usual.
SATURATED_CHANNELS = 4
# A probe is dark, or fouled, if its spectrum spreads less than this share as much as the weaker sound spectra do.
DARK_SHARE, WEAK_SHARE = 0.15, 0.5
LEARNT_SPECTRA, BLOCK_SPECTRA = 400, 256


class Fault(IntEnum):
    """What is wrong with a spectrum. One with a fault from `SATURATED` on is not used."""

    NONE = 0
    SPIKE = 1
    WEAK = 2
    SATURATED = 3
    DARK = 4
    INCOMPLETE = 5
    OTHER_AXIS = 6


FAULT_TEXTS = {
    Fault.NONE: "",
    Fault.SPIKE: "the spectrum has a cosmic spike, which was removed",
    Fault.WEAK: "the spectrum is under half as strong as usual; the probe may be fouled",
    Fault.SATURATED: "the spectrum is saturated",
    Fault.DARK: "the spectrum has almost no signal; the probe is dark or fouled",
    Fault.INCOMPLETE: "the spectrum lacks too many channels",
    Fault.OTHER_AXIS: "the spectrum's axis does not cover the model's",
}


def _above_neighbours(spectra: Floats) -> Floats:
    from scipy.ndimage import median_filter

    medians: Floats = np.array([median_filter(each, SPIKE_WINDOW, mode="mirror") for each in spectra])
    return spectra - medians


def _steps_around(spectra: Floats, where: Bools) -> Floats:
    """Return, for some channels, the size of the larger steps from channel to channel in their surroundings."""
    steps = np.pad(np.abs(np.diff(spectra, axis=1)), ((0, 0), (SURROUNDINGS, SURROUNDINGS)), "reflect")
    around: Floats = np.quantile(sliding_window_view(steps, 2 * SURROUNDINGS, axis=1)[where], 0.88, axis=1)
    return around


def _channels_at_top(spectra: Floats) -> Ints:
    counts: Ints = np.count_nonzero(spectra == spectra.max(axis=1, keepdims=True), axis=1)
    return counts


@dataclass(frozen=True)
class SoundSpectra:
    """What the spectra of a working probe look like."""

    roughness: Floats
    """(channels,): how far a channel may stand out from its neighbours, by noise or as a sharp band."""
    spread: float
    """The standard deviation over the channels of a rather weak spectrum."""
    channels_at_top: int

    @classmethod
    def fit(cls, spectra: Floats) -> "SoundSpectra":
        """Learn from complete spectra (spectra, channels), of which a few may be faulty."""
        from scipy.ndimage import maximum_filter1d

        spectra = spectra[evenly(len(spectra), LEARNT_SPECTRA)]
        spreads = spectra.std(axis=1)
        lit = spreads >= DARK_SHARE * np.quantile(spreads, 0.25)
        roughness = np.quantile(np.abs(_above_neighbours(spectra[lit])), 0.9, axis=0, method="lower")
        # Spectra without noise have no roughness at all on their slopes.
        roughness = np.maximum(maximum_filter1d(roughness, SPIKE_WINDOW + 2), 1e-3 * np.median(spreads) or 1.0)
        return cls(roughness, float(np.quantile(spreads[lit], 0.1)), int(np.median(_channels_at_top(spectra))))

    def screened(self, spectra: Floats) -> Ints:
        """Return the fault of each spectrum (spectra, channels), and remove its spikes in place."""
        blocks = np.split(spectra, range(BLOCK_SPECTRA, len(spectra), BLOCK_SPECTRA))
        return np.concatenate([np.empty(0, np.intp), *(self._screened(block) for block in blocks if len(block))])

    def _screened(self, spectra: Floats) -> Ints:
        incomplete = np.isnan(spectra[:, 0])
        spectra[incomplete] = 0
        saturated = _channels_at_top(spectra) >= max(SATURATED_CHANNELS, 2 * self.channels_at_top)
        excess = _above_neighbours(spectra)
        spikes = excess > SPIKE_FACTOR * self.roughness
        spikes[spikes.copy()] = excess[spikes] > STEP_FACTOR * _steps_around(spectra, spikes)
        spectra -= excess * spikes
        strength = spectra.std(axis=1) / (self.spread or 1.0)
        return np.select(
            [incomplete, strength < DARK_SHARE, saturated, strength < WEAK_SHARE, spikes.any(axis=1)],
            [Fault.INCOMPLETE, Fault.DARK, Fault.SATURATED, Fault.WEAK, Fault.SPIKE],
        )


def find_faults(axis: Floats, intensities: Intensities) -> list[str]:
    """Return what is wrong with each spectrum, judged against the others; empty for a sound one."""
    spectra = resampled(axis, intensities, axis)
    complete = ~np.isnan(spectra[:, 0])
    if not complete.any():
        return [FAULT_TEXTS[Fault.INCOMPLETE]] * len(spectra)
    return [FAULT_TEXTS[Fault(code)] for code in SoundSpectra.fit(spectra[complete]).screened(spectra).tolist()]
