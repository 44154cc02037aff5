"""Random deployments, promotions, rollbacks and retirements on the real store and engine, against a simple model."""

import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from enginerig import EngineRig, rows_of, trusted_plant
from softassay.common.errors import Conflict
from softassay.sensors import modes, queries
from softassay_models.training import train
from support import ANALYTES, INPUTS, pensim_batches

ESTIMATED = {"both": [0, 1], "both again": [0, 1], "first": [0], "second": [1], "second and third": [1, 2]}
NAMES = st.sampled_from(list(ESTIMATED))


@cache
def batches():
    return pensim_batches(3, every_h=48)


@cache
def model_of(columns):
    chosen = [replace(each, assays=each.assays[:, list(columns)]) for each in batches()]
    return train(chosen, INPUTS, [ANALYTES[column] for column in columns], "kta-lssvr")


@dataclass(eq=False)
class Promotion:
    sensor: int


class Intent:
    """For each analyte, a stack of promotions, and the sensor that was last given it."""

    def __init__(self):
        self.names, self.retired, self.order = {}, set(), []
        self.stacks, self.given_to = {each.name: [] for each in ANALYTES}, {}

    def analytes(self, sensor):
        return [ANALYTES[column].name for column in ESTIMATED[self.names[sensor]]]

    @property
    def live(self):
        return {analyte: sensor for analyte, sensor in self.given_to.items() if sensor not in {None, *self.retired}}

    def runs(self, name):
        return any(name == each and sensor not in self.retired for sensor, each in self.names.items())

    def act(self, action, sensor):
        """Return whether the action is allowed."""
        if action == "rollback":
            return self.roll_back(sensor)
        if action == "retire":
            self.retired.add(sensor)
            return True
        if sensor in self.retired and self.runs(self.names[sensor]):
            return False
        if action == "promote":
            promotion = Promotion(sensor)
            for analyte in [each for each in self.analytes(sensor) if self.live.get(each) != sensor]:
                self.stacks[analyte].append(promotion)
                self.given_to[analyte] = sensor
            self.order.append(promotion)
        if action == "shadow":
            self.given_to = {analyte: each for analyte, each in self.given_to.items() if each != sensor}
        self.retired.discard(sensor)
        return True

    def roll_back(self, sensor):
        own = {analyte: self.stacks[analyte] for analyte, each in self.live.items() if each == sensor}
        if not own:
            return False
        undone = max((stack[-1] for stack in own.values()), key=self.order.index)
        left = {analyte: list(stack) for analyte, stack in own.items() if stack[-1] is undone}
        for stack in left.values():
            while stack and stack[-1].sensor in {sensor, *self.retired}:
                stack.pop()
        if not any(left.values()):
            return False
        self.stacks = {
            analyte: [each for each in stack if each is not undone] for analyte, stack in self.stacks.items()
        }
        self.stacks |= left
        self.given_to |= {analyte: stack[-1].sensor if stack else None for analyte, stack in left.items()}
        return True


class Sensors(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.rig, self.intent, self.hour = EngineRig(trusted_plant(Path(self.folder.name))), Intent(), 2
        self.rig.push(rows_of(batches()[0], range(3)))

    def teardown(self):
        self.rig.close()
        self.folder.cleanup()

    @initialize(names=st.lists(NAMES, min_size=3, max_size=4, unique=True))
    def promote_several_in_turn(self, names):
        for name in names:
            self.deploy(name, "live")

    @rule(name=NAMES, mode=st.sampled_from([None, "live", "shadow"]))
    def deploy(self, name, mode):
        def deploy():
            self.rig.deploy(model_of(tuple(ESTIMATED[name])), "R1", name=name.replace(" ", "-"), mode=mode)

        if self.intent.runs(name):
            with pytest.raises(modes.AlreadyDeployed):
                deploy()
            return
        deploy()
        self.intent.names[sensor := len(self.intent.names) + 1] = name
        if mode == "live" or (mode is None and self.intent.live.keys().isdisjoint(self.intent.analytes(sensor))):
            self.intent.act("promote", sensor)

    @rule(pick=st.integers(0, 59), action=st.sampled_from(modes.Action.__args__), times=st.integers(1, 2))
    def act(self, pick, action, times):
        for _ in range(times):
            self.carry_out(action, 1 + pick % len(self.intent.names))

    @precondition(lambda self: self.intent.live)
    @rule(pick=st.integers(0, 5))
    def roll_back_a_live_sensor(self, pick):
        live = sorted(self.intent.live.values())
        self.carry_out("rollback", live[pick % len(live)])

    @rule(pick=st.integers(0, 59))
    def retire_and_undo_it(self, pick):
        if (sensor := 1 + pick % len(self.intent.names)) not in self.intent.retired:
            before = self.rig.table("sensors")
            self.carry_out("retire", sensor)
            self.carry_out("reinstate", sensor)
            assert self.rig.table("sensors") == before

    def carry_out(self, action, sensor):
        plant, sensors, entries = self.rig.home.plant, self.rig.table("sensors"), len(self.rig.table("audit"))
        if not self.intent.act(action, sensor):
            with pytest.raises(Conflict):
                self.rig.change(lambda db: modes.act(db, plant, sensor, action, "test"))
            return
        preview = self.rig.write(lambda db: modes.preview(db, plant, sensor, action))
        assert {each.analyte: each.after.id for each in preview.handovers if each.after} == self.intent.live
        assert self.rig.table("sensors") == sensors
        self.rig.change(lambda db: modes.act(db, plant, sensor, action, "test", None, preview.confirmation))
        assert len(self.rig.table("audit")) - entries == (self.rig.table("sensors") != sensors)

    @rule()
    def restart(self):
        self.rig.restart()

    @rule()
    def push_a_frame(self):
        self.hour += 1
        self.rig.push(rows_of(batches()[0], [self.hour]))
        rows = [row for row in self.rig.table("estimates") if row.age_h == self.hour - 1]
        assert sorted((row.analyte, row.sensor_id) for row in rows if row.live) == sorted(self.intent.live.items())
        assert {row.sensor_id for row in rows} == self.intent.names.keys() - self.intent.retired

    @invariant()
    def the_store_and_the_screen_show_what_is_meant_to_be_live(self):
        stored, meant = self.rig.write(queries.list_sensors), sorted(self.intent.live.items())
        assert sorted((analyte, each.id) for each in stored for analyte in each.live_analytes) == meant
        assert sorted((each.analyte, each.sensor.id) for each in self.rig.status().estimates()) == meant
        assert {each.id for each in stored if each.mode == "retired"} == self.intent.retired


TestSensors = Sensors.TestCase
TestSensors.settings = settings(max_examples=6, stateful_step_count=25)
