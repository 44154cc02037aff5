"""Limits and alarms through random actions, repeats and restarts, against a simple model of what was meant."""

import shutil
from contextlib import closing
from dataclasses import dataclass
from itertools import count

import pytest
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from enginerig import EngineRig, rows_of, trusted_plant
from softassay.alarms import queries
from softassay.alarms.limits import editing
from softassay.alarms.limits.limit import EVERY_VESSEL, in_force
from softassay.alarms.limits.queries import list_limits
from softassay.alarms.monitor import Monitor
from softassay.api.transactions import Transactions
from softassay.common import times
from softassay.common.errors import UserError

ANALYTE, FIRST_HOURS, OFF = "penicillin", 150, "off"
SIDES = "low", "high"
ROWS = st.sampled_from([EVERY_VESSEL, "R1"])
# As shares of the estimate at the start.
LEVELS = st.sampled_from([0.25, 0.5, 2, 4])


@dataclass
class ExpectedAlarm:
    limit: float
    is_present: bool = True
    answer: str | None = None

    @property
    def state(self):
        return self.answer or ("unacknowledged" if self.is_present else "returned")


def limits_on(rows, vessel):
    merged = rows.get(EVERY_VESSEL, {}) | rows.get(vessel, {})
    return {side: value for side, value in merged.items() if value != OFF}


def is_in_order(rows, changed):
    """Whether the changed row leaves a normal range wherever one of its numbers counts."""
    for vessel in rows:
        limits = limits_on(rows, vessel)
        origins = {vessel if side in rows[vessel] else EVERY_VESSEL for side in limits}
        if len(limits) == 2 and changed in origins and limits["low"] >= limits["high"]:
            return False
    return True


