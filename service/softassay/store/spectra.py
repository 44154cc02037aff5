"""Raw spectra in the database. Each is known by its vessel, its probe and its own time."""

import hashlib
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sqlalchemy import Connection, Row, Select, insert, select

from softassay.common.times import HOUR
from softassay.store.tables import axes, spectra
from softassay_models.data.arrays import Floats
from softassay_models.data.spectra import Intensities, Spectra

T = TypeVar("T")

PAGE_SPECTRA = 256
FLOAT_BYTES = 4


@dataclass(frozen=True, eq=False, slots=True)
class Spectrum:
    """One spectrum of a probe."""

    time: int
    axis: Floats
    """(channels,), rising. Spectra with the same axis usually share the array."""
    intensities: Intensities
    """(channels,), NaN where a channel has no value."""

    @classmethod
    def of(cls, time: int, axis: Floats, intensities: ArrayLike) -> "Spectrum":
        """Take a spectrum whose axis may fall. A number that is too large for single precision has no value."""
        with np.errstate(over="ignore"):
            values = np.array(intensities, np.float32)
        values[np.isinf(values)] = np.nan
        return cls(time, axis, values) if axis[0] < axis[-1] else cls(time, axis[::-1], values[::-1])

    def has_same_content(self, other: "Spectrum") -> bool:
        return np.array_equal(self.axis, other.axis) and np.array_equal(
            self.intensities, other.intensities, equal_nan=True
        )


def by_axis(found: Iterable[Spectrum], started_at: int) -> Iterator[Spectra]:
    """Stack each run of spectra that have the same axis, with their ages in a batch that began at `started_at`."""
    for _, group in groupby(found, key=lambda each: each.axis.tobytes()):
        run = list(group)
        ages = (np.array([each.time for each in run]) - started_at) / HOUR
        yield Spectra(run[0].axis, ages, np.array([each.intensities for each in run]))


def add_spectra(db: Connection, vessel_id: int, probe: str, new: Iterable[Spectrum]) -> None:
    """Store spectra. Where the probe has one at that time already, the first one stays."""
    own = spectra.c.vessel_id == vessel_id, spectra.c.probe == probe
    axis_id = cache(partial(_store_axis, db))
    for page in _pages(new):
        by_time = {each.time: each for each in reversed(page)}
        known = set(db.scalars(select(spectra.c.time).where(*own, spectra.c.time.in_(by_time))))
        rows = [
            {
                "vessel_id": vessel_id,
                "probe": probe,
                "time": time,
                "axis_id": axis_id(by_time[time].axis.astype("<f8").tobytes()),
                "intensities": _compress(by_time[time].intensities),
            }
            for time in sorted(by_time.keys() - known)
        ]
        if rows:
            db.execute(insert(spectra), rows)


def spectrum_times(db: Connection, vessel_id: int, probe: str, first: int, last: int) -> list[int]:
    """Return the times of a probe's spectra from `first` to `last`, both included, oldest first."""
    query = _select(vessel_id, probe).with_only_columns(spectra.c.time)
    return list(db.scalars(query.where(spectra.c.time.between(first, last))))


def read_spectra(db: Connection, vessel_id: int, probe: str, first: int, last: int) -> Iterator[Spectrum]:
    """Yield a probe's spectra from `first` to `last`, both included, oldest first. They are read a page at a time."""
    return spectra_at(db, vessel_id, probe, spectrum_times(db, vessel_id, probe, first, last))


def spectra_at(db: Connection, vessel_id: int, probe: str, times: Collection[int]) -> Iterator[Spectrum]:
    """Yield those spectra of a probe that have these times, oldest first. They are read a page at a time."""
    axis_of = cache(partial(_load_axis, db))
    for page in _pages(sorted(times)):
        yield from _from_rows(db.execute(_select(vessel_id, probe).where(spectra.c.time.in_(page))).all(), axis_of)


def newest_spectrum(db: Connection, vessel_id: int, probe: str) -> Spectrum | None:
    newest = _select(vessel_id, probe).order_by(None).order_by(spectra.c.time.desc()).limit(1)
    return next(_from_rows(db.execute(newest).all(), partial(_load_axis, db)), None)


def _pages(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while page := list(islice(remaining, PAGE_SPECTRA)):
        yield page


def _select(vessel_id: int, probe: str) -> Select[Any]:
    return select(spectra).where(spectra.c.vessel_id == vessel_id, spectra.c.probe == probe).order_by(spectra.c.time)


def _from_rows(rows: Sequence[Row[Any]], axis_of: Callable[[int], Floats]) -> Iterator[Spectrum]:
    return (Spectrum(row.time, axis_of(row.axis_id), _decompress(row.intensities)) for row in rows)


def _store_axis(db: Connection, positions: bytes) -> int:
    axis_id = int.from_bytes(hashlib.sha256(positions).digest()[:7])
    if db.scalar(select(axes.c.id).where(axes.c.id == axis_id)) is None:
        db.execute(insert(axes).values(id=axis_id, positions=positions))
    return axis_id


def _load_axis(db: Connection, axis_id: int) -> Floats:
    return np.frombuffer(db.execute(select(axes.c.positions).where(axes.c.id == axis_id)).scalar_one(), "<f8")


def _compress(intensities: Intensities) -> bytes:
    """Neighbouring channels have similar high bytes, so all first bytes are put together, then all second ones."""
    by_channel = np.ascontiguousarray(intensities, "<f4").view(np.uint8).reshape(-1, FLOAT_BYTES)
    return zlib.compress(by_channel.T.tobytes(), 1)


def _decompress(content: bytes) -> Intensities:
    by_byte = np.frombuffer(zlib.decompress(content), np.uint8).reshape(FLOAT_BYTES, -1)
    return np.frombuffer(by_byte.T.tobytes(), "<f4")
