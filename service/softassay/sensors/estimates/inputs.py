"""A stored batch's frames as one sensor's model saw them."""

from sqlalchemy import Connection

from softassay.batches.frames import BatchFrames
from softassay.batches.queries import StoredBatch
from softassay.batches.spectra.reading import probe_layout
from softassay.common.errors import UserError
from softassay.sensors import queries as sensors
from softassay.sensors.models import queries as models
from softassay.store.frames import Frames, Layout, LayoutTag
from softassay_models.data.raw_inputs import raw_tags


def as_model_inputs(db: Connection, batch: StoredBatch, frames: BatchFrames, sensor_id: int) -> BatchFrames:
    """Keep the raw tags that the sensor's model takes, in the model's names and units."""
    if batch.started_at is None or not frames.layout.tags:
        return frames
    sensor = sensors.find(db, sensor_id)
    if sensor.vessel_id != batch.vessel_id:
        raise UserError(f"sensor {sensor_id} is on {sensor.vessel}, where batch {batch.name} is not")
    card = models.find(db, sensor.model, sensor.version).card
    # The frames lack the probe, which the wiring looks for. At the end of the layout, it moves no other column.
    probe = probe_layout(sensor.probe).tags if sensor.probe else ()
    wiring = sensor.wiring(card, Layout(frames.layout.tags + probe))
    return BatchFrames(
        Layout(tuple(LayoutTag(variable.name, variable.unit, "level") for variable in raw_tags(card.inputs))),
        (
            Frames(page.time, wiring.model_inputs(page.values), page.statuses[:, wiring.columns])
            for page in frames.pages
        ),
    )
