"""One vessel's recordings, turned into a stream of timed updates of its nodes."""

import asyncio
import heapq
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softassay.common.errors import UserError
from softassay.simulator.faults import PROBE
from softassay_models.data.conditions import Conditions
from softassay_models.data.spectra import Spectra

Value = float | bool | str | list[float]

HOUR = timedelta(hours=1)
MILLISECOND = timedelta(milliseconds=1)
# The batch id shows for this long before inoculation and after harvest.
MARGIN = HOUR
IDLE: dict[str, Value] = {"batch": "", "running": False, "age": 0.0}


@dataclass(frozen=True, eq=False)
class Recording:
    """One batch to play."""

    name: str
    start: datetime  # inoculation, on the plant's clock
    time_h: NDArray[np.float64]  # (T,), hours since inoculation
    values: NDArray[np.float64]  # (T, d), NaN where a probe has failed
    conditions: Conditions = field(default_factory=dict)  # shown together with the name
    spectra: Spectra | None = None  # from within the ages of the rows

    def __post_init__(self) -> None:
        if not self.name:
            raise UserError("A recorded batch has an empty name, which means no batch. Give it one.")
        if self.start.utcoffset() is None:
            raise UserError(f"The start of batch {self.name} has no time zone. Give it one.")
        if self.values.ndim != 2 or self.time_h.shape != self.values.shape[:1] or not len(self.time_h):
            raise UserError(f"Batch {self.name} needs at least one row of values, and one time for each row.")
        if not np.isfinite(self.time_h).all() or (np.diff(self.time_h) < 0).any() or self.time_h[-1] < 0:
            raise UserError(f"The times of batch {self.name} must be numbers that rise to 0 h or beyond. Sort them.")

    def time_at(self, age_h: float) -> datetime:
        """The plant's time at an age, in whole milliseconds."""
        start = self.start.astimezone(UTC)
        whole = start.replace(microsecond=0) + round(start.microsecond / 1000) * MILLISECOND
        return whole + round(age_h * 3_600_000) * MILLISECOND


class Update(NamedTuple):
    """New values for some of a vessel's nodes, and the time at which they take effect."""

    time: datetime
    values: dict[str, Value]


class Schedule:
    """A vessel's updates in time order. While one recording plays, the next is fetched on `executor`."""

    def __init__(self, vessel: str, tags: Sequence[str], recordings: Iterable[Recording], executor: Executor) -> None:
        self.vessel = vessel
        self._tags = tags
        self._executor = executor
        self._recordings = (recording for recording in recordings)
        self._updates: Iterator[Update] = iter(())
        self._next: Update | None = None
        self._previous_end: datetime | None = None
        self._exhausted = False
        self._upcoming = executor.submit(next, self._recordings, None)

    async def peek(self) -> Update | None:
        """Return the next update, or None after the last.

        It waits if the next recording is not ready, and is safe to cancel.
        """
        while self._next is None:
            self._next = next(self._updates, None)
            if self._next is None:
                if self._exhausted:
                    break
                self._load(await asyncio.shield(asyncio.wrap_future(self._upcoming)))
        return self._next

    def pop(self) -> None:
        """Discard the update that `peek` returned."""
        self._next = None

    def _load(self, recording: Recording | None) -> None:
        previous_end = self._previous_end
        if recording is None:
            self._exhausted = True
            self._updates = iter([Update(previous_end - MILLISECOND + MARGIN, {"batch": ""})] if previous_end else [])
            return
        if recording.values.shape[1] != len(self._tags):
            raise UserError(
                f"Batch {recording.name} has {recording.values.shape[1]} columns. Give one for each of the"
                f" {len(self._tags)} tags."
            )
        if previous_end and recording.time_at(min(recording.time_h[0], 0)) <= previous_end:
            raise UserError(
                f"Batch {recording.name} starts in {self.vessel} before the previous batch has ended."
                " Start it later, or in another vessel."
            )
        self._updates = heapq.merge(
            self._play(recording, previous_end), _spectra(recording), key=lambda each: each.time
        )
        self._previous_end = recording.time_at(recording.time_h[-1]) + MILLISECOND
        self._upcoming = self._executor.submit(next, self._recordings, None)

    def _play(self, recording: Recording, previous_end: datetime | None) -> Iterator[Update]:
        """Yield the updates from the end of the previous batch, if there is one, to the end of this one."""
        start = recording.time_at(0)
        named = start - MARGIN
        events = []
        if previous_end:
            # After a quick turnaround the new id follows the old one directly.
            named = max(named, previous_end + MILLISECOND)
            if (cleared := previous_end - MILLISECOND + MARGIN) < named:
                events.append(Update(cleared, {"batch": ""}))
        events += [
            Update(named, {**recording.conditions, "batch": recording.name}),
            Update(start, {"running": True, "age": 0.0}),
        ]
        for age_h, row in zip(recording.time_h.tolist(), recording.values, strict=True):
            time = recording.time_at(age_h)
            while events and events[0].time <= time:
                yield events.pop(0)
            yield Update(time, dict(zip(self._tags, row.tolist(), strict=True), age=max((time - start) / HOUR, 0.0)))
        yield Update(recording.time_at(recording.time_h[-1]) + MILLISECOND, {"running": False, "age": 0.0})


def _spectra(recording: Recording) -> Iterator[Update]:
    if spectra := recording.spectra:
        for age_h, intensities in zip(spectra.time_h.tolist(), spectra.intensities, strict=True):
            yield Update(recording.time_at(age_h), {PROBE: intensities.tolist()})
