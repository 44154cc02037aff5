"""Filling an outage, or the part of a batch before the service connected, from the server's history."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from operator import itemgetter
from statistics import median_low

from asyncua.ua.uaerrors import UaStatusCodeError

from softassay.common import times
from softassay.common.cancellation import time_limit
from softassay.live.condition_signals import is_condition
from softassay.live.framing import LINK_LOST, Reading
from softassay.live.held_values import BAD
from softassay.live.lifecycle import AGE, HARVESTED, ID, INOCULATED
from softassay.sources.opcua.clock import ServerClock
from softassay.sources.opcua.history_read import nodes_with_history, read_span
from softassay.sources.opcua.items import Item
from softassay.sources.opcua.session import Session

log = logging.getLogger(__name__)

MAX_FRAMES = 200_000
FIRST_SPAN_STEPS = 6
# If none of a vessel's tags has a value for this many of their usual spacings, the server was not recording.
SILENT_SPACINGS = 5


async def fill_gaps(
    session: Session,
    items: Sequence[Item],
    clock: ServerClock,
    known: Mapping[str, int | None],
    until: int,
    step: int,
    budget: int,
) -> dict[str, list[Reading]]:
    """Return each vessel's readings between its `known` time and `until`.

    The history is read backwards from `until` in spans that double, for at most `budget` ms. If the time runs out,
    the oldest part therefore stays a gap. A vessel without a `known` time is filled from the start of its batch.
    """
    earliest = until - MAX_FRAMES // len(known) * step
    # With no frame missing, there is nothing to fill.
    wanted = {name for name, time in known.items() if time is None or time // step < until // step}
    needed = [item for item in items if any(target.vessel in wanted for target in item.targets)]
    found: dict[str, list[Reading]] = {}
    since, reached = {}, until
    with suppress(UaStatusCodeError):
        async with time_limit(budget / times.SECOND):
            resolved, _ = session.resolve_all([item.node for item in needed] if budget else [])
            if not (recorded := await nodes_with_history(session, resolved)):
                return {}
            # What the batch signals show now has held since their timestamps, whether or not they have a history.
            signals = [item for item in needed if item.node in resolved and isinstance(item.targets[0].channel, str)]
            for item, value in zip(signals, await session.read([resolved[item.node] for item in signals]), strict=True):
                stamp = clock.stamp(value) or until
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
                histories = await read_span(session, [recorded[item.node] for item in asked], clock, first, reached)
                for item, values in zip(asked, histories, strict=True):
                    for stamp, value in values:
                        item.read(value, stamp, stamp, found)
                reached, span = first, 2 * span
    filled = {
        name: _recorded_stretches(found.get(name, []), max(time, reached), until, step) for name, time in since.items()
    }
    if filled := {name: readings for name, readings in filled.items() if readings}:
        log.info("filled in from the server's history: %d of %d vessels", len(filled), len(wanted))
    return filled


def _batch_start(signals: list[Reading], otherwise: int) -> int:
    """Return the batch's start: from the age tag, else the time of the inoculation signal, else that of the id."""
    shown = {channel: (value, stamp) for _, channel, value, _, stamp in signals if value}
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
