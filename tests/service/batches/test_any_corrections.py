"""Random entries, corrections, pushes, silences and restarts, against a plain list of what people meant."""

from dataclasses import dataclass, replace
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from enginerig import START, EngineRig, rows_of, trusted_plant
from softassay.alarms.conditions import findings
from softassay.batches import discarding, editing, queries
from softassay.batches.frames import batch_frames
from softassay.cluster.queries.stored_status import vessel_statuses
from softassay.common.errors import UserError
from softassay.common.times import FOREVER, HOUR
from softassay.sensors.catalog import StoredSensors
from softassay.store.vessels import list_vessels

VESSELS = ("R1", "R2")
vessels = st.sampled_from(VESSELS)
names = st.sampled_from(["H1", "h1", " H1 ", "Ä 2", "ä  2", "a/b", "C", "D", "..", "x/notes"])
recipes = st.sampled_from([None, "fast", "slow"])
hours_ago = st.integers(-2, 12)
picks = st.integers(0, 20)
twice = st.booleans()


@dataclass(frozen=True)
class Meant:
    name: str
    vessel: str
    start: int
    end: int | None = None
    recipe: str | None = None
    discarded: bool = False

    @property
    def last(self):
        return FOREVER if self.end is None else self.end

    def clashes_with(self, other):
        at_once = self.vessel == other.vessel and self.start <= other.last and other.start <= self.last
        return at_once or self.name.lower() == other.name.lower()


def tidy(name):
    return " ".join(name.split())


