"""The spectra of an imported batch, in the form in which a live probe's are stored."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.batches.spectra import queries
from softassay.common.errors import UserError
from softassay.common.times import FOREVER, HOUR
from softassay.config.plant import Plant
from softassay.preparation.names import find_name
from softassay.store.frames import Frames, Layout
from softassay.store.spectra import Spectrum
from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Quality
from softassay_models.data.spectra import Intensities, Spectra
from softassay_models.spectral.calibration import held_spectra

UNNAMED_PROBE = "spectra"


class SeveralProbes(UserError):
    """The plant has several probes, and nobody has said which one some spectra are from."""

    def __init__(self, probes: list[str]) -> None:
        super().__init__(f"the plant has the probes {', '.join(probes)}; name the one of these spectra with --probe")
        self.probes = probes


def probe_for_import(plant: Plant, given: str | None, tags: list[str]) -> str:
    """Return the name under which files' spectra are stored: the given one, or else that of the plant's only probe."""
    known = list(dict.fromkeys(name for vessel in plant.vessels.values() for name in Layout.of(vessel).probes))
    if given is None and len(known) > 1:
        raise SeveralProbes(known)
    name = (find_name(given, known) or given) if given else next(iter(known), UNNAMED_PROBE)
    if not name.strip() or len(name) > 100 or not name.isprintable():
        raise UserError(f"{name[:100]!r} cannot name a probe; give up to 100 printable characters")
    if find_name(name, tags):
        raise UserError(f"the files have a tag {name}, so the probe needs another name")
    return name


def _ages_and_kept(batch: Batch, spectra: Spectra) -> tuple[Ints, Bools]:
    """Return each spectrum's age in milliseconds, and whether it is stored. Within a millisecond, the last one is."""
    ages = np.round(spectra.time_h * HOUR).astype(np.int64)
    inside = (ages >= 0) & (ages <= round(batch.time_h.max(initial=-1) * HOUR))
    return ages, inside & (np.diff(ages, append=FOREVER) > 0)


def count_spectra(batch: Batch) -> int:
    """Return how many of the batch's spectra an import stores."""
    return int(_ages_and_kept(batch, batch.spectra)[1].sum()) if batch.spectra else 0


@dataclass(frozen=True)
class ImportedSpectra:
    """A batch's spectra from its inoculation to its last frame, on the store's clock."""

    axis: Floats
    time: Ints
    intensities: Intensities
    known: Floats
    """The time from which frames hold each; infinite if none does."""

    @classmethod
    def of(cls, batch: Batch, start: int) -> "ImportedSpectra | None":
        if (spectra := batch.spectra) is None:
            return None
        ages, kept = _ages_and_kept(batch, spectra)
        if not kept.any():
            return None
        known_h = spectra.time_h if spectra.known_h is None else np.fmax(spectra.known_h, spectra.time_h)
        intensities = spectra.intensities if kept.all() else spectra.intensities[kept]
        return cls(spectra.axis, start + ages[kept], intensities, start + np.round(known_h[kept] * HOUR))

    def __iter__(self) -> Iterator[Spectrum]:
        return (Spectrum(time, self.axis, own) for time, own in zip(self.time.tolist(), self.intensities, strict=True))

    def held_in(self, frames: Frames) -> Frames:
        """Return the frames with a last column for the time of the spectrum that each holds."""
        on_this_clock = Spectra(self.axis, self.time.astype(float), self.intensities, self.known)
        held = np.append(self.time, np.nan)[held_spectra(on_this_clock, frames.time.astype(float))]
        statuses = np.where(np.isnan(held), Quality.BAD, Quality.GOOD)
        return Frames(frames.time, np.column_stack([frames.values, held]), np.column_stack([frames.statuses, statuses]))

    def are_stored(self, db: Connection, batch: StoredBatch) -> bool:
        """Say whether the batch has just these spectra, from a probe of any name."""
        return any(self._equal(db, batch, probe) for probe in queries.probes_with_spectra(db, batch))

    def _equal(self, db: Connection, batch: StoredBatch, probe: str) -> bool:
        return np.array_equal(queries.spectrum_times(db, batch, probe), self.time) and all(
            map(Spectrum.has_same_content, self, queries.spectra_at(db, batch, probe, self.time))
        )
