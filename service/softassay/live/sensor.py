"""A model bound to a vessel's tags, and its state in one batch."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay.common.times import HOUR
from softassay.live.lifecycle import LiveBatch
from softassay.sensors.queries import Deployed, Wiring
from softassay.store.frames import Frames, Layout
from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.estimates import Quality
from softassay_models.data.ledger import Ledger
from softassay_models.model import Model


@dataclass(frozen=True, eq=False)
class Sensor:
    id: int
    name: str
    version: int
    live: bool
    analytes: dict[str, str | None]
    """With their units."""
    working: tuple[Model, Wiring] | None
    fault: str = ""
    """Why there is no working model."""

    @classmethod
    def of(cls, deployed: Deployed, working: tuple[Model, Wiring] | None, fault: str = "") -> "Sensor":
        units = {analyte: deployed.unit_of(analyte) for analyte in deployed.analytes}
        return cls(deployed.id, deployed.model, deployed.version, deployed.mode == "live", units, working, fault)

    @cached_property
    def errors(self) -> dict[str, float]:
        """Each analyte's RMSE on batches left out in training."""
        if self.working is None:
            return {}
        card, scales = self.working[0].card, self.working[1].into_plant[0].tolist()
        own = zip(self.analytes, card.analyte_names, scales, strict=True)
        return {analyte: card.validation[name].rmse * scale for analyte, name, scale in own}


class Run:
    def __init__(self, sensor: Sensor, batch_id: str, layout: Layout, ledger: Ledger | None = None) -> None:
        self.sensor, self.batch_id, self.layout = sensor, batch_id, layout
        self.working, self.fault = sensor.working, sensor.fault
        self.track = sensor.working[0].start_batch(ledger) if sensor.working else None
        self.origin: Floats = np.full(len(layout.totals), np.nan)
        """The totalisers at inoculation."""
        self.time: int | None = None
        """The last frame taken in."""
        self.unsaved = 0
        """Frames since the last checkpoint."""

    def take(self, frames: Frames, batch: LiveBatch, wiring: Wiring) -> tuple[Floats, Floats, Bools]:
        """Count `frames` as taken in, and return their ages, inputs and doubts as the model wants them."""
        self.time = int(frames.time[-1])
        self.unsaved += len(frames)
        values = wiring.inputs(frames.counted_from(self.origin, self.layout).values)
        return ages(frames, batch), values, frames.statuses[:, wiring.columns] == Quality.UNCERTAIN

    def catch_up(self, frames: Frames, batch: LiveBatch) -> None:
        """Take in, without estimating, those of `frames` that are in the batch and new."""
        new = frames[frames.time >= max(batch.started_at or 0, (self.time or 0) + 1)]
        if len(new) and self.working and self.track:
            model, wiring = self.working
            try:
                model.skim(self.track, *self.take(new, batch, wiring), wanted=np.empty(0, np.intp))
            except Exception as error:  # Its state is now unknown, so it is out for this batch, and it alone.
                self.working, self.fault = None, f"the model failed: {error!r}"

    def checkpoint(self) -> bytes:
        self.unsaved = 0
        return np.concatenate([self.origin, self.track.save() if self.track else []]).astype("<f8").tobytes()

    def restore(self, time: int, checkpoint: bytes) -> None:
        """A checkpoint that does not fit is passed over: the frames give the same state."""
        if self.track:
            with suppress(ValueError):
                origin, saved = np.split(np.frombuffer(checkpoint, "<f8").copy(), [len(self.origin)])
                self.track.load(saved)
                self.origin, self.time = origin, time


def ages(frames: Frames, batch: LiveBatch) -> Floats:
    return (frames.time - (batch.started_at or 0)) / HOUR
