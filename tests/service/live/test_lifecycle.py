from dataclasses import replace
from datetime import UTC

import pytest

from softassay.common.times import HOUR, MINUTE
from softassay.config.vessels import BatchNodes
from softassay.live.framing import Signal
from softassay.live.lifecycle import Lifecycle, LiveBatch

T = 1000 * HOUR
NODES = {"id": "i=1", "inoculated": {"node": "i=2"}, "harvested": {"node": "i=3"}}


def watch(changes, until=60, **nodes):
    """Each batch as (name, start, end, start known), in minutes, after signals change at the given minutes."""
    lifecycle = Lifecycle("F1", BatchNodes(**(NODES | nodes)), False, UTC)
    signals = {}
    for minute in range(until):
        signals = signals | {
            name: Signal(value, T + minute * MINUTE) for name, value in changes.get(minute, {}).items()
        }
        lifecycle.observe(T + minute * MINUTE, signals)
    latest = {new.id: new for _, new in lifecycle.changes}.values()
    return [
        (b.name, *(t and round((t - T) / MINUTE) for t in (b.started_at, b.ended_at)), b.start_known) for b in latest
    ]


def test_age_zero_is_inoculation_not_the_batch_id():
    changes = {0: {"batch": "A", "inoculated": 0.0}, 20: {"inoculated": 1.0}, 50: {"harvested": 1.0}}
    assert watch(changes) == [("A", 20, 50, True)]


def test_joining_a_running_batch_takes_its_age_tag_or_admits_a_guess():
    assert watch({0: {"batch": "A", "inoculated": 1.0, "time_h": 2.0}}, age={"node": "i=4"}) == [
        ("A", -120, None, True)
    ]
    assert watch({0: {"batch": "A", "inoculated": 1.0}}) == [("A", 0, None, False)]


def test_an_age_tag_that_rests_at_zero_or_at_its_old_value_does_not_date_the_inoculation():
    for resting in (0.0, 300.0):
        changes = {0: {"batch": "A", "inoculated": 0.0, "time_h": resting}, 20: {"inoculated": 1.0}}
        assert watch(changes, age={"node": "i=4"}) == [("A", 20, None, True)]


def test_a_flapping_id_does_not_end_the_batch():
    changes = {0: {"batch": "A", "inoculated": 0.0}, 1: {"inoculated": 1.0}, 10: {"batch": ""}, 11: {"batch": "A"}}
    assert watch(changes | {20: {"batch": "X"}, 21: {"batch": "A"}}) == [("A", 1, None, True)]


def test_a_reused_id_is_a_second_batch():
    changes = {0: {"batch": "A", "inoculated": 0.0}, 1: {"inoculated": 1.0}, 10: {"inoculated": 0.0, "harvested": 1.0}}
    assert watch(changes | {30: {"inoculated": 1.0}}) == [("A", 1, 10, True), ("A", 30, None, True)]


def test_a_batch_that_began_in_an_outage_under_the_same_id_is_not_merged_with_the_last():
    for age_h, batches in ((5.0, 2), (21.0, 1)):
        lifecycle = Lifecycle("F1", BatchNodes(**NODES, age={"node": "i=4"}), False, UTC)
        for time, age, gap_since in ((T, 1.0, None), (T + 20 * HOUR, age_h, T)):
            signals = {"batch": Signal("A", time), "inoculated": Signal(1.0, time), "time_h": Signal(age, time)}
            lifecycle.observe(time, signals, gap_since)
        assert len({new.id for _, new in lifecycle.changes}) == batches
        assert lifecycle.batch.started_at == T + (20 - age_h) * HOUR


def test_the_last_batch_s_signals_do_not_start_or_end_the_next():
    changes = {0: {"batch": "A", "inoculated": 0.0}, 1: {"inoculated": 1.0}, 10: {"harvested": 1.0}, 20: {"batch": "B"}}
    assert watch(changes) == [("A", 1, 10, True), ("B", None, None, True)]


def test_without_an_id_tag_batches_are_named_by_vessel_and_time():
    assert watch({0: {"inoculated": 0.0}, 5: {"inoculated": 1.0}}, id=None) == [("F1-19700211-1605", 5, None, True)]


def across_an_outage(hours, before, after, **nodes):
    """The lifecycle of a pushed vessel after one frame on each side of an outage."""
    lifecycle = Lifecycle("F1", BatchNodes(**nodes), True, UTC)
    for time, values, gap_since in ((T, before, None), (T + hours * HOUR, after, T)):
        lifecycle.observe(time, {name: Signal(value, time) for name, value in values.items()}, gap_since)
    return lifecycle


@pytest.mark.parametrize(
    ("hours", "after", "asks"),
    [
        (80, {"batch": "A"}, True),
        (80, {}, True),
        (4, {"batch": "A"}, True),
        (3, {"batch": "A"}, False),
        (80, {"batch": "A", "time_h": 90.0}, False),
        (80, {"batch": "A", "time_h": 300.0}, True),
        (80, {"batch": "A", "time_h": 5.0}, False),
        (80, {"batch": "B"}, False),
        (80, {"batch": ""}, False),
    ],
)
def test_only_an_outage_that_could_hide_a_turnaround_is_asked_about(hours, after, asks):
    lifecycle = across_an_outage(hours, {"batch": "A", "time_h": 10.0}, after)
    latest = {new.id: new for _, new in lifecycle.changes}.values()
    assert [outage for batch in latest for outage in batch.open_outages] == ([(T, T + hours * HOUR)] if asks else [])


def test_an_age_that_comes_some_frames_after_the_outage_answers_the_question():
    lifecycle = across_an_outage(80, {"batch": "A", "time_h": 10.0}, {"batch": "A"})
    lifecycle.observe(T + 81 * HOUR, {"batch": Signal("A", T + 80 * HOUR), "time_h": Signal(91.0, T + 81 * HOUR)})
    assert lifecycle.batch.open_outages == []


def test_an_outage_raises_no_question_where_people_enter_the_batches():
    lifecycle = Lifecycle("F1", BatchNodes(), False, UTC)
    lifecycle.batch = LiveBatch("1", "by hand", None, None, T, T)
    lifecycle.observe(T + 80 * HOUR, {}, T)
    assert lifecycle.batch.open_outages == []


@pytest.mark.parametrize("stored_by_format_0001", [False, True])
def test_an_id_that_was_taken_down_and_returns_is_a_new_batch(stored_by_format_0001):
    lifecycle = across_an_outage(2, {"batch": "A", "time_h": 10.0}, {"batch": ""})
    if stored_by_format_0001:
        lifecycle.released = lifecycle.batch.id
    else:
        lifecycle.batch = replace(lifecycle.batch, id="made by a split", opened_at=T, started_at=T)
    lifecycle.observe(T + 3 * HOUR, {"batch": Signal("A", T + 3 * HOUR)})
    assert (lifecycle.batch.opened_at, lifecycle.batch.ended_at) == (T + 3 * HOUR, None)
