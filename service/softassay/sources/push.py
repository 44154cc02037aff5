"""Pushed readings. They are checked and journalled before they are acknowledged, and reach the engine from there."""

import asyncio
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from msgspec import msgpack
from sqlalchemy import Connection

from softassay.common import times
from softassay.common.errors import Conflict, UserError
from softassay.config.plant import Plant
from softassay.config.sources import PushSource
from softassay.live.clock_watch import MAX_AHEAD
from softassay.live.condition_signals import condition_channel
from softassay.live.journal_units import with_units
from softassay.live.lifecycle import AGE, ID, RECIPE
from softassay.live.push_rhythm import DEFAULT_TIMEOUT
from softassay.live.pushed_rows import PushedSpectrum
from softassay.live.queries import journal, rhythms
from softassay.live.state import VesselState
from softassay.preparation.conditions import ConditionRecord
from softassay.preparation.stored_conditions import tag_condition
from softassay.sources.base import Source
from softassay.sources.pushed_spectra import ProbeSpectra, SpectrumWithAxis
from softassay.store.frames import unframed_spans
from softassay.store.vessels import StoredVessel, find_vessel

ROWS_PER_ENTRY, SPECTRUM_BYTES_PER_ENTRY = 1000, 2 * 2**20


class PushReceiver(Source):
    """A source whose readings any instance or command may put into the journal."""

    def take_up(self, vessel: VesselState) -> None:
        self.runtime.journal.follow(vessel, self.runtime.plant.push_sources[self.name])

    def let_go(self, vessel: VesselState) -> None:
        self.runtime.journal.unfollow(vessel)

    async def run(self) -> None:
        """Only wait: the updater reads the journal for all push sources together."""
        await asyncio.Future()


@dataclass(slots=True)
class Row:
    """The readings of one vessel at one time."""

    time: int
    values: Mapping[str, float | PushedSpectrum | None]
    """By tag. None ends a held value; a tag that is left out keeps it."""
    uncertain: Sequence[str] = ()
    signals: dict[str, float | str] = field(default_factory=dict)


def batch_signals(batch: str | None, time_h: float | None, recipe: str | None) -> dict[str, float | str]:
    return {name: value for name, value in ((ID, batch), (AGE, time_h), (RECIPE, recipe)) if value is not None}


def condition_signals(records: Iterable[ConditionRecord]) -> dict[str, float | str]:
    return {condition_channel(record.name, record.unit): record.value for record in records}


class RowValues:
    """Sorts the values of one push's rows into those of tags, and the signals of the vessel's conditions."""

    def __init__(self, plant: Plant, vessel: str) -> None:
        self._plant, self._vessel, self._conditions = plant, vessel, plant.vessel(vessel).conditions
        self._probes = {name: ProbeSpectra(name, vessel, tag) for name, tag in plant.vessel(vessel).probes.items()}
        self._plain_tags = plant.vessel(vessel).tags.keys() - self._probes.keys() - self._conditions.keys()
        # A program may repeat its conditions in every row.
        self._signal = cache(self._checked_signal)

    def _checked_signal(self, name: str, value: float | str) -> dict[str, float | str]:
        return condition_signals([tag_condition(self._plant, name, self._conditions[name], value)])

    def split(
        self, given: Mapping[str, float | str | list[float | None] | SpectrumWithAxis | None]
    ) -> tuple[dict[str, float | PushedSpectrum | None], dict[str, float | str]]:
        values: dict[str, float | PushedSpectrum | None] = {}
        signals: dict[str, float | str] = {}
        for name, value in given.items():
            if isinstance(value, float) and name in self._plain_tags:
                values[name] = value
            elif name in self._probes and value is not None:
                values[name] = self._probes[name].checked(value)
            elif isinstance(value, list | SpectrumWithAxis):
                raise UserError(
                    f"{name} is given as a spectrum, but {self._vessel} has no such probe "
                    f'(its probes: {", ".join(self._probes) or "none"}); a probe is a tag with kind = "spectrum"'
                )
            elif name in self._conditions:
                if value is not None and value != "":
                    signals |= self._signal(name, value)
            elif isinstance(value, str):
                raise UserError(
                    f"{name} of {self._vessel} is given as text. A tag needs a valid number, and a condition must be "
                    f"listed under vessels.{self._vessel}.conditions in plant.toml"
                )
            else:
                values[name] = value
        return values, signals


