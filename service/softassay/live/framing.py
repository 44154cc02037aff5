"""Turning readings into frames. A frame stamped t covers the step that ends at t."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import itemgetter
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from softassay.config.vessels import Tag
from softassay.live.carried_counts import CarriedCounts
from softassay.live.condition_signals import is_condition
from softassay.live.held_spectra import HeldSpectrum
from softassay.live.held_values import BAD, NEVER, HeldValue
from softassay.store.frames import Frames, FrameSpectra, joined_spectra
from softassay.store.spectra import Spectrum

Reading = tuple[int, int | str, float | str | Spectrum | None, int, int]
"""When it takes effect, its channel, value and status, and its own timestamp, which may be older.

A channel is a tag's index, or the name of a signal about batches.
"""
LINK_LOST = "link lost"
"""The channel of a reading that ends every held value."""
_TIME = itemgetter(0)
_NO_SPECTRA: FrameSpectra = MappingProxyType({})


class Signal(NamedTuple):
    """The value of a signal about batches, such as the batch id."""

    value: float | str
    since: int
    """When it took this value or, for a condition, when the value was last given."""


class Frame(NamedTuple):
    """All of a vessel's tags and signals at the end of one step."""

    time: int
    values: list[float]
    statuses: bytes
    signals: dict[str, Signal]
    spectra: FrameSpectra = _NO_SPECTRA
    """Those that it holds, and all that arrived in its step."""


def as_arrays(closed: Sequence[Frame]) -> Frames:
    statuses = np.frombuffer(bytearray().join(frame.statuses for frame in closed), np.uint8).reshape(len(closed), -1)
    time, values = np.array([frame.time for frame in closed]), np.array([frame.values for frame in closed])
    return Frames(time, values, statuses, joined_spectra([frame.spectra for frame in closed if frame.spectra]))


