"""Frames in the database, and a batch's frames as arrays."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, func, insert, select

from softassay.common.errors import UserError
from softassay.common.times import FOREVER
from softassay.common.units import linear
from softassay.config.vessels import Vessel
from softassay.store.inserting import insert_columns
from softassay.store.spectra import Spectrum
from softassay.store.tables import fills, frames, gaps, layouts, vessels
from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.estimates import Quality

PAGE_FRAMES = 8192
BEFORE_ALL = -FOREVER

FrameSpectra = Mapping[tuple[int, int], Spectrum]
"""Spectra by their probe's column and their time."""


def joined_spectra(parts: Sequence[FrameSpectra]) -> FrameSpectra:
    """Of two spectra with the same probe and time, the first one counts."""
    return {key: spectrum for part in reversed(parts) for key, spectrum in part.items()}


class LayoutTag(NamedTuple):
    """One tag of a layout. Its fields are stored in this order."""

    name: str
    unit: str | None
    kind: str


@dataclass(frozen=True)
class Layout:
    """The tags of a frame, in order."""

    tags: tuple[LayoutTag, ...]

    @classmethod
    def of(cls, vessel: Vessel) -> "Layout":
        return cls(tuple(LayoutTag(name, tag.unit, tag.kind) for name, tag in vessel.tags.items()))

    @classmethod
    def load(cls, db: Connection, layout_id: int) -> "Layout":
        stored = db.execute(select(layouts.c.tags).where(layouts.c.id == layout_id)).scalar_one()
        return cls(tuple(LayoutTag(*tag) for tag in stored))

    @cached_property
    def id(self) -> int:
        """A hash of the tags, so that the same layout always has the same id."""
        return int.from_bytes(hashlib.sha256(json.dumps(self.tags).encode()).digest()[:7])

    @cached_property
    def names(self) -> list[str]:
        return [tag.name for tag in self.tags]

    @cached_property
    def totals(self) -> Ints:
        """The columns of the totalisers."""
        return np.flatnonzero([tag.kind == "total" for tag in self.tags])

    @cached_property
    def probes(self) -> dict[str, int]:
        """The column of each probe. Its number in a frame is the time of a spectrum, and no process value."""
        return {tag.name: column for column, tag in enumerate(self.tags) if tag.kind == "spectrum"}

    def store(self, db: Connection) -> None:
        """Store the layout, unless it is there already."""
        if db.scalar(select(layouts.c.id).where(layouts.c.id == self.id)) is None:
            db.execute(insert(layouts).values(id=self.id, tags=self.tags))


@dataclass(frozen=True)
class Frames:
    """Consecutive frames of one vessel: times (frames,), and values and statuses (frames, tags)."""

    time: Ints
    values: Floats
    statuses: Ints
    spectra: FrameSpectra = field(default_factory=dict)
    """Where the engine needs them: at least the spectra that these frames hold."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, index: Any) -> "Frames":
        return Frames(self.time[index], self.values[index], self.statuses[index], self.spectra)

    @classmethod
    def joined(cls, parts: Sequence["Frames"]) -> "Frames":
        time, values, statuses = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("time", "values", "statuses")
        )
        return cls(time, values, statuses, joined_spectra([part.spectra for part in parts]))

    def in_layout(self, old: Layout, new: Layout) -> "Frames":
        """The same frames in another layout, as after a change of plant.toml. A tag that does not fit has no value."""
        values = np.full((len(self), len(new.tags)), np.nan)
        statuses = np.full(values.shape, Quality.BAD, np.uint8)
        for column, tag in enumerate(new.tags):
            if tag.name not in old.names or (tag.name in old.probes) != (tag.name in new.probes):
                continue
            source = old.names.index(tag.name)
            unit = old.tags[source].unit
            try:
                scale, offset = linear(unit, tag.unit)
            except UserError:
                continue
            values[:, column], statuses[:, column] = self.values[:, source] * scale + offset, self.statuses[:, source]
        return Frames(self.time, values, statuses)


def insert_frames(db: Connection, parts: Sequence[tuple[int, Layout, Frames]]) -> None:
    """Store frames, each part with the id of its vessel and its layout."""
    vessel_ids, of_parts, new = zip(*parts, strict=True)
    counts = [len(part) for part in new]
    columns = {
        "vessel_id": np.repeat(vessel_ids, counts),
        "time": np.concatenate([part.time for part in new]),
        "layout_id": np.repeat([layout.id for layout in of_parts], counts),
        "readings": np.array([row.tobytes() for part in new for row in part.values.astype("<f8")], object),
        "statuses": np.array([row.tobytes() for part in new for row in part.statuses.astype(np.uint8)], object),
    }
    insert_columns(db, frames, columns)


def last_layout(db: Connection, vessel_id: int, until: int) -> Layout:
    """The layout of the vessel's last frame by `until`. It is empty if there is none."""
    newest = select(frames.c.layout_id).where(frames.c.vessel_id == vessel_id, frames.c.time <= until)
    layout_id = db.scalar(newest.order_by(frames.c.time.desc()).limit(1))
    return Layout(()) if layout_id is None else Layout.load(db, layout_id)


