"""A sensor as the engine runs it, and its state in one batch."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from softassay.common.times import HOUR
from softassay.live.lifecycle import LiveBatch
from softassay.live.wiring import Binding, Wiring
from softassay.preparation.stored_frames import totals_to_count
from softassay.preparation.totalisers import BatchTotals, zeroed
from softassay.store.frames import Frames, Layout
from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.estimates import Quality
from softassay_models.data.ledger import Ledger
from softassay_models.model import Model


class WiredModel(NamedTuple):
    model: Model
    wiring: Wiring


@dataclass(frozen=True, eq=False)
class Sensor:
    """A model version on a vessel."""

    id: int
    name: str
    version: int
    live: bool
    correction: bool
    """Whether assays correct its estimates."""
    outputs: tuple[Binding, ...]
    wired: WiredModel | None = None
    """None where the sensor cannot run, or another instance runs it."""
    fault: str = ""
    """Why it cannot run."""

    @cached_property
    def analytes(self) -> dict[str, str | None]:
        """The plant's names of what it estimates, with their units."""
        return {output.name: output.unit for output in self.outputs}

    @cached_property
    def validation_errors(self) -> dict[str, float]:
        """Each analyte's RMSE on the batches that were left out in training, in the plant's unit."""
        if self.wired is None:
            return {}
        card, scales = self.wired.model.card, self.wired.wiring.into_plant.scale.tolist()
        columns = zip(self.analytes, card.analyte_names, scales, strict=True)
        return {analyte: card.validation[name].rmse * scale for analyte, name, scale in columns}


class SensorRun:
    """One sensor working through one batch."""

    def __init__(self, sensor: Sensor, batch_id: str, layout: Layout, ledger: Ledger | None = None) -> None:
        self.sensor, self.batch_id, self.layout = sensor, batch_id, layout
        self.wired, self.fault = sensor.wired, sensor.fault
        self.state = sensor.wired.model.start_batch(ledger) if sensor.wired else None
        self.totaliser_origins: Floats = np.full(len(layout.totals), np.nan)
        """The totalisers' values at inoculation."""
        self.raw_totals = BatchTotals({})
        """The model's totalisers whose tags are levels in plant.toml, and which the frames therefore hold raw."""
        if sensor.wired:
            self.raw_totals = totals_to_count(sensor.wired.model.card.inputs, sensor.wired.wiring.columns, layout)
        self.time: int | None = None
        """The time of the last frame that it has taken in."""
        self.frames_since_checkpoint = 0

    def take(self, frames: Frames, batch: LiveBatch, wiring: Wiring) -> tuple[Floats, Floats, Bools]:
        """Count `frames` as taken in. Return their ages, the model's inputs, and which of those are uncertain."""
        self.time = int(frames.time[-1])
        self.frames_since_checkpoint += len(frames)
        tags = zeroed(frames.values, self.layout.totals, self.totaliser_origins)
        values = self.raw_totals.count(wiring.model_inputs(tags))
        return ages(frames, batch), values, frames.statuses[:, wiring.columns] == Quality.UNCERTAIN

    def catch_up(self, frames: Frames, batch: LiveBatch) -> None:
        """Take in those of `frames` that are in the batch and new, without making estimates."""
        new = frames[frames.time >= max(batch.started_at or 0, (self.time or 0) + 1)]
        if len(new) and self.wired and self.state:
            model, wiring = self.wired
            try:
                model.advance_selected(self.state, *self.take(new, batch, wiring), wanted=np.empty(0, np.intp))
            except Exception as error:
                # Its state is now unknown, so this sensor stops for this batch. The others go on.
                self.wired, self.fault = None, f"the model failed: {error!r}"

    def checkpoint(self) -> bytes:
        self.frames_since_checkpoint = 0
        saved = self.state.save() if self.state else np.empty(0)
        return np.concatenate([self.totaliser_origins, self.raw_totals.save(), saved]).astype("<f8").tobytes()

    def restore(self, time: int, checkpoint: bytes) -> None:
        """Go on from a checkpoint. One that does not fit is ignored, since the stored frames give the same state."""
        if self.state:
            with suppress(ValueError):
                ends = np.cumsum([len(self.totaliser_origins), len(self.raw_totals.save())])
                origins, totals, saved = np.split(np.frombuffer(checkpoint, "<f8").copy(), ends)
                self.state.load(saved)
                self.raw_totals.load(totals)
                self.totaliser_origins, self.time = origins, time


def ages(frames: Frames, batch: LiveBatch) -> Floats:
    return (frames.time - (batch.started_at or 0)) / HOUR
