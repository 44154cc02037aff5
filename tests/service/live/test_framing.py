import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from softassay.config.vessels import Tag
from softassay.live.framing import Framer
from softassay.live.held_values import BAD, GOOD, UNCERTAIN


def framer(*readings, **tag):
    made = Framer([Tag(**tag)], step=10)
    add(made, *readings)
    return made


def add(made, *readings):
    made.receive((time, 0, value, BAD if value is None else GOOD, time) for time, value in readings)


def closed(made, until):
    return {frame.time: frame.values[0] for frame in made.close(until, 1000)}


def test_a_steady_tag_holds_and_a_frame_waits_for_the_watermark():
    made = framer((3, 7.0))
    assert closed(made, 10) == {}
    assert closed(made, 31) == {10: 7, 20: 7, 30: 7}


def test_a_pump_pulse_between_frames_counts():
    assert closed(framer((0, 0.0), (12, 5.0), (14, 0.0), kind="rate"), 31) == {0: 0, 10: 0, 20: 1, 30: 0}


def test_a_late_reading_affects_only_later_frames_and_an_older_one_nothing():
    made = framer((5, 1.0))
    assert closed(made, 21) == {10: 1, 20: 1}
    add(made, (15, 2.0))
    assert closed(made, 31) == {30: 2}
    add(made, (12, 9.0))
    assert closed(made, 41) == {40: 2}


def test_a_bad_reading_ends_the_value_and_an_uncertain_one_is_marked():
    made = framer((5, 1.0), (15, None))
    made.pending.append((25, 0, 3.0, UNCERTAIN, 25))
    frames = made.close(31, 10)
    assert [frame.statuses[0] for frame in frames] == [GOOD, BAD, UNCERTAIN]
    assert math.isnan(frames[1].values[0])


def test_an_outage_has_no_frames():
    made = framer((5, 1.0))
    made.lose_link(20)
    add(made, (10**12 + 5, 2.0))
    assert closed(made, 10**12 + 11) == {10: 1, 20: 1, 10**12 + 10: 2}


@pytest.mark.parametrize("rejoined", [20, 15])
def test_a_steady_tag_survives_a_reconnection_at_which_the_clock_has_not_moved_on(rejoined):
    made = framer((5, 1.0))
    assert closed(made, 21) == {10: 1, 20: 1}
    made.lose_link(20)
    add(made, (rejoined, 1.0))
    assert closed(made, 41) == {30: 1, 40: 1}


@pytest.mark.parametrize(
    ("counts", "rollover", "total"),
    [([100, 150, 0, 20], None, 170), ([65000, 65530, 4, 20], 65536, 65556), ([100, 150, 149.9, 160], None, 160)],
    ids=["reset", "rollover", "noise"],
)
def test_a_totaliser_keeps_counting(counts, rollover, total):
    assert closed(framer(*enumerate(counts, 1), kind="total", rollover=rollover), 11) == {10: total}


@given(
    st.dictionaries(st.integers(0, 200), st.floats(0, 100), min_size=1),
    st.integers(1, 200),
    st.sampled_from(["level", "rate", "total"]),
)
def test_a_restart_between_any_two_frames_changes_nothing(readings, stop, kind):
    whole = closed(framer(*readings.items(), kind=kind), 211)
    first = framer(*readings.items(), kind=kind)
    frames = closed(first, stop)
    second = Framer([Tag(kind=kind)], 10, first.last_frame)
    second.load_state(["x"], first.save_state(["x"]))
    add(second, *readings.items())
    assert frames | closed(second, 211) == pytest.approx(whole)


@pytest.mark.parametrize("lost", [1001, 1500, 1999])
def test_history_carries_a_steady_tag_through_an_outage_wherever_the_link_was_lost(lost):
    framer = Framer([Tag(), Tag()], 1000)
    framer.receive([(500, 0, 1.0, GOOD, 500), (500, 1, 30.0, GOOD, 500)])
    framer.lose_link(lost)
    framer.receive([(4500, 0, 3.0, GOOD, 4500), (4500, 1, 30.0, GOOD, 500)])
    since = framer.known_until
    framer.fill([(since, 0, 1.0, GOOD, 500), (since, 1, 30.0, GOOD, 500), (2500, 0, 2.0, GOOD, 2500)])
    assert [frame.values for frame in framer.close(5001, 10)] == [[1, 30], [1, 30], [2, 30], [2, 30], [3, 30]]


def test_a_reading_stamped_after_the_last_tick_does_not_bridge_the_outage():
    made = Framer([Tag()], step=10)
    made.receive([(5, 0, 1.0, GOOD, 5), (23, 0, 2.0, GOOD, 23)])
    made.lose_link(21)
    made.receive([(95, 0, 3.0, GOOD, 95)])
    assert [frame.time for frame in made.close(101, 100)] == [10, 20, 100]
