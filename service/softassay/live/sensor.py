"""A sensor as the engine runs it, and its state in one batch."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from typing import NamedTuple

import numpy as np

from softassay.common.times import HOUR
from softassay.live.calibrating import ProbeReader
from softassay.live.clock_times import BatchClock
from softassay.live.faults import describe
from softassay.live.lifecycle import LiveBatch
from softassay.live.rate_runs import RateRun, RateWiring
from softassay.live.waypoints import Waypoint, extended
from softassay.live.wiring import Binding, Wiring
from softassay.preparation.stored_frames import totals_to_count
from softassay.preparation.totalisers import BatchTotals, zeroed
from softassay.store.conditions import StoredCondition
from softassay.store.frames import Frames, Layout
from softassay.store.rates import DeclaredRate
from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.estimates import Quality
from softassay_models.data.ledger import Ledger
from softassay_models.data.wording import ShownTag, Wording
from softassay_models.sensor_model import RunState, SensorModel


class WiredModel(NamedTuple):
    model: SensorModel
    wiring: Wiring


@dataclass(frozen=True, eq=False)
class Sensor:
    """A model version on a vessel."""

    id: int
    name: str
    version: int
    live_analytes: frozenset[str]
    """The analytes for which it is live, and their rates. It runs in shadow for the others."""
    correction: bool
    """Whether assays correct its estimates."""
    outputs: tuple[Binding, ...]
    wired: WiredModel | None = None
    """None where the sensor cannot run, or another instance runs it."""
    fault: str = ""
    """Why it cannot run."""
    rates: tuple[DeclaredRate, ...] = ()
    """Those of its analytes."""
    rate_wiring: RateWiring | None = None

    @property
    def live(self) -> bool:
        """Whether it is live for any analyte."""
        return bool(self.live_analytes)

    @cached_property
    def analytes(self) -> dict[str, str | None]:
        """The plant's names of what it estimates, with their units: its outputs, and then its rates."""
        rates = {rate.name: rate.settings.unit for rate in self.rates}
        return {output.name: output.unit for output in self.outputs} | rates

    @cached_property
    def validation_errors(self) -> dict[str, float]:
        """Each analyte's RMSE on the batches that were left out in training, in the plant's unit."""
        if self.wired is None:
            return {}
        card, scales = self.wired.model.card, self.wired.wiring.into_plant.scale.tolist()
        columns = zip((output.name for output in self.outputs), card.analyte_names, scales, strict=True)
        return {
            analyte: card.validation[name].rmse * scale for analyte, name, scale in columns if name in card.validation
        }


