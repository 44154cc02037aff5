"""What the batch page, the batch's report and a model's report show of spectra."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.batches.spectra import queries
from softassay.common.times import HOUR
from softassay.preparation.names import find_name
from softassay.sensors import queries as sensors
from softassay.sensors.estimates.queries import last_between
from softassay.sensors.models.cache import ModelCache
from softassay.store.spectra import Spectrum
from softassay_models.data.arrays import Floats, Ints, evenly
from softassay_models.data.spectra import Spectra
from softassay_models.sensor_model import SensorModel
from softassay_models.spectral.calibration import Calibration
from softassay_models.spectral.faults import find_faults

# A spectrum is overdue after this many of the probe's usual intervals, or after an hour while there is only one.
OVERDUE_INTERVALS = 3
# Without a model, a spectrum is judged against this many from across the batch.
JUDGED_TOGETHER = 40


@dataclass(frozen=True)
class Bands:
    """How much each analyte's estimate rests on each channel of a model's axis, from 0 to 1."""

    model: str
    version: int
    calibration: Calibration
    by_analyte: dict[str, Floats]

    @classmethod
    def of(cls, name: str, version: int, model: SensorModel, analytes: Sequence[str]) -> "Bands":
        assert model.calibration is not None, "the caller has looked at the card"
        return cls(name, version, model.calibration, dict(zip(analytes, model.calibration.bands, strict=False)))


@dataclass(frozen=True)
class SpectraView:
    """A few of a batch's spectra from one probe, from its first to its last."""

    probe: str
    count: int
    shown: list[Spectrum]
    faults: list[str]
    """What is wrong with each one that is shown; empty for a sound one."""
    problem: str | None
    """Why the batch's last frame has no current spectrum, if it has none."""
    bands: list[Bands]


def view_of(db: Connection, models: ModelCache, batch: StoredBatch, probe: str, count: int) -> SpectraView:
    """Read `count` spectra. The live model judges them, or else they are judged against each other."""
    time, bands = queries.spectrum_times(db, batch, probe), _live_bands(db, models, batch, probe)
    wanted = time[::-1][evenly(len(time), count)]
    read = wanted if bands else np.union1d(wanted, time[evenly(len(time), JUDGED_TOGETHER)])
    spectra = list(queries.spectra_at(db, batch, probe, np.sort(read)))
    faults = _faults(spectra, bands[0].calibration if bands else None)
    shown = [each for each in spectra if each.time in wanted]
    problem = _problem(db, batch, probe, time)
    return SpectraView(probe, len(time), shown, [faults[each.time] for each in shown], problem, bands)


def _live_bands(db: Connection, models: ModelCache, batch: StoredBatch, probe: str) -> list[Bands]:
    """Return the bands of the sensors on this probe that gave each analyte's last live estimate in the batch."""
    latest: dict[str, tuple[int, sensors.DeployedSensor]] = {}
    for sensor in sensors.on_vessel(db, batch.vessel_id):
        for analyte in sensor.analytes:
            last = last_between(db, sensor.id, analyte, batch.first, batch.last, live=True)
            if last and (analyte not in latest or last.time > latest[analyte][0]):
                latest[analyte] = last.time, sensor
    found = []
    for sensor in {sensor.id: sensor for _, sensor in latest.values()}.values():
        if sensor.probe and find_name(sensor.probe, [probe]):
            bands = Bands.of(sensor.model, sensor.version, models.get(db, sensor.model_id), sensor.analytes)
            own = {name: row for name, row in bands.by_analyte.items() if name in latest and latest[name][1] is sensor}
            found.append(Bands(bands.model, bands.version, bands.calibration, own))
    return found


def _faults(spectra: Sequence[Spectrum], calibration: Calibration | None) -> dict[int, str]:
    """Return each spectrum's fault by its time."""
    by_axis: dict[bytes, list[Spectrum]] = {}
    for each in spectra:
        by_axis.setdefault(each.axis.tobytes(), []).append(each)
    faults: dict[int, str] = {}
    for own in by_axis.values():
        axis, intensities = own[0].axis, np.array([each.intensities for each in own])
        if calibration:
            texts = calibration.faults(calibration.read(Spectra(axis, np.zeros(len(own)), intensities)))
        else:
            texts = find_faults(axis, intensities)
        faults |= {each.time: text for each, text in zip(own, texts, strict=True)}
    return faults


def _problem(db: Connection, batch: StoredBatch, probe: str, time: Ints) -> str | None:
    if not len(time) or (last := queries.last_frame(db, batch, probe)) is None:
        return None
    silence, intervals = last.time - time[-1], np.diff(time)
    if silence > (OVERDUE_INTERVALS * np.median(intervals[-20:]) if len(intervals) else HOUR):
        return f"no new one came between {batch.age_h(time[-1]):.1f} and {batch.age_h(last.time):.1f} h"
    if not last.has_spectrum:
        return f"the probe gives no valid reading at {batch.age_h(last.time):.1f} h"
    return None
