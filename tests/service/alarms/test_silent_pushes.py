"""A push vessel is judged by its own rhythm."""

from contextlib import closing
from dataclasses import replace

import pytest

from enginerig import EngineRig
from softassay.common import times
from softassay.common.times import HOUR, MINUTE, SECOND
from softassay.live.push_rhythm import Rhythm
from softassay.sources import push
from support import push_plant

BURST = [50] * 40


@pytest.mark.parametrize(
    ("pauses", "timeout"),
    [
        pytest.param([10 * SECOND] * 3, 15 * MINUTE, id="too few to know"),
        pytest.param([10 * SECOND] * 20, 30 * SECOND, id="steady"),
        pytest.param([SECOND] * 20, 20 * SECOND, id="fast"),
        pytest.param([200] * 100, 20 * SECOND, id="faster than pushes are counted"),
        pytest.param([10 * SECOND] * 20 + [5 * HOUR, 10 * SECOND], 30 * SECOND, id="after an outage"),
        pytest.param(([10 * SECOND] * 20 + [16 * HOUR]) * 4, 15 * MINUTE, id="off at night"),
        pytest.param(BURST, 15 * MINUTE, id="a first burst"),
        pytest.param([*BURST, 2 * MINUTE] * 5, 6 * MINUTE, id="bursts"),
        pytest.param([5 * SECOND, 80 * SECOND, 20 * SECOND, SECOND] * 5, 4 * MINUTE, id="irregular"),
        pytest.param([HOUR] * 3, 3 * HOUR, id="slow"),
        pytest.param([HOUR] * 9 + [10 * SECOND] * 100, 30 * SECOND, id="slow at first"),
    ],
)
def test_the_timeout_follows_the_pauses(pauses, timeout):
    rhythm, now = Rhythm(0, [], []), 0
    for pause in pauses:
        now += pause
        rhythm = rhythm.after_push(now, pause)
    assert rhythm.timeout == timeout


class Pusher:
    """Pushes to an engine whose wall clock it moves."""

    def __init__(self, rig):
        self.rig, self.now = rig, times.now() // HOUR * HOUR - 24 * HOUR

    def push(self, count, every, late=0):
        for _ in range(count):
            self.now += every
            row = push.Row(self.now - late, {next(iter(self.rig.home.plant.vessels["R1"].tags)): 1.0})
            self.rig.push([row, replace(row, time=row.time + 1)])

    def problem_after_restart(self, silence):
        self.now += silence
        self.rig.restart()
        self.rig.catch_up()
        return self.rig.status().link_problem


@pytest.fixture
def pusher(request, tmp_path, monkeypatch):
    settings = push_plant(tmp_path, step="10s") / "plant.toml"
    settings.write_text(settings.read_text().replace('"push"\n', f'"push"\n{getattr(request, "param", "")}\n', 1))
    with closing(EngineRig(tmp_path)) as rig:
        made = Pusher(rig)
        monkeypatch.setattr(times, "now", lambda: made.now)
        yield made


@pytest.mark.parametrize("late", [0, 5 * MINUTE])
def test_a_fast_pusher_is_missed_soon_and_a_restart_does_not_revive_it(pusher, late):
    pusher.push(10, 10 * SECOND, late)
    last = times.show(pusher.now - late + 1, pusher.rig.home.plant.timezone)
    assert pusher.problem_after_restart(15 * SECOND) is None
    assert pusher.problem_after_restart(20 * SECOND) == f"no reading has come since {last}"
    pusher.push(1, 0)
    assert pusher.rig.status().link_problem is None


def test_a_slow_pusher_gets_unbroken_frames_once_its_rhythm_is_known(pusher):
    pusher.push(4, 30 * MINUTE)
    gaps = pusher.rig.table("gaps")
    pusher.push(2, 30 * MINUTE)
    assert gaps and pusher.rig.table("gaps") == gaps
    assert pusher.problem_after_restart(40 * MINUTE) is None
    assert pusher.problem_after_restart(HOUR)


def test_a_backlog_teaches_no_rhythm(pusher):
    pusher.push(10, SECOND, late=HOUR)
    assert pusher.rig.status().link_problem
    pusher.push(1, SECOND)
    assert pusher.problem_after_restart(10 * MINUTE) is None


@pytest.mark.parametrize("pusher", ['timeout = "5min"', 'timeout = "5min"\ntrust_clock = true'], indirect=True)
def test_a_timeout_that_is_set_outranks_the_rhythm(pusher):
    pusher.push(10, 10 * SECOND)
    assert pusher.problem_after_restart(4 * MINUTE) is None
    assert pusher.problem_after_restart(2 * MINUTE)
