"""Turning the spectra that frames hold into the few values that a model takes."""

from collections.abc import Iterable, Iterator

import numpy as np
from sqlalchemy import Connection

from softassay.common.times import HOUR
from softassay.store.frames import PAGE_FRAMES, Frames, Layout, read_frames
from softassay.store.spectra import Spectrum, by_axis, spectra_at
from softassay_models.data.arrays import Floats
from softassay_models.spectral.calibration import TIME, Calibration

# Each frame may bring a spectrum of up to 80 kB.
PAGE_FRAMES_WITH_SPECTRA = 512


class ProbeReader:
    """Reads one probe's spectra for one sensor, each of them once."""

    def __init__(self, calibration: Calibration, column: int) -> None:
        self._calibration, self.column = calibration, column
        self._last_read: dict[int, Floats] = {}
        """By the spectrum's time, the values that the last frame had."""

    def calibrated(self, frames: Frames, started_at: int) -> Floats:
        """Return the values (frames, width) of the spectrum that each frame holds, or NaN where it holds none.

        A spectrum from before the inoculation may be of the last batch's broth, so it does not count.
        """
        held = frames.values[:, self.column]
        in_batch = held >= started_at
        times, of_frame = np.unique(held[in_batch].astype(np.int64), return_inverse=True)
        values = dict(self._last_read)
        unread = (frames.spectra.get((self.column, time)) for time in times.tolist() if time not in values)
        new = [spectrum for spectrum in unread if spectrum]
        rows = (row for spectra in by_axis(new, started_at) for row in self._calibration.read(spectra))
        values |= {spectrum.time: row for spectrum, row in zip(new, rows, strict=True)}

        calibrated = np.full((len(frames), self._calibration.width), np.nan)
        by_time = np.full((len(times), self._calibration.width), np.nan)
        for index, time in enumerate(times.tolist()):
            if time in values:
                by_time[index] = values[time]
                by_time[index, TIME] = (time - started_at) / HOUR
                self._last_read = {time: by_time[index].copy()}
        calibrated[in_batch] = by_time[of_frame]
        return calibrated


def frames_with_spectra(
    db: Connection, vessel_id: int, layout: Layout, first: int, last: int, columns: Iterable[int]
) -> Iterator[Frames]:
    """As `read_frames`, with the spectra that the frames hold for the probes in `columns`."""
    probes = set(columns)
    for frames in read_frames(db, vessel_id, layout, first, last, PAGE_FRAMES_WITH_SPECTRA if probes else PAGE_FRAMES):
        spectra: dict[tuple[int, int], Spectrum] = {}
        for column in probes:
            held = frames.values[:, column]
            times = np.unique(held[~np.isnan(held)]).astype(np.int64).tolist()
            spectra |= {(column, each.time): each for each in spectra_at(db, vessel_id, layout.names[column], times)}
        yield Frames(frames.time, frames.values, frames.statuses, spectra)
