"""Filling an outage, or the part of a batch before the service connected, from the server's history."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter
from statistics import median_low

from asyncua.ua.uaerrors import UaStatusCodeError

from softassay.common import times
from softassay.common.cancellation import time_limit
from softassay.common.wording import counted, first_few
from softassay.live.condition_signals import is_condition
from softassay.live.framing import LINK_LOST, Reading
from softassay.live.held_values import BAD
from softassay.live.lifecycle import AGE, HARVESTED, ID, INOCULATED
from softassay.sources.opcua.history_read import HistoryReader, nodes_with_history
from softassay.sources.opcua.items import Item
from softassay.sources.opcua.node_clocks import NodeClocks
from softassay.sources.opcua.session import Session
from softassay.store.spectra import Spectrum

MAX_FRAMES = 200_000
FIRST_SPAN_STEPS = 6
# If none of a vessel's tags has a value for this many of their usual spacings, the server was not recording.
SILENT_SPACINGS = 5
MAX_NODES_NAMED = 5


@dataclass
class Filling:
    """What the server's history gave, and what it did not."""

    readings: dict[str, list[Reading]] = field(default_factory=dict)
    """By vessel, for those that can be filled."""
    missing: dict[str, str] = field(default_factory=dict)
    """Why a tag's node has no value in some or all of the time to fill."""
    unread: int = 0
    """How much of the oldest time was not reached, in ms."""

    @property
    def notice(self) -> str | None:
        """Say what is missing, if anything is."""
        parts = []
        if self.missing:
            named = first_few([f"{node} ({reason})" for node, reason in self.missing.items()], MAX_NODES_NAMED)
            parts.append(f"values of {counted(len(self.missing), 'node')} are missing: {named}")
        if self.unread:
            parts.append(
                f"the oldest {times.show_duration(self.unread)} could not be read in time and stay a gap; "
                "the source's history setting allows more time"
            )
        return f"the last filling from the server's history is incomplete: {'; '.join(parts)}" if parts else None