def push_source(plant: Plant, vessel: str) -> PushSource:
    if source := plant.push_sources.get(plant.vessel(vessel).source):
        return source
    raise Conflict(f'{vessel} takes its readings from OPC UA; use a vessel whose source has kind = "push"')


@dataclass(frozen=True)
class PackedRows:
    """A vessel's rows, checked and encoded before the transaction so that it is short."""

    vessel: str
    step: int
    times: list[int]
    chunks: list[journal.Chunk]
    trust_clock: bool

    def push(self, db: Connection) -> int:
        """Journal the rows. Return how many are late: their frame is stored already, and stays as it is.

        A row that lies in a gap, or before the vessel's first frame, is not late.
        """
        vessel = find_vessel(db, self.vessel)
        self._learn_rhythm(db, vessel)
        journal.append(db, vessel.id, self.chunks)
        if not (old := self.times[: bisect_right(self.times, vessel.last_frame or 0)]):
            return 0
        gaps = unframed_spans(db, vessel.id, old[0], old[-1])
        in_gaps = (old[bisect_right(old, gap.after) : bisect_right(old, gap.until)] for gap in gaps)
        filling = sum(gap.holds(time, self.step) for gap, rows in zip(gaps, in_gaps, strict=True) for time in rows)
        return len(old) - filling

    def _learn_rhythm(self, db: Connection, vessel: StoredVessel) -> None:
        """Count this push if it is live. A backlog, or a push that is sent again, says nothing about the rhythm."""
        now, newest = times.now(), max(journal.newest_reading(db, vessel.id) or 0, vessel.last_frame or 0)
        if self.times[-1] > newest and (self.trust_clock or now - self.times[-1] < DEFAULT_TIMEOUT):
            rhythms.learn(db, vessel.id, now, spacing=self.times[bisect_right(self.times, newest)] - newest)


def _rows_per_entry(rows: Sequence[Row], probes: Iterable[str]) -> int:
    """Entries are read many at a time, so those with spectra have fewer rows."""
    spectra = (value for name in probes for row in rows if isinstance(value := row.values.get(name), PushedSpectrum))
    spectrum_bytes = sum(len(each.axis) + len(each.intensities) for each in spectra)
    return max(2, min(ROWS_PER_ENTRY, len(rows) * SPECTRUM_BYTES_PER_ENTRY // (spectrum_bytes + 1)))


def pack(plant: Plant, vessel: str, rows: Sequence[Row]) -> PackedRows:
    source, tags = push_source(plant, vessel), plant.vessels[vessel].tags
    if unknown := set().union(*(row.values for row in rows), *(row.uncertain for row in rows)) - tags.keys():
        names = ", ".join(sorted(unknown))

        def has_them(file: Plant) -> bool:
            edited = file.vessels.get(vessel)
            return edited is not None and unknown <= {*edited.tags, *edited.conditions}

        missing = f"{vessel} has no tag {names} (its tags: {', '.join(tags)})"
        raise UserError(plant.unapplied.explain(f"the tag {names} of {vessel}", has_them, missing))
    rows = sorted(rows, key=lambda row: row.time)
    if not source.trust_clock and rows[-1].time > times.now() + MAX_AHEAD:
        raise UserError(
            f"{times.show(rows[-1].time, plant.timezone)} is in the future; check the clock and the time zone, "
            "or set trust_clock = true on a simulated source"
        )
    chunks, size = [], _rows_per_entry(rows, plant.vessels[vessel].probes)
    for first in range(0, len(rows), size):
        part = rows[first : first + size]
        readings = [(row.time, row.values, row.uncertain, row.signals) for row in part]
        chunks.append(journal.Chunk(part[-1].time, msgpack.encode(with_units(readings, tags))))
    return PackedRows(vessel, plant.step, [row.time for row in rows], chunks, source.trust_clock)
