"""A stored batch's spectra as a model takes them. They are those of its vessel from its inoculation to its end."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.batches.spectra import queries
from softassay.common.errors import NotFound, TooLarge
from softassay.common.times import FOREVER, HOUR
from softassay.preparation.names import find_name
from softassay.store.frames import Layout, LayoutTag, last_layout, read_frames
from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.spectra import Spectra

# So many intensities take 1 GB.
MAX_INTENSITIES = 250_000_000
INTENSITIES_AT_ONCE = 500_000


def probes_of(db: Connection, batch: StoredBatch) -> list[str]:
    """Return the probes that the batch's last frame has, and then any others of which it has spectra."""
    declared = last_layout(db, batch.vessel_id, batch.last).probes
    return list(dict.fromkeys([*declared, *queries.probes_with_spectra(db, batch)]))


def find_probe(batch: StoredBatch, probes: list[str], wanted: str | None) -> str | None:
    """Return the wanted one of the batch's probes, or else its first."""
    if wanted is None:
        return next(iter(probes), None)
    if (found := find_name(wanted, probes)) is None:
        raise NotFound(f"batch {batch.name} has no probe {wanted}; it has {', '.join(probes) or 'none'}")
    return found


def covered_ranges(db: Connection, batch: StoredBatch) -> dict[str, tuple[float, float]]:
    """Return each probe of which the batch has spectra, with the ends of the axis on which they are read."""
    axes = {probe: queries.usual_axis(db, batch, probe) for probe in queries.probes_with_spectra(db, batch)}
    return {probe: (float(axis[0]), float(axis[-1])) for probe, axis in axes.items()}


@dataclass(frozen=True)
class SpectraList:
    """Some of a batch's spectra from one probe, without their intensities."""

    batch: StoredBatch
    probe: str
    axis: Floats
    """The one that most of the batch's spectra have. The others are interpolated onto it."""
    time: Ints
    known_h: Floats
    """The age of the first frame that held each, or a newer one. If none did, an age after the last frame."""

    @property
    def time_h(self) -> Floats:
        return (self.time - self.batch.first) / HOUR

    @property
    def intensity_count(self) -> int:
        return len(self.time) * len(self.axis)

    def __getitem__(self, rows: Ints | slice) -> "SpectraList":
        return replace(self, time=self.time[rows], known_h=self.known_h[rows])

    def without_overtaken(self) -> "SpectraList":
        """Leave out those that no estimate used, because a newer one came within the same frame."""
        return self[np.flatnonzero(np.diff(self.known_h, append=np.inf) > 0)]

    def pages(self) -> Iterator["SpectraList"]:
        size = max(INTENSITIES_AT_ONCE // len(self.axis), 1)
        return (self[first : first + size] for first in range(0, len(self.time), size))

    def read(self, db: Connection) -> Spectra:
        if self.intensity_count > MAX_INTENSITIES:
            raise TooLarge(
                f"the spectra of batch {self.batch.name} have {self.intensity_count:,} intensities, "
                f"and {MAX_INTENSITIES:,} can be read at once"
            )
        intensities = np.full((len(self.time), len(self.axis)), np.nan, np.float32)
        for each in queries.spectra_at(db, self.batch, self.probe, self.time):
            row = np.searchsorted(self.time, each.time)
            if np.array_equal(each.axis, self.axis):
                intensities[row] = each.intensities
            else:
                intensities[row] = np.interp(self.axis, each.axis, each.intensities, left=np.nan, right=np.nan)
        return Spectra(self.axis, self.time_h, intensities, self.known_h)


def list_spectra(db: Connection, batch: StoredBatch, probe: str) -> SpectraList:
    """List all the batch's spectra from a probe. Raises NotFound if there is none."""
    if not len(time := queries.spectrum_times(db, batch, probe)):
        raise NotFound(f"batch {batch.name} has no spectra of {probe}")
    known, last_frame = np.full(len(time), FOREVER), batch.first
    for page in read_frames(db, batch.vessel_id, probe_layout(probe), batch.first, batch.last):
        held = page.values[:, 0]
        rows = np.searchsorted(time, held).clip(max=len(time) - 1)
        found = time[rows] == held
        np.minimum.at(known, rows[found], page.time[found])
        last_frame = int(page.time[-1])
    known = np.minimum.accumulate(known[::-1])[::-1]
    known_h = (np.where(known == FOREVER, np.maximum(time, last_frame + 1), known) - batch.first) / HOUR
    return SpectraList(batch, probe, queries.usual_axis(db, batch, probe), time, known_h)


def probe_layout(probe: str) -> Layout:
    """Return the layout whose only value is the time of the probe's newest spectrum."""
    return Layout((LayoutTag(probe, None, "spectrum"),))
