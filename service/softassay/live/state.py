"""What the engine keeps for each vessel, and what it hands on after each call."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic_core import to_json

from softassay.live.condition_watch import ConditionWatch
from softassay.live.framing import Framer, Reading
from softassay.live.lifecycle import Lifecycle, LiveBatch
from softassay.live.sensor import Sensor, SensorRun
from softassay.preparation.condition_binding import ConditionBinding
from softassay.store.conditions import StoredCondition
from softassay.store.frames import Frames, FrameSpectra, Layout
from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.estimates import Estimates
from softassay_models.data.ledger import Ledger


def encode_memory(framer: Framer, layout: Layout, released: object) -> bytes:
    """Return what the store keeps beside a vessel's last frame. `released` is that of its Lifecycle."""
    return to_json(framer.save_state(layout.names) | {"released": released})


@dataclass(eq=False)
class VesselState:
    """All that the engine remembers about one vessel. It can be made again from the store."""

    id: int
    name: str
    layout: Layout
    framer: Framer
    lifecycle: Lifecycle
    source: str = ""
    epoch: int = 0
    """Counts the owners of the source. The store refuses frames from an earlier owner."""
    fills: list[tuple[int, int]] = field(default_factory=list)
    """Spans whose readings came from the source's history, and whose frames are not all closed."""
    sensors: list[Sensor] = field(default_factory=list)
    ledgers: dict[tuple[str, int], Ledger | Exception] = field(default_factory=dict)
    """By batch id and sensor id. The error stands in for one that could not be made."""
    opening_ledgers: dict[tuple[str | None, int], Ledger] = field(default_factory=dict)
    """By recipe and the id of each formula: what it has learnt, for a batch that begins before the next rebuild."""
    conditions: ConditionWatch = field(default_factory=ConditionWatch)
    condition_bindings: dict[int, ConditionBinding] = field(default_factory=dict)
    """By the id of each sensor that takes conditions."""
    runs: list[SensorRun] = field(default_factory=list)
    events: list[int] = field(default_factory=list)
    """The events that have been applied, and wait for the first frame that they affect."""
    journal: dict[int, int] = field(default_factory=dict)
    """The journal entries that the framer has been given, each with the time of its newest reading."""
    held: frozenset[int] | None = None
    """The ids of the assays that a live sensor holds, as last stored."""
    recent: list[Frames] = field(default_factory=list)
    forgotten: int | None = None
    """The time of the newest frame that is no longer in `recent`."""
    unbroken_since: int | None = None
    """When it was taken up: the first frame after its last gap, or else its first frame."""
    rebuilding: bool = False
    needs_rebuild: bool = False
    has_stored: bool = False
    """Whether a frame of this state has been stored."""
    unstorable: bool = False
    """Whether an advance could not be stored. Later ones build on it, so they are not stored either."""

    @property
    def has_stopped_sensors(self) -> bool:
        """Whether some sensor will give no estimate until the vessel is rebuilt."""
        return any(each.wired is None for each in self.runs or self.sensors)

    def sensor_faults(self) -> dict[int, str]:
        """Say what is wrong with each sensor that fails, by its id."""
        if self.runs:
            return {run.sensor.id: run.fault for run in self.runs if run.fault}
        return {sensor.id: sensor.fault for sensor in self.sensors if sensor.fault}

    def fill_from_history(self, readings: list[Reading], until: int) -> None:
        """Take in readings from the source's history, in order, for the time from the link's loss to `until`."""
        self.fills.append((readings[0][0], until))
        self.framer.fill(readings)


@dataclass(frozen=True, eq=False)
class SensorEstimates:
    """One sensor's estimates for some consecutive frames."""

    sensor: Sensor
    time: Ints
    age_h: Floats
    estimates: Estimates
    """(frames, analytes), in the plant's units."""


class Checkpoint(NamedTuple):
    """A sensor's state in a batch, after the frame at `time`."""

    sensor_id: int
    batch_id: str
    time: int
    state: bytes


@dataclass
class Advance:
    """All that one call of the engine did to one vessel. It is stored whole or not at all."""

    vessel: VesselState
    previous_frame: int | None
    frames: Frames
    gaps: list[tuple[int, int]]
    """The last frame before each outage, and the first after it."""
    batch: LiveBatch | None
    batch_changes: list[tuple[LiveBatch | None, LiveBatch]]
    events: list[int]
    memory: bytes
    """JSON: the held values and batch signals after the last frame."""
    closed_at: float = 0.0
    current: bool = True
    """False where the source's time is already past the next frame, as after an outage."""
    fills: list[tuple[int, int]] = field(default_factory=list)
    """The first and last of each run of frames that came from history."""
    conditions: list[StoredCondition] = field(default_factory=list)
    """Those that the signals or a recipe gave."""
    spectra: FrameSpectra = field(default_factory=dict)
    """Those that came with these frames."""
    estimated: list[SensorEstimates] = field(default_factory=list)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    held: tuple[str, frozenset[int]] | None = None
    """A batch's id and its assays that wait for review, where those may have changed."""
    journal: list[int] = field(default_factory=list)
    """The journal entries whose readings are now all in frames."""