class LimitsAndAlarms(RuleBasedStateMachine):
    def __init__(self, home, batch):
        super().__init__()
        self.rig, self.batch, self.hour = EngineRig(home), batch, FIRST_HOURS
        self.plant, self.run = self.rig.home.plant, self.rig.runner.run
        self.rows, self.removed, self.alarms = {}, {}, {}
        self.last_action = None
        self.restart()
        self.first_value = self.value

    def teardown(self):
        self.rig.close()

    def attempt(self, work, is_allowed):
        if is_allowed:
            self.run(self.store.write(work))
        else:
            with pytest.raises(UserError):
                self.run(self.store.write(work))
        return is_allowed

    @initialize(level=LEVELS)
    def begin_with_a_high_limit(self, level):
        self.set_limit(EVERY_VESSEL, "high", level)

    @rule(vessel=ROWS, side=st.sampled_from(SIDES), level=LEVELS | st.sampled_from([None, OFF]))
    def set_limit(self, vessel, side, level):
        self.last_action = lambda: self.set_limit(vessel, side, level)
        value = level if level in (None, OFF) else round(level * self.first_value, 3)
        row = {key: each for key, each in (self.rows.get(vessel, {}) | {side: value}).items() if each is not None}
        changes = {"delay_s": 0} | ({} if value == OFF else {side: value})
        if value in (None, OFF):
            changes["off"] = [key for key, each in row.items() if each == OFF]
        rows = self.rows | {vessel: row}
        is_allowed = bool(row) and (vessel or value != OFF) and (rows == self.rows or is_in_order(rows, vessel))
        if self.attempt(lambda db: editing.change(db, self.plant, vessel, ANALYTE, changes, "eng", None), is_allowed):
            self.rows = rows
            self.removed.pop(vessel, None)

    @rule(vessel=ROWS)
    def remove(self, vessel):
        self.last_action = lambda: self.remove(vessel)
        if self.attempt(lambda db: editing.remove(db, self.plant, vessel, ANALYTE, "eng", None), vessel in self.rows):
            self.removed[vessel] = self.rows.pop(vessel)

    @rule(vessel=ROWS)
    def restore(self, vessel):
        self.last_action = lambda: self.restore(vessel)
        is_allowed = vessel in self.removed and is_in_order(self.rows | {vessel: self.removed[vessel]}, vessel)
        if self.attempt(lambda db: editing.restore(db, self.plant, vessel, ANALYTE, "eng", None), is_allowed):
            self.rows[vessel] = self.removed.pop(vessel)

    @precondition(lambda self: self.alarms)
    @rule(data=st.data(), answer=st.sampled_from(["acknowledged", "shelved", None]))
    def answer_an_alarm(self, data, answer):
        side = data.draw(st.sampled_from(sorted(self.alarms)))
        expected, alarm_id = self.alarms[side], self.open_alarms()[side].id
        action = {
            "acknowledged": lambda db: queries.acknowledge(db, queries.find(db, alarm_id), "op"),
            "shelved": lambda db: queries.shelve(db, queries.find(db, alarm_id), 1, "op", "known"),
            None: lambda db: queries.unshelve(db, queries.find(db, alarm_id), "op", None),
        }[answer]
        self.last_action = None
        for _ in range(data.draw(st.integers(1, 2))):
            self.run(self.store.write(action))
        if answer or expected.answer == "shelved":
            expected.answer = answer

    @precondition(lambda self: self.last_action)
    @rule()
    def repeat(self):
        self.last_action()

    @rule()
    def push(self):
        self.rig.push(rows_of(self.batch, [self.hour]))
        self.hour += 1
        self.value = next(each.value for each in self.rig.status().estimates() if each.analyte == ANALYTE)
        assert self.value

    @rule()
    def fall_silent(self):
        self.rig.runtime.status.set_link(["R1"], 0, "it is silent")
        self.value = None

    @rule()
    def restart(self):
        self.rig.restart()
        runtime = self.rig.runtime
        self.store = Transactions(self.rig.home.database, runtime.writer, runtime.updater)
        self.monitor = Monitor(self.plant, self.store, runtime.status)
        if getattr(self, "value", True):
            self.push()

    def open_alarms(self):
        found = [alarm for alarm in self.run(self.monitor.open_alarms()) if alarm.kind in SIDES]
        assert len(found) == len({alarm.kind for alarm in found})
        return {alarm.kind: alarm for alarm in found}

    def expect_alarms(self):
        for side in SIDES:
            limit, alarm = limits_on(self.rows, "R1").get(side), self.alarms.get(side)
            if limit is None:
                is_present = False
            elif self.value is None:
                is_present = bool(alarm and alarm.is_present)
            else:
                is_present = self.value > limit if side == "high" else self.value < limit
            if alarm and not alarm.is_present and alarm.answer == "acknowledged":
                alarm = None
            if is_present:
                self.alarms[side] = ExpectedAlarm(limit, answer=alarm and alarm.answer)
            elif alarm and alarm.answer != "acknowledged":
                alarm.is_present = False
            else:
                self.alarms.pop(side, None)

    @invariant()
    def limits_and_alarms_are_as_meant(self):
        stored = self.run(self.store.read(list_limits))
        for vessel in ("R1", "R2"):
            found = {side: bound.value for side, bound in in_force(stored, vessel, ANALYTE).items()}
            assert found == limits_on(self.rows, vessel)
        self.run(self.monitor.check())
        self.run(self.monitor.save())
        self.expect_alarms()
        alarms = self.open_alarms()
        assert alarms.keys() == self.alarms.keys()
        for side, expected in self.alarms.items():
            alarm = alarms[side]
            assert (alarm.state(times.now()), alarm.cleared_at is None) == (expected.state, expected.is_present)
            assert alarm.message.endswith(f" {expected.limit:g} g/L") and alarm.batch == "A"


def test_limits_and_alarms_follow_any_order_of_actions(tmp_path, model, past):
    with closing(EngineRig(trusted_plant(tmp_path / "home"))) as rig:
        rig.deploy(model, "R1")
        rig.push(rows_of(past[0], range(FIRST_HOURS)))
    homes = (shutil.copytree(tmp_path / "home", tmp_path / f"copy-{number}") for number in count())
    machine = seed(1)(lambda: LimitsAndAlarms(next(homes), past[0]))
    run_machine(machine, settings=settings(max_examples=10, stateful_step_count=30))