class SensorRun:
    """One sensor working through one batch."""

    def __init__(
        self,
        sensor: Sensor,
        batch_id: str,
        layout: Layout,
        ledger: Ledger | Exception | None,
        conditions: Iterable[StoredCondition] = (),
    ) -> None:
        self.sensor, self.batch_id, self.layout = sensor, batch_id, layout
        self.wired, self.fault = sensor.wired, sensor.fault
        """`fault` says why the run has stopped or, while it is still `wired`, why its last frames failed."""
        self.state: RunState | None = None
        self.totaliser_origins: Floats = np.full(len(layout.totals), np.nan)
        """The totalisers' values at inoculation."""
        self.raw_totals = BatchTotals({})
        """The model's totalisers whose tags are levels in plant.toml, and which the frames therefore hold raw."""
        self.formula_state: Floats = np.empty(0)
        self.formula_conditions: Floats = np.empty(0)
        """What the model's formulas remember of the batch, and the conditions that they read."""
        self.rates: RateRun | None = None
        self.probe: ProbeReader | None = None
        self.time: int | None = None
        """The time of the last frame that it has taken in."""
        self.frames_since_checkpoint = 0
        self.waypoints: tuple[Waypoint, ...] = ()
        self._clock: BatchClock | None = None
        if isinstance(ledger, Exception):
            self.stop("the batch's assays and additions cannot be used", ledger)
        elif wired := sensor.wired:
            try:
                self.state = wired.model.start_batch(ledger)
                self.state.wording = Wording(_shown_tags(wired, layout))
                self.raw_totals = totals_to_count(wired.model.raw_tags, wired.wiring.columns, layout)
                if (calibration := wired.model.calibration) and wired.wiring.probe is not None:
                    self.probe = ProbeReader(calibration, wired.wiring.probe)
                if sensor.rate_wiring:
                    self.rates = RateRun(sensor.rate_wiring, wired.model, self.state, conditions)
                if calculation := wired.wiring.calculation:
                    self.formula_state = calculation.program.start()[0]
                    self.formula_conditions = calculation.numbers(self.state.ledger.standing_conditions)
            except Exception as error:
                self.stop("the model failed", error)

    @property
    def held_assays(self) -> frozenset[int]:
        """The ids of the assays that it holds, among those of the analytes for which it is live."""
        if self.state is None or not self.sensor.live or not (held := self.state.held):
            return frozenset()
        is_live = [output.name in self.sensor.live_analytes for output in self.sensor.outputs]
        return held & {assay.key for assay in self.state.ledger.assays if is_live[assay.analyte]}

    @cached_property
    def plant_names(self) -> dict[str, str]:
        """The plant's name for each of the model's raw tags."""
        if (wired := self.sensor.wired) is None:
            return {}
        columns = zip(wired.model.raw_tags, wired.wiring.columns.tolist(), strict=True)
        return {tag.name: self.layout.names[column] for tag, column in columns}

    def stop(self, what_failed: str, error: Exception) -> None:
        """Give up this run, whose state is now unknown. The vessel's other sensors go on."""
        if self.wired:
            self.wired, self.state, self.fault = None, None, f"{what_failed}: {describe(error)}"

    def use_clock(self, batch: LiveBatch, zone: tzinfo) -> None:
        """Have the run's reasons name moments by the plant's clock."""
        if self.state and (clock := BatchClock(batch.started_at or 0, zone)) != self._clock:
            self._clock, self.state.wording = clock, replace(self.state.wording, moment=clock.moment)

    def take(self, frames: Frames, batch: LiveBatch, wiring: Wiring) -> tuple[Floats, Floats, Bools]:
        """Count `frames` as taken in. Return their ages, the model's raw tags, and which of those are uncertain."""
        self.time = int(frames.time[-1])
        self.frames_since_checkpoint += len(frames)
        tags = zeroed(frames.values, self.layout.totals, self.totaliser_origins)
        values = self.raw_totals.count(wiring.model_inputs(tags))
        uncertain = self.raw_totals.with_uncertain(frames.statuses[:, wiring.columns] == Quality.UNCERTAIN)
        return ages(frames, batch), values, uncertain

    def calibrated(self, frames: Frames, batch: LiveBatch) -> Floats | None:
        """Return the values of the spectrum that each frame holds, if the model takes spectra."""
        return self.probe.calibrated(frames, batch.started_at or 0) if self.probe else None

    def catch_up(self, frames: Frames, batch: LiveBatch) -> None:
        """Take in those of `frames` that are in the batch and new, without making estimates."""
        new = frames[frames.time >= max(batch.started_at or 0, (self.time or 0) + 1)]
        if len(new) and self.wired and self.state:
            model, wiring = self.wired
            try:
                age, values, uncertain = self.take(new, batch, wiring)
                if calculation := wiring.calculation:
                    values, uncertain, _ = calculation.advance_one(
                        self.formula_state, age, values, uncertain, self.formula_conditions
                    )
                wanted = self.rates.needed(age) if self.rates else np.empty(0, np.intp)
                model.advance_selected(self.state, age, values, uncertain, wanted, self.calibrated(new, batch))
                if self.rates:
                    self.rates.catch_up(age, new)
            except Exception as error:
                self.stop("the model failed", error)

    def take_checkpoint(self) -> bytes:
        """Return the run's state, and keep it as a waypoint.

        That of a stopped run is empty, and replaces one that has missed later changes.
        """
        self.frames_since_checkpoint = 0
        if self.state is None:
            return b""
        parts = (
            self.totaliser_origins,
            self.raw_totals.save(),
            self.formula_state,
            self._saved_rates(),
            self.state.save(),
        )
        saved = np.concatenate(parts).astype("<f8").tobytes()
        # A formula learns from earlier batches too, so it always starts anew.
        if self.time is not None and self.wired and not self.wired.model.card.formula:
            self.waypoints = extended(self.waypoints, Waypoint(self.time, saved, self.state.ledger))
        return saved

    def rewind(self, waypoints: tuple[Waypoint, ...], started_at: int, until: int) -> None:
        """Go on from the last of an earlier run's waypoints, up to `until`, that still holds for this run's ledger."""
        if self.wired and self.state:
            model, ledger = self.wired.model, self.state.ledger
            for index, waypoint in reversed(list(enumerate(waypoints))):
                if waypoint.time <= until and waypoint.holds_for(ledger, model, started_at):
                    self.restore(waypoint.time, waypoint.state)
                    self.waypoints = waypoints[: index + 1]
                    return

    def _saved_rates(self) -> Floats:
        return self.rates.save() if self.rates else np.empty(0)

    def restore(self, time: int, checkpoint: bytes) -> None:
        """Go on from a checkpoint. One that does not fit is ignored, since the stored frames give the same state."""
        if self.state and checkpoint:
            with suppress(ValueError):
                parts = self.totaliser_origins, self.raw_totals.save(), self.formula_state, self._saved_rates()
                ends = np.cumsum([len(part) for part in parts])
                origins, totals, formula_state, rates, saved = np.split(np.frombuffer(checkpoint, "<f8").copy(), ends)
                if self.rates:
                    self.rates.check(rates)
                self.state.load(saved)
                if self.rates:
                    self.rates.load(rates)
                self.raw_totals.load(totals)
                self.totaliser_origins, self.formula_state, self.time = origins, formula_state, time


def _shown_tags(wired: WiredModel, layout: Layout) -> list[ShownTag]:
    """Return a model's inputs with the names and units that the plant gives them. A calculated one keeps its own."""
    model, wiring = wired
    tags = (layout.tags[column] for column in wiring.columns.tolist())
    conversions = zip(tags, wiring.into_model.scale.tolist(), wiring.into_model.offset.tolist(), strict=True)
    raw = (ShownTag(tag.name, tag.unit, 1 / scale, -offset / scale) for tag, scale, offset in conversions)
    return [
        ShownTag(each.name, each.unit, calculated=True) if each.formula else next(raw) for each in model.card.inputs
    ]


def probe_columns(runs: Iterable[SensorRun]) -> set[int]:
    """Return the columns of the probes that these runs read."""
    return {run.probe.column for run in runs if run.probe and run.wired}


def ages(frames: Frames, batch: LiveBatch) -> Floats:
    return (frames.time - (batch.started_at or 0)) / HOUR
