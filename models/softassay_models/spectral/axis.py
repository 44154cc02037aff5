"""The axis of a model's spectra, and bringing other spectra onto it."""

from collections.abc import Sequence

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.spectra import MIN_CHANNELS, Intensities
from softassay_models.errors import DataError

# An axis may fall short of the model's by this share of the model's range, as it does after a wavelength calibration.
SHORTFALL_SHARE = 0.002
# A spectrum that lacks more than this share of its channels is not used.
MAX_MISSING_SHARE = 0.05


def common_axis(axes: Sequence[Floats], wanted: tuple[float, float] | None) -> Floats:
    """Return the channels of the first axis that all the others cover, within the `wanted` range if there is one."""
    low, high = max(axis[0] for axis in axes), min(axis[-1] for axis in axes)
    if low >= high:
        raise DataError("the spectra's axes have no range in common; train on spectra from one kind of probe")
    first, last = (low, high) if wanted is None else (max(low, min(wanted)), min(high, max(wanted)))
    axis = axes[0][(axes[0] >= first) & (axes[0] <= last)]
    if len(axis) < MIN_CHANNELS:
        raise DataError(
            f"the range holds {len(axis)} channels, and a calibration needs at least {MIN_CHANNELS}; "
            f"the spectra run from {low:g} to {high:g}"
        )
    return axis


def covers(axis: Floats, needed: Floats) -> bool:
    """Return whether spectra on `axis` can be resampled to the axis `needed`."""
    slack = SHORTFALL_SHARE * (needed[-1] - needed[0])
    return bool(axis[0] <= needed[0] + slack and axis[-1] >= needed[-1] - slack)


def resampled(axis: Floats, intensities: Intensities, onto: Floats) -> Floats:
    """Return spectra (spectra, channels) on another axis. A few missing channels are bridged; many leave all NaN."""
    result = np.full((len(intensities), len(onto)), np.nan)
    needed = (axis >= onto[0]) & (axis <= onto[-1])
    for row, spectrum in zip(result, intensities, strict=True):
        present = np.isfinite(spectrum)
        if present.any() and np.count_nonzero(needed & ~present) <= MAX_MISSING_SHARE * np.count_nonzero(needed):
            row[:] = np.interp(onto, axis[present], spectrum[present])
    return result


def binned(spectra: Floats, width: int) -> Floats:
    """Return the mean of each `width` neighbouring channels. The last bin may have fewer."""
    starts = np.arange(0, spectra.shape[-1], width)
    means: Floats = np.add.reduceat(spectra, starts, axis=-1) / np.diff(starts, append=spectra.shape[-1])
    return means
