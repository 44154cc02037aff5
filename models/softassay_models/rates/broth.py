"""How the broth is diluted and fed, as the volume tag, the feed tags and a batch's conditions show it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softassay_models.data.arrays import Bools, Floats, forward_fill, previous_frame
from softassay_models.features.signal_choice import LEAST_WITHDRAWAL
from softassay_models.features.signals import BrothVolume

# The columns that `Broth.advance` gives: the litres fed so far, in all and by the feeds that hold the analytes; the
# volume in litres; the logarithm of the dilution that the volume shows; and the number of faulty frames so far.
FED, FED_WITH_ANALYTES, VOLUME, LOG_DILUTION, FAULTS = range(5)
COLUMNS = 5
# A totaliser that falls below this share of its last reading has been reset.
RESET_SHARE = 0.5
# A smaller change of the dilution within a window may be noise of the tag that shows it.
NOISE = 0.005


class Feed(NamedTuple):
    """A tag that shows a feed."""

    column: int
    litres: float | None
    """The litres in one of its units; for a flow, in one hour. None if that is not known."""
    is_total: bool = False
    holds_analytes: bool = True
    """Whether the conditions `feed_<analyte>` describe it."""


class Inflow(NamedTuple):
    """What flowed in between neighbouring points, as a share of the broth. Both arrays are (frames, points - 1)."""

    total: Floats
    with_analytes: Floats
    is_fed: Bools
    """(frames,): whether a feed that may hold the analytes ran in the window."""
    is_unknown: Bools
    """(frames,): whether a feed ran whose share of the broth is not known."""


@dataclass(frozen=True)
class Broth:
    """The tags that show a vessel's volume and feeds.

    The dilution rate is feed / volume where that can be computed, since it holds whatever is withdrawn, even in a
    chemostat. Otherwise it is the rise of the volume, in which a sudden fall counts as a withdrawal.
    """

    volume: int | None = None
    """The column of the volume tag."""
    volume_litres: float | None = None
    """The litres in one of its units. None if that is not known."""
    feeds: tuple[Feed, ...] = ()

    @property
    def _columns(self) -> list[int]:
        return [feed.column for feed in self.feeds] + ([] if self.volume is None else [self.volume])

    @property
    def state_size(self) -> int:
        return COLUMNS + BrothVolume.STATE_SIZE + len(self._columns)

    def advance(self, state: Floats, age: Floats, before: Floats, tags: Floats, sound: Bools, step_h: float) -> Floats:
        """Return the COLUMNS of the next frames, and update `state`, which starts as NaN.

        `age` and `before`, the age of the frame before, are (frames,). `tags` and `sound` are (frames, tags). A tag
        without a value counts with its last one.
        """
        last_row, volume_state, last_values = np.split(state, [COLUMNS, COLUMNS + BrothVolume.STATE_SIZE])
        rows, feeds = np.zeros((len(age), COLUMNS)), len(self.feeds)
        values = tags[:, self._columns]
        has_value = np.isfinite(values)
        has_value[:, feeds:] &= values[:, feeds:] > 0
        rows[:, FAULTS] = ~(has_value & sound[:, self._columns]).all(axis=1)
        values = forward_fill(values[None], has_value[None], last_values[None])[0]
        earlier = previous_frame(values[None], last_values[None])[0]
        for index, feed in enumerate(self.feeds):
            now, then = values[:, index], earlier[:, index]
            fed = np.where(now < RESET_SHARE * then, 0, now - then) if feed.is_total else now * (age - before)
            litres = np.nan_to_num(fed) * (feed.litres or 1)
            rows[:, FED] += litres
            rows[:, FED_WITH_ANALYTES] += litres * feed.holds_analytes
        rows[:] = np.nan_to_num(last_row) + np.cumsum(rows, axis=0)
        if self.volume is not None:
            rows[:, VOLUME], rows[:, LOG_DILUTION] = values[:, -1] * (self.volume_litres or 1), np.nan
            # The volume is followed from its first sound reading.
            if (read := np.isfinite(values[:, -1])).any():
                since = np.where(np.isnan(earlier[read, -1]), np.nan, before[read])
                follower = BrothVolume(-1, step_h, LEAST_WITHDRAWAL, 0)
                _, diluted = follower.advance(volume_state[None], age[None, read], since[None], values[None, read])
                rows[read, LOG_DILUTION] = np.log1p(diluted[0, :, 0])
        last_row[:], last_values[:] = rows[-1], values[-1]
        return rows

    def inflow(self, rows: Floats, kept: Floats, used: Bools, start_volume: float | None) -> Inflow:
        """Return the inflow between points, given their rows (frames, points, COLUMNS).

        `kept` (frames, points) is the dilution by additions, and `used` marks the intervals of each frame's window.
        """
        change = np.nan_to_num(np.diff(rows, axis=1)) * used[..., None]
        fed, with_analytes = change[..., FED], change[..., FED_WITH_ANALYTES]
        # This is NaN where the volume is not known in litres.
        litres = np.full(kept.shape, np.nan)
        if start_volume:
            litres = (start_volume + rows[..., FED]) / kept
        if self.volume_litres:
            litres = np.where(np.isnan(rows[..., VOLUME]), litres, rows[..., VOLUME])
        if not all(feed.litres for feed in self.feeds):
            litres[:] = np.nan
        litres = np.where(used, (litres[:, 1:] + litres[:, :-1]) / 2, 1)
        shares = fed / litres
        # A feed that falls, such as the weight of a bottle, is none that can be used.
        by_feed = (shares.sum(axis=1) >= -NOISE)[:, None] & bool(self.feeds)
        has_volume = np.isfinite(rows[:, -1, LOG_DILUTION]) & (self.volume is not None)
        # The volume tag shows the additions too, which the estimates already allow for.
        rise = (change[..., LOG_DILUTION] + np.diff(np.log(kept), axis=1) * used) * has_volume[:, None]
        ran = fed.any(axis=1)
        if self.feeds:
            is_fed = np.count_nonzero(with_analytes, axis=1) > 0
            share_with_analytes = with_analytes.sum(axis=1) / np.where(ran, fed.sum(axis=1), np.inf)
        else:
            is_fed, share_with_analytes = rise.sum(axis=1) > NOISE, np.ones(len(rows))
        return Inflow(
            np.where(by_feed, shares, rise),
            np.where(by_feed, with_analytes / litres, rise * share_with_analytes[:, None]),
            is_fed,
            ran & ~by_feed[:, 0] & ~has_volume,
        )