class Batches(RuleBasedStateMachine):
    def __init__(self, folder, model, readings):
        super().__init__()
        self.rig, self.readings = EngineRig(trusted_plant(folder)), readings
        self.plant, self.meant, self.silent = self.rig.home.plant, {}, set()
        self.next_hour = dict.fromkeys(VESSELS, 0)
        self.rig.deploy(model, *VESSELS)
        for vessel in VESSELS:
            self.push(vessel, 14)

    def teardown(self):
        self.rig.close()

    def now(self, vessel):
        return self.rig.status(vessel).time

    def pick(self, number):
        return list(self.meant.items())[number % len(self.meant)]

    def attempt(self, batch_id, wanted, action, possible=True):
        """The action must succeed exactly if what it would lead to is allowed."""
        others = [each for key, each in self.meant.items() if key != batch_id and not each.discarded]
        is_sound = wanted.name not in ("..", "x/notes") and wanted.start < wanted.last
        if possible and is_sound and (wanted.discarded or not any(map(wanted.clashes_with, others))):
            self.meant[self.rig.change(action).id] = wanted
        else:
            with pytest.raises(UserError):
                self.rig.change(action)

    def correct(self, number, repeat, given, **meant):
        for _ in range(1 + repeat):
            key, old = self.pick(number)

            def edit(db, key=key):
                return editing.edit(db, self.plant, queries.find(db, key), "op", "a slip", **given)

            self.attempt(key, replace(old, **meant), edit, not old.discarded)

    @rule(vessel=vessels, rows=st.integers(2, 4))
    def push(self, vessel, rows):
        hours = range(self.next_hour[vessel], self.next_hour[vessel] + rows)
        self.rig.push([replace(row, signals={}) for row in rows_of(self.readings, hours)], vessel)
        self.next_hour[vessel] = hours.stop
        self.silent.discard(vessel)
        shown = self.rig.status(vessel).estimates()
        for batch in self.meant.values():
            if (batch.vessel, batch.end, batch.discarded) == (vessel, None, False) and batch.start <= self.now(vessel):
                assert {each.time_h for each in shown} == {(self.now(vessel) - batch.start) / HOUR}

    @rule(vessel=vessels)
    def fall_silent(self, vessel):
        self.rig.runtime.status.set_link([vessel], 0, "no reading has come")
        self.silent.add(vessel)

    @rule()
    def restart(self):
        self.rig.restart()
        self.rig.catch_up()
        self.silent = {vessel for vessel in VESSELS if self.rig.status(vessel).link_problem}

    @rule(name=names, vessel=vessels, ago=st.none() | hours_ago, recipe=recipes, repeat=twice)
    def start(self, name, vessel, ago, recipe, repeat):
        ends = [
            each.end + 1 for each in self.meant.values() if each.vessel == vessel and each.end and not each.discarded
        ]
        at = None if ago is None else self.now(vessel) - ago * HOUR
        wanted = Meant(tidy(name), vessel, at or max([self.now(vessel), *ends]), recipe=recipe)
        for _ in range(1 + repeat):
            self.attempt(None, wanted, lambda db: editing.start(db, self.plant, name, vessel, "op", at, None, recipe))

    @precondition(lambda self: self.meant)
    @rule(number=picks, action=st.sampled_from(["end", "end", "reopen", "discard", "restore"]), repeat=twice)
    def act(self, number, action, repeat):
        for _ in range(1 + repeat):
            self.act_once(*self.pick(number), action)

    def act_once(self, key, old, action):
        def attempt(work, possible, **meant):
            self.attempt(key, replace(old, **meant), lambda db: work(db, queries.find(db, key)), possible)

        plant, in_use = self.plant, not old.discarded
        if action == "end":
            end = max(self.now(old.vessel), old.start + 1)
            attempt(lambda db, batch: editing.end_now(db, plant, batch, "op"), in_use and not old.end, end=end)
        elif action == "reopen":
            attempt(lambda db, batch: editing.reopen(db, plant, batch, "op", "why"), in_use and old.end, end=None)
        elif action == "discard":
            attempt(lambda db, batch: discarding.discard(db, batch, "op", "why"), in_use, discarded=True)
        else:
            attempt(
                lambda db, batch: discarding.restore(db, plant, batch, None, "op", "why"), not in_use, discarded=False
            )

    @precondition(lambda self: self.meant)
    @rule(number=picks, name=names, repeat=twice)
    def rename(self, number, name, repeat):
        self.correct(number, repeat, {"name": name}, name=tidy(name))

    @precondition(lambda self: self.meant)
    @rule(number=picks, vessel=vessels, recipe=recipes, repeat=twice)
    def move_and_set_recipe(self, number, vessel, recipe, repeat):
        self.correct(number, repeat, {"vessel": vessel, "recipe": recipe}, vessel=vessel, recipe=recipe)

    @precondition(lambda self: self.meant)
    @rule(number=picks, ago=hours_ago, is_start=st.booleans(), repeat=twice)
    def correct_a_time(self, number, ago, is_start, repeat):
        time = self.now(self.pick(number)[1].vessel) - ago * HOUR
        if is_start:
            self.correct(number, repeat, {"started_at": time}, start=time)
        else:
            self.correct(number, repeat, {"ended_at": time}, end=time)

    @invariant()
    def the_store_holds_what_was_meant(self):
        with self.rig.home.database.reading() as db:
            in_use = queries.list_batches(db)
            assert self.meant == {
                each.id: Meant(
                    each.discarded_name or each.name,
                    each.vessel,
                    each.started_at,
                    each.ended_at,
                    each.recipe,
                    each not in in_use,
                )
                for each in in_use + queries.list_batches(db, discarded=True)
            }
            for batch in in_use:
                assert queries.find(db, f"{batch.name.swapcase()} ") == batch
                every_frame = range(START, self.now(batch.vessel) + 1, HOUR)
                own = [time for time in every_frame if batch.started_at <= time <= self.meant[batch.id].last]
                assert [time for page in batch_frames(db, batch).pages for time in page.time] == own

    @invariant()
    def every_instance_shows_the_running_batches_and_alarms_only_for_those(self):
        running = {each.vessel: key for key, each in self.meant.items() if each.end is None and not each.discarded}
        status = self.rig.runtime.status
        with self.rig.home.database.reading() as db:
            elsewhere = vessel_statuses(db, self.plant, StoredSensors(), list_vessels(db))
        for shown in (status.vessels, elsewhere):
            assert {name: each.current_batch.id for name, each in shown.items() if each.current_batch} == running
            assert {name for name, each in shown.items() if each.estimates()} == running.keys()
        for vessel in self.silent:
            assert all(each.value is None for each in status.vessels[vessel].estimates())
        lost = {each.key.vessel for each in findings(self.plant, status, {}, 0) if each.key.kind == "source"}
        assert lost == self.silent & running.keys()


def test_batches_follow_any_sequence_of_entries_and_corrections(tmp_path, model, past):
    numbers = count()
    run_state_machine_as_test(
        lambda: Batches(tmp_path / str(next(numbers)), model, past[0]),
        settings=settings(max_examples=6, stateful_step_count=40),
    )