async def fill_gaps(
    session: Session,
    items: Sequence[Item],
    clocks: NodeClocks,
    known: Mapping[str, int | None],
    until: int,
    step: int,
    budget: int,
) -> Filling:
    """Return each vessel's readings between its `known` time and `until`, and what is missing from them.

    The history is read backwards from `until` in spans that double, for at most `budget` ms. If the time runs out,
    the oldest part therefore stays a gap. A vessel without a `known` time is filled from the start of its batch.
    """
    earliest = until - MAX_FRAMES // len(known) * step
    # With no frame missing, there is nothing to fill.
    wanted = {name for name, time in known.items() if time is None or time // step < until // step}
    needed = [item for item in items if any(target.vessel in wanted for target in item.targets)]
    found: dict[str, list[Reading]] = {}
    since, reached, reader = {}, until, None
    with suppress(UaStatusCodeError):
        async with time_limit(budget / times.SECOND):
            resolved, _ = session.resolve_all([item.node for item in needed] if budget else [])
            if not (recorded := await nodes_with_history(session, resolved)):
                return Filling()
            reader = await HistoryReader.open(session, recorded, clocks)
            # What the batch signals show now has held since their timestamps, whether or not they have a history.
            signals = [item for item in needed if item.node in resolved and isinstance(item.targets[0].channel, str)]
            for item, value in zip(signals, await session.read([resolved[item.node] for item in signals]), strict=True):
                stamp = clocks.time_of_present(item.node, value)
                item.read(value, stamp, stamp, found)
            since = {name: max(known[name] or _batch_start(found.get(name, []), until), earliest) for name in wanted}
            found = {name: _backdated(shown) for name, shown in found.items()}
            span, oldest = FIRST_SPAN_STEPS * step, min(since.values())
            while reached > oldest:
                first = max(oldest, reached - span)
                asked = [
                    item
                    for item in needed
                    if item.node in recorded and any(since.get(each.vessel, until) < reached for each in item.targets)
                ]
                histories = await reader.read_span({item.node for item in asked}, first, reached)
                for item in asked:
                    for stamp, value in histories.get(item.node, []):
                        item.read(value, stamp, stamp, found)
                reached, span = first, 2 * span
    filling = Filling(unread=reached - min([reached, *since.values()]))
    for name, time in since.items():
        if readings := _recorded_stretches(found.get(name, []), max(time, reached), until, step):
            filling.readings[name] = readings
    if reader:
        filling.missing = _missing(needed, filling.readings, reader, step)
    return filling


def _missing(
    items: Sequence[Item], filled: Mapping[str, list[Reading]], reader: HistoryReader, step: int
) -> dict[str, str]:
    """Say why each node that was refused, or whose tag has no value in its vessel's first filled frame, is missing."""
    at_start = {
        name: {each[1] for each in readings if each[0] <= readings[0][0] + step} for name, readings in filled.items()
    }
    missing = dict(reader.problems)
    for item in items:
        for vessel, channel, _ in item.targets:
            if isinstance(channel, int) and vessel in at_start and channel not in at_start[vessel]:
                reason = "its history begins later" if item.node in reader.nodes else "it has no history"
                missing.setdefault(item.node, reason)
    return missing


def _batch_start(signals: list[Reading], otherwise: int) -> int:
    """Return the batch's start: from the age tag, else the time of the inoculation signal, else that of the id."""
    shown = {
        channel: (value, stamp) for _, channel, value, _, stamp in signals if value and not isinstance(value, Spectrum)
    }
    if AGE in shown:
        age_h, stamp = shown[AGE]
        return stamp - round(float(age_h) * times.HOUR)
    return next((shown[signal][1] for signal in (INOCULATED, ID) if signal in shown), otherwise)


def _backdated(signals: list[Reading]) -> list[Reading]:
    """Move the batch's signals back to the inoculation, if an age tag dates it. They have held since then."""
    if not any(channel == AGE and value for _, channel, value, _, _ in signals):
        return signals
    start = _batch_start(signals, 0)
    moved: list[Reading] = []
    for at, channel, value, status, stamp in signals:
        if channel == HARVESTED or is_condition(channel):
            moved.append((at, channel, value, status, stamp))
        elif channel == AGE:
            # An age means something only together with its own timestamp.
            moved.append((min(at, start), channel, value, status, stamp))
        else:
            moved.append((min(at, start), channel, value, status, min(stamp, start)))
    return moved


def _recorded_stretches(readings: list[Reading], since: int, until: int, step: int) -> list[Reading]:
    """Prepare one vessel's history for the framer.

    The history is cut into the stretches in which the server was recording. Each stretch begins with the latest value
    of every channel, and the link counts as lost between stretches.
    """
    readings = sorted((each for each in readings if each[0] < until), key=itemgetter(0))
    stamps = sorted({each[0] for each in readings if isinstance(each[1], int) and each[0] >= since})
    if not stamps:
        return []
    spacing = median_low([later - time for time, later in pairwise(stamps)] or [0])
    silence = max(2 * step, SILENT_SPACINGS * spacing)
    edges = [since, *stamps, until]
    breaks = [(time, later) for time, later in pairwise(edges) if later - time > silence]
    starts = [since, *(later for _, later in breaks)]
    ends = [*(time for time, _ in breaks), until]
    latest: dict[int | str, Reading] = {}
    kept: list[Reading] = []
    taken = 0
    for start, end in zip(starts, ends, strict=True):
        while taken < len(readings) and readings[taken][0] <= start:
            latest[readings[taken][1]] = readings[taken]
            taken += 1
        if start == end:
            continue
        kept += [(start, *each[1:]) for each in latest.values()]
        while taken < len(readings) and readings[taken][0] <= end:
            kept.append(readings[taken])
            latest[readings[taken][1]] = readings[taken]
            taken += 1
        if end < until:
            kept.append((end + 1, LINK_LOST, None, BAD, end + 1))
    return kept