def frames_of(rows: Iterable[Sequence[Any]]) -> Frames:
    """Frames from database rows of one layout, which end with time, layout_id, readings and statuses."""
    *_, times, _, readings, statuses = zip(*rows, strict=True)
    return Frames(
        np.array(times),
        np.frombuffer(b"".join(readings), "<f8").reshape(len(times), -1),
        np.frombuffer(b"".join(statuses), np.uint8).reshape(len(times), -1),
    )


def frame_end(time: int, step: int) -> int:
    """The time of the frame that a reading at `time` belongs to."""
    return time + -time % step


class Gap(NamedTuple):
    """A span without frames, as the times of the frames before and after it, or BEFORE_ALL if none is before."""

    after: int
    until: int
    is_open: bool = False
    """Whether it follows the vessel's last frame, so that the frame at `until` is yet to come."""

    def holds(self, time: int, step: int) -> bool:
        """Whether a reading at `time` belongs to one of the frames that are missing."""
        return self.after < time and frame_end(time, step) < self.until


def gaps_between(db: Connection, vessel_id: int, first: int, last: int) -> list[Gap]:
    """The vessel's outages that touch the span from `first` to `last`, oldest first."""
    query = select(gaps.c.after, gaps.c.until).where(gaps.c.vessel_id == vessel_id).order_by(gaps.c.after)
    return [Gap(*row) for row in db.execute(query.where(gaps.c.until > first, gaps.c.after < last))]


def count_frames(db: Connection, vessel_id: int, after: int, until: int) -> int:
    own = frames.c.vessel_id == vessel_id, frames.c.time > after, frames.c.time <= until
    return db.execute(select(func.count()).where(*own)).scalar_one()


def first_frame(db: Connection, vessel_id: int) -> int | None:
    first: int | None = db.scalar(select(func.min(frames.c.time)).where(frames.c.vessel_id == vessel_id))
    return first


def unframed_spans(db: Connection, vessel_id: int, first: int, until: int) -> list[Gap]:
    """The vessel's outages between two times, with the time before its first frame and that after its last."""
    last_frame = db.scalar(select(vessels.c.last_frame).where(vessels.c.id == vessel_id))
    spans = gaps_between(db, vessel_id, first, until)
    if (earliest := first_frame(db, vessel_id)) is not None:
        # Retention deletes the frames before an outage sooner than its record.
        spans = [Gap(BEFORE_ALL, earliest), *(gap for gap in spans if gap.after >= earliest)]
    if last_frame is None or last_frame < until:
        spans.append(Gap(BEFORE_ALL if last_frame is None else last_frame, until, is_open=True))
    return spans


def filled_spans(db: Connection, vessel_id: int, first: int, last: int) -> list[tuple[int, int]]:
    """The first and last time of each run of frames that came from the source's history."""
    own = fills.c.vessel_id == vessel_id, fills.c.last >= first, fills.c.first <= last
    return [(row.first, row.last) for row in db.execute(select(fills).where(*own).order_by(fills.c.first))]


def read_frames(
    db: Connection, vessel_id: int, layout: Layout, first: int, last: int, page: int = PAGE_FRAMES
) -> Iterator[Frames]:
    """The vessel's frames from `first` to `last`, both included, in pages and in `layout`."""
    query = select(frames.c.time, frames.c.layout_id, frames.c.readings, frames.c.statuses)
    query = query.where(frames.c.vessel_id == vessel_id, frames.c.time <= last).order_by(frames.c.time).limit(page)
    while rows := db.execute(query.where(frames.c.time >= first)).all():
        parts = []
        for layout_id, group in groupby(rows, key=lambda row: row[1]):
            part = frames_of(group)
            parts.append(part if layout_id == layout.id else part.in_layout(Layout.load(db, layout_id), layout))
        yield Frames.joined(parts)
        first = rows[-1].time + 1
