"""What an engineer is told about a server's clocks and intervals, by the service and by `opcua check` alike."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from asyncua.ua.uaerrors import UaStatusCodeError

from softassay.common import times
from softassay.common.wording import counted
from softassay.config.sources import OpcUaSource
from softassay.live.status import SourceStatus
from softassay.sources.opcua.clock import ServerClock
from softassay.sources.opcua.clock_probe import AGE_ERROR, probe_clocks
from softassay.sources.opcua.items import Item
from softassay.sources.opcua.node_clocks import NodeClocks
from softassay.sources.opcua.session import Session
from softassay.sources.opcua.subscription import Subscription, publishing_interval


def _offset(offset: int) -> str:
    return f"{times.show_duration(abs(offset))} {'ahead of' if offset > 0 else 'behind'}"


def offsets_notice(offsets: Mapping[str, int]) -> str | None:
    """Say how many nodes have a clock that differs from the server's, and which differs most."""
    if not offsets:
        return None
    node = max(offsets, key=lambda each: abs(offsets[each]))
    return (
        f"the timestamps of {counted(len(offsets), 'node')} differ from the server's time, and are corrected; "
        f"the furthest, {node}, is {_offset(offsets[node])} it. Have the controller's clock set"
    )


def ages_notice(clocks: NodeClocks) -> str | None:
    """Say which age tags were first timed with an offset that has since proved wrong."""
    errors = {
        node: abs(clocks.measured[node] - clocks.assumed[node])
        for node in clocks.age_nodes
        if node in clocks.measured and node in clocks.assumed
    }
    wrong = [f"{node} by {times.show_duration(error)}" for node, error in errors.items() if error > AGE_ERROR]
    if not wrong:
        return None
    return f"an age tag's clock is not what it seemed at first ({', '.join(wrong)}); check its batch's inoculation time"


def intervals_notice(subscription: Subscription) -> str | None:
    """Say where the server works more slowly than it was asked to."""
    parts = []
    if slow := subscription.sampled_slowly:
        parts.append(
            f"the server samples {counted(len(slow), 'node')} less often than asked, "
            f"down to once in {times.show_duration(max(slow.values()))}; a shorter pulse may be missed"
        )
    if subscription.publishing > times.SECOND:
        parts.append(
            f"the server sends values only every {times.show_duration(subscription.publishing)}, so frames close later"
        )
    return "; ".join(parts) or None


async def check_timing(session: Session, items: list[Item], source: OpcUaSource, step: int) -> list[str]:
    """Return notes on the server's clock, its intervals and each node's clock. Raise UserError unless it is running."""
    clock = ServerClock(trusted=False)
    await clock.measure(session)
    notes = [f"the server's clock is off by {clock.skew / times.SECOND:+.0f} s"] if clock.skew else []
    if source.trust_clock:
        clock = ServerClock(trusted=True)
        await clock.measure(session)
    # Only the timestamps matter here. Without their converters, the items do not have their ranges read again.
    items = [replace(item, targets=[target._replace(convert=str) for target in item.targets]) for item in items]
    clocks = NodeClocks(clock, items)
    subscription = Subscription(session, items, clocks, SourceStatus(), lambda *_: None, lambda *_: None)
    # A small server may have no room for a second subscription beside the running service's.
    with suppress(UaStatusCodeError):
        await subscription.open(publishing_interval(source, step), source.queue)
    doubtful = await probe_clocks(session, items, clocks, patient=True)
    subscription.closed = True
    if notice := intervals_notice(subscription):
        notes.append(notice)
    notes += [
        f"the timestamps of {node} are {_offset(offset)} the server's time, and will be corrected"
        for node, offset in clocks.wrong.items()
    ]
    notes += [
        f"the age tag {node} seems not to have changed for {times.show_duration(span)}; "
        "if it has, its clock is slow, and the batch will seem older by up to that much"
        for node, span in doubtful.items()
    ]
    return notes
