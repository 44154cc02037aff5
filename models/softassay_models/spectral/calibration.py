"""A calibration: it turns each spectrum into a few values, which then travel with the frames as tags do."""

from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.data.batch import last_at
from softassay_models.data.spectra import Spectra
from softassay_models.errors import DataError
from softassay_models.spectral.axis import binned, covers, resampled
from softassay_models.spectral.components import Distances
from softassay_models.spectral.faults import BLOCK_SPECTRA, FAULT_TEXTS, Fault, SoundSpectra
from softassay_models.spectral.members import Member, combined, usual_weights

# The columns of a spectrum's values: its age, its fault, its checksum, and its residual and leverage as
# multiples of their limits. From ESTIMATES on there is each analyte's estimate, and then for each the variance that
# it has beyond the usual error.
TIME, FAULT, CHECKSUM, RESIDUAL, LEVERAGE, ESTIMATES = range(6)


def is_unusual(rows: Floats) -> Bools:
    """Return which spectra are beyond the limit of their residual or leverage, given their values (..., width)."""
    return np.asarray((rows[..., RESIDUAL:ESTIMATES] > 1).any(axis=-1))


def _checksums(spectra: Spectra) -> Floats:
    """Return a number for each spectrum that is the same only if the spectrum is."""
    return np.array([crc32(np.ascontiguousarray(each).data) for each in spectra.intensities], float)


def screened_bins(spectra: Spectra, axis: Floats, sound: SoundSpectra, bin_width: int) -> tuple[Floats, Floats]:
    """Return the spectra's values before RESIDUAL, and the spectra on `axis`, without spikes and in bins."""
    values, bins = np.empty((len(spectra.time_h), RESIDUAL)), []
    values[:, TIME], values[:, CHECKSUM] = spectra.time_h, _checksums(spectra)
    for start in range(0, len(values), BLOCK_SPECTRA):
        block = slice(start, start + BLOCK_SPECTRA)
        channels = resampled(spectra.axis, spectra.intensities[block], axis)
        values[block, FAULT] = sound.screened(channels)
        bins.append(binned(channels, bin_width))
    return values, np.vstack(bins)


def held_spectra(spectra: Spectra, frame_h: Floats) -> Ints:
    """Return the index of the spectrum that each frame holds, which is the newest one known; -1 if there is none."""
    if spectra.known_h is None:
        return last_at(spectra.time_h, frame_h)
    known_h = np.where(np.isnan(spectra.known_h), spectra.time_h, spectra.known_h)
    order = np.argsort(known_h, kind="stable")
    return np.append(np.maximum.accumulate(order), -1)[last_at(known_h[order], frame_h)]


@dataclass(frozen=True)
class Calibration:
    """Everything that a model knows about one probe's spectra."""

    axis: Floats
    """(channels,): what every spectrum is resampled to."""
    typical: Floats
    """(channels,): the mean training spectrum."""
    sound: SoundSpectra
    bin_width: int
    members: tuple[Member, ...]
    distances: Distances
    distance_limits: Floats
    """(2,): the highest residual and leverage that are usual for a batch that was not trained on."""
    usual_variances: Floats
    """(analytes,): as much of the members' variance as validation has already counted."""

    @property
    def width(self) -> int:
        """The number of values that a spectrum gives."""
        return ESTIMATES + 2 * len(self.usual_variances)

    @cached_property
    def bands(self) -> Floats:
        """(analytes, channels): how much each estimate rests on each channel, from 0 to 1."""
        sizes = np.zeros((len(self.usual_variances), -(-len(self.axis) // self.bin_width)))
        for member, weights in zip(self.members, usual_weights(self.members), strict=True):
            # A slope times the spread of its bin, which Pareto scaling has kept.
            effects = np.abs(member.slopes.T) / member.scale**2
            shares = effects / (effects.sum(axis=1, keepdims=True) + 1e-300)
            sizes[:, member.pretreatment.start : member.pretreatment.stop] += weights[:, None] * shares
        bands: Floats = sizes / (sizes.max(axis=1, keepdims=True) + 1e-300)
        return bands.repeat(self.bin_width, axis=1)[:, : len(self.axis)]

    def check_axis(self, axis: Floats) -> None:
        """Raise DataError if spectra with this axis cannot be used."""
        if not covers(axis, self.axis):
            raise DataError(
                f"the spectra run from {axis[0]:g} to {axis[-1]:g}, but the model needs {self.axis[0]:g} to "
                f"{self.axis[-1]:g}; give spectra that cover that, or train a model on a narrower range"
            )

    def read(self, spectra: Spectra) -> Floats:
        """Return each spectrum's values (spectra, width). They depend on no other spectrum."""
        rows = np.zeros((len(spectra.time_h), self.width))
        if not covers(spectra.axis, self.axis):
            rows[:, TIME], rows[:, FAULT], rows[:, CHECKSUM] = spectra.time_h, Fault.OTHER_AXIS, _checksums(spectra)
            return rows
        for start in range(0, len(rows), BLOCK_SPECTRA):
            block = slice(start, start + BLOCK_SPECTRA)
            values, bins = screened_bins(spectra[block], self.axis, self.sound, self.bin_width)
            rows[block] = np.hstack([values, self.measure(bins)])
        return rows

    def measure(self, bins: Floats) -> Floats:
        """Return the values from RESIDUAL on, for spectra that are screened and binned."""
        estimates, variances = combined(self.members, bins)
        beyond_usual = np.maximum(variances - self.usual_variances, 0)
        return np.hstack([self.distances(bins) / self.distance_limits, estimates, beyond_usual])

    def framed(self, spectra: Spectra | None, frame_h: Floats) -> Floats:
        """Return (frames, width): the values of the spectrum that each frame holds; NaN before the first."""
        blank = np.full((1, self.width), np.nan)
        if spectra is None or not len(spectra.time_h):
            return blank.repeat(len(frame_h), axis=0)
        self.check_axis(spectra.axis)
        return np.vstack([self.read(spectra), blank])[held_spectra(spectra, frame_h)]

    @staticmethod
    def faults(rows: Floats) -> list[str]:
        """Return what is wrong with each spectrum, given its values (spectra, width); empty for a sound one."""
        return [
            _fault_text(Fault(int(fault)), *distances)
            for fault, *distances in rows[:, [FAULT, RESIDUAL, LEVERAGE]].tolist()
        ]


def _fault_text(fault: Fault, residual: float, leverage: float) -> str:
    if fault > Fault.SPIKE or max(residual, leverage) <= 1:
        return FAULT_TEXTS[fault]
    name, times = ("residual", residual) if residual >= leverage else ("leverage", leverage)
    return f"the spectrum is unlike those in training: its {name} is {np.ceil(10 * times) / 10:.1f} times the limit"
