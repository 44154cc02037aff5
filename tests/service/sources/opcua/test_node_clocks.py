"""The rules by which a node's offset is measured, with made-up timestamps."""

import pytest
from asyncua import ua

from softassay.common.times import HOUR, MINUTE, SECOND, to_datetime
from softassay.live.lifecycle import AGE
from softassay.sources.opcua.clock import ServerClock
from softassay.sources.opcua.items import Item, Target
from softassay.sources.opcua.node_clocks import Arrival, NodeClocks
from softassay.sources.opcua.timing_report import ages_notice

START = 1_700_000_000_000
FEED, AIR, HOURS, OTHER_VESSEL = (f"ns=2;i={number}" for number in range(4))


class Gateway:
    """Hands changes to NodeClocks as a server does that publishes every second."""

    def __init__(self, trusted=False):
        uses = {FEED: ("F1", 0), AIR: ("F1", 1), HOURS: ("F1", AGE), OTHER_VESSEL: ("F2", 0)}
        items = [Item(node, SECOND, [Target(*use, float)]) for node, use in uses.items()]
        self.clocks, self.last = NodeClocks(ServerClock(trusted), items), {}

    def send(self, node, at, source, status=ua.StatusCodes.Good):
        """Return the time that is given to a value which the server saw at `at`. Times count from START."""
        stamps = {"SourceTimestamp": to_datetime(START + source), "ServerTimestamp": to_datetime(START + at + 20)}
        value = ua.DataValue(ua.Variant(1.0), ua.StatusCode(status), **stamps)
        arrival = Arrival(START + at - 500, START + at + 500)
        change = self.clocks.observe(node, value, self.last.get(node), arrival, SECOND)
        self.last[node] = value
        return self.clocks.time_of(node, change) - START

    def run(self, node, offset, first=0):
        return [self.send(node, at, at + offset) - at for at in range(first, first + 5000, SECOND)]


def test_a_steady_tag_is_not_taken_for_a_slow_clock():
    gateway = Gateway()
    assert gateway.send(FEED, 0, -72 * HOUR) == -72 * HOUR
    assert gateway.send(FEED, HOUR, HOUR - 300) == HOUR - 300
    # Nor is a value that changed while the gateway could not reach its controller.
    gateway.send(FEED, 2 * HOUR, 2 * HOUR, ua.StatusCodes.BadNoCommunication)
    gateway.send(FEED, 3 * HOUR, 2 * HOUR + MINUTE)
    assert gateway.clocks.measured == {FEED: 0}


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize("offset", [-HOUR, -15 * SECOND, 4 * SECOND, HOUR])
def test_a_clock_that_is_behind_or_ahead_is_corrected_from_the_first_change(offset, trusted):
    gateway = Gateway(trusted)
    assert gateway.run(FEED, offset)[1:] == [20] * 4
    assert gateway.clocks.wrong == {FEED: offset - 20}


@pytest.mark.parametrize("rate", [-0.01, 0.01])
def test_a_drifting_clock_is_followed(rate):
    gateway = Gateway()
    errors = [gateway.send(FEED, at, round(at * (1 + rate))) - at for at in range(0, HOUR, SECOND)]
    assert max(map(abs, errors)) <= 2 * SECOND
    assert gateway.clocks.wrong[FEED] == pytest.approx(rate * HOUR, abs=2 * SECOND)


def test_a_clock_that_is_set_back_repeats_no_time_and_its_history_is_not_used():
    gateway = Gateway()
    gateway.run(FEED, 0), gateway.run(AIR, 0)
    gateway.clocks.note_outage()
    assert gateway.run(FEED, -HOUR, first=MINUTE) == [20] * 5
    assert gateway.clocks.has_jumped(FEED) and not gateway.clocks.has_jumped(AIR)


def test_an_unmeasured_node_has_its_vessels_offset_unless_that_cannot_be():
    gateway = Gateway()
    gateway.run(FEED, -HOUR)
    assert gateway.send(HOURS, MINUTE, -HOUR) == 20
    assert gateway.send(AIR, MINUTE, 0) == 0
    assert gateway.send(OTHER_VESSEL, MINUTE, -2 * HOUR) == -2 * HOUR


def test_an_age_tag_that_was_first_timed_by_the_wrong_clock_is_reported():
    gateway = Gateway()
    gateway.run(FEED, 0)
    gateway.send(HOURS, 0, -HOUR)
    assert ages_notice(gateway.clocks) is None
    gateway.send(HOURS, 6 * MINUTE, 6 * MINUTE - HOUR)
    assert f"{HOURS} by 60 min" in ages_notice(gateway.clocks)


def test_timestamps_that_freeze_are_no_offset():
    gateway = Gateway()
    gateway.run(FEED, 0)
    assert [gateway.send(FEED, at, -HOUR) - at for at in range(MINUTE, 2 * MINUTE, 10 * SECOND)] == [20] * 6
    assert gateway.clocks.wrong == {}