class Framer:
    """Collects one vessel's readings, and closes frames as the source's time passes."""

    def __init__(self, tags: Sequence[Tag], step: int, last_frame: int | None = None, pushed: bool = False) -> None:
        self.step, self.last_frame, self.pushed = step, last_frame, pushed
        self.held = [HeldSpectrum(tag) if tag.kind == "spectrum" else HeldValue(tag) for tag in tags]
        self.probes = {column: held for column, held in enumerate(self.held) if isinstance(held, HeldSpectrum)}
        self._not_levels = [(column, held) for column, held in enumerate(self.held) if held.kind != "level"]
        self.carried = {
            column: CarriedCounts(held) for column, held in enumerate(self.held) if pushed and held.tag.kind == "total"
        }
        """By the column of each totaliser, for a vessel that may get a backlog."""
        self.signals: dict[str, Signal] = {}
        self.pending: list[Reading] = []
        self.linked = False
        self._lost_at = NEVER

    @property
    def known_until(self) -> int | None:
        """The time from which history is needed after an outage."""
        return self.last_frame if self._lost_at == NEVER else self._lost_at

    def receive(self, readings: Iterable[Reading]) -> None:
        """Queue live readings. Those after a loss of the link follow it, even if the source's clock stood still."""
        lost_at = self._lost_at
        self.pending += [each if each[0] >= lost_at else (lost_at, *each[1:]) for each in readings]

    def fill(self, readings: list[Reading]) -> None:
        """Queue readings from history. At the same instant they follow the loss of the link, and live ones follow."""
        lost = max((at + 1 for at, each in enumerate(self.pending) if each[1] == LINK_LOST), default=0)
        self.pending[lost:lost] = readings

    def lose_link(self, at: int) -> None:
        """Record that no value is known after `at`, until the next reading."""
        self._lost_at = at + 1
        # A reading that came before the loss but is stamped later would pass for the link's return, and hold for the
        # whole outage.
        self.pending = [each for each in self.pending if each[0] <= at or each[1] == LINK_LOST]
        self.pending.append((at + 1, LINK_LOST, None, BAD, at + 1))

    def end_held_values(self) -> None:
        """Lose the link at once, directly after the last frame."""
        last = self.last_frame or 0
        self._apply([(last + 1, LINK_LOST, None, BAD, last + 1)], last)

    def close(self, until: int, limit: int) -> list[Frame]:
        """Close for good the frames that end before `until`, at most `limit` of them. An outage has no frames."""
        if (
            self.linked
            and self.last_frame is not None
            and self.last_frame + self.step - self.last_frame % self.step >= until
        ):
            return []
        self.pending.sort(key=_TIME)
        closed: list[Frame] = []
        taken = 0
        while len(closed) < limit:
            after = NEVER if self.last_frame is None else self.last_frame
            if not self.linked:
                if taken == len(self.pending):
                    break
                after = max(after, self.pending[taken][0] - 1)
            end = after - after % self.step + self.step
            if end >= until:
                break
            first, taken = taken, bisect_right(self.pending, end, taken, key=_TIME)
            self._apply(self.pending[first:taken], end - self.step)
            values, statuses = [held.value for held in self.held], [held.status for held in self.held]
            for column, held in self._not_levels:
                values[column], statuses[column] = held.close(end - self.step, end)
            if self.linked:
                closed.append(Frame(end, values, bytes(statuses), self.signals, self._hand_over_spectra()))
                self.last_frame = end
                for record in self.carried.values():
                    record.note(end)
        del self.pending[:taken]
        return closed

    def _hand_over_spectra(self) -> FrameSpectra:
        if not (probes := self.probes.items()):
            return _NO_SPECTRA
        return {(column, each.time): each for column, held in probes for each in reversed(held.hand_over())}

    def _apply(self, readings: Sequence[Reading], opened: int) -> None:
        """Take in the readings of the frame that began at `opened`."""
        for at, channel, value, status, stamp in readings:
            if isinstance(channel, int):
                if isinstance(value, Spectrum):
                    self.probes[channel].take(at, replace(value, time=min(stamp, at)), status, self.pushed)
                elif at >= (held := self.held[channel]).stamp:
                    held.stamp = at
                    held.set(at, None if isinstance(value, str) else value, status, opened)
            elif channel == LINK_LOST:
                self._end_values(at, opened)
            elif value is None or status == BAD or isinstance(value, Spectrum):
                self.signals = {name: signal for name, signal in self.signals.items() if name != channel}
            elif (old := self.signals.get(channel)) is None or (
                stamp >= old.since and (old.value != value or is_condition(channel))
            ):
                # Closed frames share the old dictionary, so it is replaced and never changed.
                self.signals = self.signals | {channel: Signal(value, stamp)}
        if readings:
            self.linked = readings[-1][1] != LINK_LOST

    def _end_values(self, at: int, opened: int) -> None:
        # A server shows its conditions again after an outage, but a program may push them only once.
        self.signals = {name: each for name, each in self.signals.items() if self.pushed and is_condition(name)}
        for held in self.held:
            held.stamp = NEVER
            held.set(at, None, BAD, opened)

    def save_state(self, names: Sequence[str]) -> dict[str, Any]:
        """The state that `load_state` needs to go on from the last frame, as JSON."""
        tags = {name: held.save_state() for name, held in zip(names, self.held, strict=True)}
        carried = {names[column]: record.save_state() for column, record in self.carried.items()}
        return {"tags": tags, "signals": self.signals, "linked": self.linked, "carried": carried}

    def load_state(self, names: Sequence[str], memory: dict[str, Any]) -> None:
        """Go on from what `save_state` gave."""
        self.linked = memory["linked"]
        self.signals = {name: Signal(*signal) for name, signal in memory["signals"].items()}
        for name, held in zip(names, self.held, strict=True):
            if saved := memory["tags"].get(name):
                held.load_state(saved)
        for column, record in self.carried.items():
            record.load_state(memory.get("carried", {}).get(names[column]), self.last_frame or 0)
