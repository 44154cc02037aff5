"""Pretreatments, which take the baseline and the probe's gain out of a spectrum, and the candidates among them."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.spectra import MIN_CHANNELS

# Each filter's order of derivative, and its window as a share of the axis. A derivative of 0 takes the baseline
# off: the spectrum is smoothed lightly, and its smoothing over the window is subtracted.
FILTERS = ((0, 0.06), (0, 0.12), (1, 0.01), (1, 0.02), (2, 0.02), (2, 0.03))
# The least window of each order of derivative, in bins.
LEAST_WINDOWS = (15, 5, 7)
LIGHT_WINDOW = 5
# A stretch is left out of the quiet range if its noise is this many times the usual one.
NOISY_FACTOR = 3.0
# The whole axis is not tried beside a quiet range that holds more than this share of it.
NEARLY_ALL = 0.95


def _smoothed(spectra: Floats, window: int, derivative: int = 0) -> Floats:
    from scipy.signal import savgol_filter

    window = min(window, spectra.shape[1] - 1) | 1
    smoothed: Floats = savgol_filter(spectra, window, 2, derivative)
    return smoothed


@dataclass(frozen=True)
class Pretreatment:
    """A range of bins, a Savitzky-Golay filter, and perhaps the standard normal variate (SNV)."""

    start: int
    stop: int
    derivative: int
    window: int
    """0 leaves the spectrum as it is."""
    normalised: bool
    """Whether SNV follows, which makes the result independent of the probe's gain."""

    def __call__(self, bins: Floats) -> Floats:
        """Treat binned spectra (spectra, bins)."""
        treated = bins[:, self.start : self.stop]
        if self.derivative:
            treated = _smoothed(treated, self.window, self.derivative)
        elif self.window:
            treated = _smoothed(treated, LIGHT_WINDOW) - _smoothed(treated, self.window)
        if not self.normalised:
            return treated
        normalised: Floats = (treated - treated.mean(axis=1, keepdims=True)) / (
            treated.std(axis=1, keepdims=True) + 1e-300
        )
        return normalised

    def __str__(self) -> str:
        name = ("baseline off", "first derivative", "second derivative")[self.derivative] if self.window else "raw"
        return f"{name}, SNV" if self.normalised else name


def _quiet_range(bins: Floats) -> tuple[int, int]:
    """Return the longest run of bins without much noise. Noise is high where the solvent or the probe absorbs all."""
    from scipy.ndimage import median_filter

    rough = np.diff(bins - bins.mean(axis=0), 2, axis=1).std(axis=0)
    noise = median_filter(np.pad(rough, 1, "edge"), max(bins.shape[1] // 25, 1), mode="nearest")
    edges = np.flatnonzero(np.r_[True, noise > NOISY_FACTOR * np.median(noise), True])
    longest = int(np.argmax(np.diff(edges)))
    return int(edges[longest]), int(edges[longest + 1]) - 1


def candidates(bins: Floats) -> list[Pretreatment]:
    """Return the pretreatments to try on binned spectra: on all of them, on their quiet range, and on its halves."""
    count = bins.shape[1]
    start, stop = _quiet_range(bins)
    middle = (start + stop) // 2
    ranges = [part for part in ((start, stop), (start, middle), (middle, stop)) if part[1] - part[0] >= MIN_CHANNELS]
    if stop - start <= NEARLY_ALL * count:
        ranges.insert(0, (0, count))
    filters = {(order, max(round(share * count), LEAST_WINDOWS[order]) | 1): None for order, share in FILTERS}
    return [
        Pretreatment(start, stop, order, window, normalised)
        for start, stop in ranges
        for order, window in [(0, 0), *filters]
        for normalised in (False, True)
    ]
