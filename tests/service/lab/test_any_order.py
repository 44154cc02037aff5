"""Whatever an analyst does, in any order, the store holds what the analyst meant.

The model is a list of tubes, each with one value for each analyte. Every new value is a number that no other has, so
"this value was stored before" says whether a file's row is an old one.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from softassay.batches import editing
from softassay.batches import queries as batches
from softassay.common.errors import UserError
from softassay.common.times import HOUR, MINUTE, SECOND, from_aware
from softassay.importer.tables import read_tables
from softassay.lab import sample_entry
from softassay.lab.assays import decisions
from softassay.lab.assays import queries as assays
from softassay.lab.assays.entry import AssayEntry, ReasonNeeded, Result
from softassay.lab.batch_lookup import Origin
from softassay.lab.samples import queries as samples
from softassay.lab.uploads.entry import enter_assays
from softassay.lab.uploads.queries import keep_original
from softassay.preparation.replicates import Replicate
from softassay.store.home import Home
from support import T0, connected, push_plant

START = from_aware(T0)
VESSELS = {"A": "R1", "B": "R2"}
ANALYTES = st.sampled_from(["biomass", "penicillin"])
# However the inoculation is corrected, no two of these places come together.
AGES = [("age", hours * HOUR) for hours in (15, 25)]
CLOCK_TIMES = [("clock", START + hours * HOUR + 17 * MINUTE + 23 * SECOND) for hours in (10, 20)]
PLACES = st.tuples(st.sampled_from(list(VESSELS)), st.sampled_from(AGES + CLOCK_TIMES))
PICK = st.integers(0, 11)


@dataclass(eq=False)
class Tube:
    batch: str
    when: tuple[str, int]
    name: str | None = None
    values: dict = field(default_factory=dict)
    ever: set = field(default_factory=set)
    """Each analyte and value that it has had."""

    def give(self, analyte, value):
        self.values[analyte] = value
        self.ever.add((analyte, value))


@dataclass(frozen=True)
class Row:
    address: str
    """The cells that say where it belongs."""
    analyte: str
    value: float
    tube: Tube
    place: tuple


def picked(choices, number):
    return choices[number % len(choices)]


class Lab(RuleBasedStateMachine):
    def __init__(self, db, plant, done):
        super().__init__()
        self.db, self.plant, self.done = db, plant, done
        self.attempt = db.begin_nested()
        self.starts = dict.fromkeys(VESSELS, START)
        self.tubes, self.files, self.stored_from_files = [], [], set()
        self.new_values = (1 + number / 100 for number in count())

    def teardown(self):
        self.attempt.rollback()

    def time_of(self, tube):
        kind, when = tube.when
        return when if kind == "clock" else self.starts[tube.batch] + when

    def origin_of(self, batch, when):
        return Origin(batch, time=when[1]) if when[0] == "clock" else Origin(batch, time_h=when[1] / HOUR)

    def shown_age(self, tube):
        return round((self.time_of(tube) - self.starts[tube.batch]) / HOUR, 1)

    def tube_at(self, place):
        if not (found := [tube for tube in self.tubes if (tube.batch, tube.when) == place]):
            self.tubes.append(Tube(*place))
        return found[0] if found else self.tubes[-1]

    def logged(self):
        return [tube for tube in self.tubes if tube.name]

    def results(self):
        return [(tube, analyte) for tube in self.tubes for analyte in tube.values]

    def sample_of(self, tube):
        (sample,) = samples.named(self.db, [tube.name])
        return sample

    def assay_of(self, tube, analyte):
        valid = assays.list_assays(self.db, status="valid")
        (assay,) = [each for each in valid if each.value == tube.values[analyte]]
        return assay

    def check(self, action):
        self.done[action] += 1
        names = {batch.id: batch.name for batch in batches.list_batches(self.db)}
        logged = {each.id: each for each in samples.list_samples(self.db, status="valid")}
        assert Counter((each.name, each.batch.name, each.sampled_at) for each in logged.values()) == Counter(
            (tube.name, tube.batch, self.time_of(tube)) for tube in self.logged()
        )
        stored = Counter(
            (each.sample_id and logged[each.sample_id].name, names[each.batch_id], each.time, each.analyte, each.value)
            for each in assays.list_assays(self.db, status="valid")
        )
        assert stored == Counter(
            (tube.name, tube.batch, self.time_of(tube), analyte, tube.values[analyte])
            for tube, analyte in self.results()
        )

    @initialize(place=PLACES)
    def begin(self, place):
        self.log("S1", place)

    @rule(name=st.sampled_from(["S1", "S2", "S3"]), place=PLACES)
    def log(self, name, place):
        tube = self.tube_at(place)
        if tube.name == name or not (tube.name or any(other.name == name for other in self.tubes)):
            sample_entry.log(self.db, self.plant, name, self.origin_of(*place), False, "test")
            tube.name = name
            self.check("log")

    @rule(place=PLACES, analyte=ANALYTES, way=st.sampled_from(["place", "shown", "sample"]), again=st.none() | PICK)
    def enter(self, place, analyte, way, again):
        tube = self.tube_at(place)
        earlier = sorted(value for name, value in tube.ever if name == analyte)
        value = picked(earlier, again) if earlier and again is not None else next(self.new_values)
        is_shown = way == "shown" and (tube.name or tube.values)
        origin = Origin(tube.batch, time_h=self.shown_age(tube)) if is_shown else self.origin_of(*place)
        sample = self.sample_of(tube) if way == "sample" and tube.name else None
        result = Result(origin, analyte, [Replicate(value)], sample, typed=True)
        standing = tube.values.get(analyte)
        try:
            with AssayEntry(self.db, self.plant, "test") as entry:
                outcome = entry.enter(result)[2]
            assert outcome == ("unchanged" if standing == value else "added") and standing in (None, value)
        except ReasonNeeded:
            assert standing != value and (standing or value in earlier)
            with AssayEntry(self.db, self.plant, "test", "a reason") as entry:
                entry.enter(result)
        tube.give(analyte, value)
        self.check("enter")

    @rule(cells=st.lists(st.tuples(PLACES, ANALYTES), min_size=1, max_size=4, unique=True), by=PICK)
    def upload(self, cells, by):
        heading, rows = picked(["sample", "batch,time_h", "batch,time"], by), []
        for place, analyte in cells:
            tube, (batch, (kind, when)) = self.tube_at(place), place
            if heading == "sample" and tube.name:
                address = tube.name.lower()
            elif heading == "batch,time_h" and (kind == "age" or tube.name):
                address = f"{batch},{self.shown_age(tube)}"
            elif heading == "batch,time" and kind == "clock":
                address = f"{batch},{self.plant.local_time(when).isoformat()}"
            else:
                continue
            rows.append(Row(address, analyte, next(self.new_values), tube, place))
        if rows:
            self.send(heading, rows, "upload")

    @precondition(lambda self: self.files)
    @rule(file=PICK, edited=st.none() | PICK)
    def repeat(self, file, edited):
        """An earlier file comes again, perhaps with one value changed, and always with a reason."""
        heading, rows = picked(self.files, file)
        rows = list(rows)
        if edited is not None:
            row = picked(rows, edited)
            if heading == "sample" or (row.tube in self.tubes and (row.tube.batch, row.tube.when) == row.place):
                rows[edited % len(rows)] = replace(row, value=next(self.new_values))
        self.send(heading, rows, "repeat")

    def send(self, heading, rows, action):
        lines = "".join(f"{row.address},{row.analyte},{row.value!r},g/L\n" for row in rows)
        content = f"{heading},analyte,value,unit\n{lines}".encode()
        mapping = self.plant.mapping()
        tables = read_tables("lab.csv", content, mapping)

        def store():
            with self.db.begin_nested():
                upload_id = keep_original(self.db, "lab.csv", content, "test")
                return enter_assays(self.db, self.plant, tables, mapping, "test", "a reason", upload_id).check()

        if heading == "sample":
            by_name = {tube.name.lower(): tube for tube in self.logged()}
            if any(row.address not in by_name for row in rows):
                with pytest.raises(UserError):
                    store()
                return self.check("refused file")
            rows = [replace(row, tube=by_name[row.address]) for row in rows]
            new = [row for row in rows if (row.analyte, row.value) not in row.tube.ever]
        else:
            new = [row for row in rows if row.value not in self.stored_from_files]
        assert store().outcomes["unchanged"] == len(rows) - len(new)
        for row in new:
            row.tube.give(row.analyte, row.value)
            self.stored_from_files.add(row.value)
        self.files.append((heading, rows))
        return self.check(action)

    @precondition(results)
    @rule(number=PICK)
    def correct(self, number):
        tube, analyte = picked(self.results(), number)
        with AssayEntry(self.db, self.plant, "test", "a typo") as entry:
            entry.correct(self.assay_of(tube, analyte), Replicate(value := next(self.new_values)))
        tube.give(analyte, value)
        self.check("correct")

    @precondition(results)
    @rule(number=PICK, undone=st.booleans())
    def void(self, number, undone):
        tube, analyte = picked(self.results(), number)
        assay = self.assay_of(tube, analyte)
        decisions.void(self.db, assay.id, "test", "wrong tube")
        if undone:
            with AssayEntry(self.db, self.plant, "test", "right tube") as entry:
                entry.correct(assays.find(self.db, assay.id), Replicate(assay.value))
        else:
            del tube.values[analyte]
        self.check("void")

    @precondition(logged)
    @rule(number=PICK, place=PLACES)
    def move(self, number, place):
        tube, there = picked(self.logged(), number), self.tube_at(place)
        if there is tube or not (there.name or there.values):
            sample_entry.move(self.db, self.plant, self.sample_of(tube), self.origin_of(*place), "test", "wrong vessel")
            tube.batch, tube.when = place
            tube.ever |= there.ever
            self.tubes = [other for other in self.tubes if other is tube or other is not there]
            self.check("move")

    @precondition(logged)
    @rule(number=PICK)
    def void_sample(self, number):
        tube = picked(self.logged(), number)
        sample_entry.void(self.db, self.sample_of(tube), "test", "dropped")
        self.tubes.remove(tube)
        self.check("void a sample")

    @rule(batch=st.sampled_from(list(VESSELS)), hours=st.sampled_from([-2, 0, 1, 3]))
    def correct_the_start(self, batch, hours):
        self.starts[batch] = START + hours * HOUR
        editing.edit(self.db, self.plant, batches.find(self.db, batch), "test", "late", started_at=self.starts[batch])
        self.check("correct the start")


def test_the_store_holds_what_the_analyst_meant(backend, tmp_path, full):
    plant, done = Home(push_plant(tmp_path)).plant, Counter()
    examples = 400 if full else {"sqlite": 25, "postgresql": 10}[backend]
    options = settings(max_examples=examples, stateful_step_count=30, suppress_health_check=list(HealthCheck))
    with connected(tmp_path, writing=True) as db:
        for batch, vessel in VESSELS.items():
            editing.start(db, plant, batch, vessel, "test", START, None, None)
        run_state_machine_as_test(lambda: Lab(db, plant, done), settings=options)
    assert done.keys() >= {"enter", "upload", "correct", "void", "move", "repeat", "correct the start"}
