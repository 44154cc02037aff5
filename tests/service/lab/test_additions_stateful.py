"""Random entries, corrections, repeats and restarts, against what a person means by them."""

import itertools
import signal
import uuid
from dataclasses import dataclass, replace
from datetime import timedelta

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from softassay_models.data.ledger import Addition
from support import T0, Running, assert_live_equals_predict, pensim_batches, push_plant, pushed_rows

FEED = 500
WHY = {"reason": "test"}
HOURS_APART = 100
hours = st.integers(1, 9)
litres = st.sampled_from([1, 2, -3])
stated_volumes = st.sampled_from([None, None, 50, 80])
picks = st.integers(0, 20)


@dataclass
class Feed:
    hour: int
    """From the batch's first reading, whatever its start is."""
    volume: float
    stated: float | None
    by_age: bool
    void: bool = False
    id: int = 0


class Additions(RuleBasedStateMachine):
    def __init__(self, plant):
        super().__init__()
        self.plant, number = plant, next(plant.numbers)
        self.name, self.zero = f"B{number}", T0 + timedelta(hours=HOURS_APART * number)
        self.route = f"/batches/{self.name}"
        self.rows = pushed_rows(plant.batch, name=self.name, start=self.zero)
        self.feeds, self.start, self.start_volume = [], 0, None
        self.sent, self.pushed, self.can_replay = [], 20, True
        plant.service.post("/vessels/R1/readings", {"rows": self.rows[: self.pushed]})

    def time(self, hour):
        return (self.zero + timedelta(hours=hour)).isoformat()

    def send(self, path, body, status):
        request = {"url": self.route + path, "json": body, "headers": {"Idempotency-Key": uuid.uuid4().hex}}
        response = self.plant.service.http.post(**request)
        assert response.status_code == status, response.text
        if response.is_success:
            self.sent.append((request, response))
        return response.json()

    def broths(self, feeds):
        """The litres before each valid feed, in the order of time: the last stated volume plus what went in since."""
        valid = sorted((each for each in feeds if not each.void), key=lambda each: each.hour)
        found = []
        for index, feed in enumerate(valid):
            known = [(at, each.stated) for at, each in enumerate(valid[: index + 1]) if each.stated]
            first_inside = sum(each.hour < self.start for each in valid)
            if self.start_volume and feed.hour >= self.start and not (known and known[-1][0] >= first_inside):
                known.append((first_inside, self.start_volume))
            since, stated = known[-1] if known else (0, None)
            found.append((feed, stated and stated + sum(each.volume for each in valid[since:index])))
        return found

    def broth_of(self, feed, others):
        return next(broth for each, broth in self.broths([*others, feed]) if each is feed)

    def pick(self, index, void):
        feeds = [each for each in self.feeds if each.void == void]
        return feeds[index % len(feeds)]

    def valid_at(self, hour):
        return [each for each in self.feeds if each.hour == hour and not each.void]

    def body(self, feed):
        when = {"time_h": feed.hour - self.start} if feed.by_age else {"time": self.time(feed.hour)}
        return when | {"volume": feed.volume, "broth_volume": feed.stated, "concentrations": {"glucose": FEED}}

    def store(self, path, body, feed):
        feed.id = max(each["id"] for each in self.send(path, body, 201)["items"])

    @rule(hour=hours, volume=litres, stated=stated_volumes, by_age=st.booleans())
    def enter(self, hour, volume, stated, by_age):
        feed = Feed(hour, volume, stated, by_age)
        if hour < self.start:
            self.send("/additions", self.body(feed), 422)
        elif any(each.volume == volume for each in self.valid_at(hour)):
            self.send("/additions", self.body(replace(feed, stated=None)), 200)
        elif self.broth_of(feed, self.feeds) is None:
            self.send("/additions", self.body(feed), 422)
        else:
            self.store("/additions", self.body(feed), feed)
            self.feeds.append(feed)

    @precondition(lambda self: any(not each.void for each in self.feeds))
    @rule(index=picks)
    def void(self, index):
        feed = self.pick(index, void=False)
        self.send(f"/additions/{feed.id}/void", WHY, 200)
        self.send(f"/additions/{feed.id}/void", WHY, 409)
        feed.void = True

    @precondition(lambda self: any(each.void for each in self.feeds))
    @rule(index=picks, by_typing=st.booleans())
    def bring_back(self, index, by_typing):
        feed = self.pick(index, void=True)
        if by_typing:
            self.enter(feed.hour, feed.volume, feed.stated, feed.by_age)
        elif any(each.volume == feed.volume for each in self.valid_at(feed.hour)):
            self.send(f"/additions/{feed.id}/restore", WHY, 409)
        else:
            self.store(f"/additions/{feed.id}/restore", WHY, feed)
            feed.void = False

    @precondition(lambda self: any(not each.void for each in self.feeds))
    @rule(index=picks, stated=stated_volumes)
    def correct_broth(self, index, stated):
        feed = self.pick(index, void=False)
        path, body = f"/additions/{feed.id}/correct", WHY | {"broth_volume": stated}
        if len([each for each in self.valid_at(feed.hour) if each.volume == feed.volume]) > 1:
            # A corrected start has moved one onto its twin, so the service may take either for a repeat.
            return
        before, feed.stated = feed.stated, stated
        if stated == before:
            self.send(path, body, 200)
        elif next(broth for each, broth in self.broths(self.feeds) if each is feed) is None:
            self.send(path, body, 422)
            feed.stated = before
        else:
            self.store(path, body, feed)

    @rule(volume=st.sampled_from([60, 70, None]))
    def set_start_volume(self, volume):
        if volume != self.start_volume:
            self.send("/conditions", WHY | {"conditions": {"start_volume": volume and f"{1000 * volume} mL"}}, 200)
            self.start_volume = volume

    @precondition(lambda self: self.feeds)
    @rule(start=st.sampled_from([0, 3, 6]))
    def correct_start(self, start):
        self.plant.service.http.patch(self.route, json=WHY | {"start": self.time(start)}).raise_for_status()
        for feed in self.feeds:
            feed.hour += (start - self.start) * feed.by_age
        self.can_replay &= start == self.start
        self.start = start

    @precondition(lambda self: self.sent)
    @rule(index=picks)
    def send_again_with_the_same_key(self, index):
        request, first = self.sent[index % len(self.sent)]
        again = self.plant.service.http.post(**request)
        assert (again.status_code, again.json()) == (first.status_code, first.json())

    @precondition(lambda self: self.feeds and self.plant.restarted_in != self.name)
    @rule()
    def restart(self):
        self.plant.service.stop(signal.SIGKILL)
        self.plant.start(self.name)

    @invariant()
    def the_list_and_the_next_estimate_follow(self):
        service = self.plant.service
        counted = [(feed, broth) for feed, broth in self.broths(self.feeds) if feed.hour >= self.start]
        listed = [each for each in service.get(f"{self.route}/additions")["items"] if each["status"] != "replaced"]
        assert {(each["id"], each["status"]) for each in listed} == {
            (feed.id, "void" if feed.void else "valid") for feed in self.feeds
        }
        assert [(each["id"], each["time_h"], each["broth_volume"]) for each in listed if each["counts"]] == [
            (feed.id, feed.hour - self.start, broth) for feed, broth in counted
        ]
        row = {name: value for name, value in self.rows[self.pushed].items() if name not in ("batch", "time_h")}
        self.pushed += 1
        service.post("/vessels/R1/readings", {"rows": [row]})
        estimate = service.get(f"{self.route}/estimates", analyte="glucose")["items"][-1]
        if any(broth is None for _, broth in counted):
            assert estimate["quality"] == "bad" and "no usable broth volume" in estimate["reason"]
            self.can_replay = False
            return
        meant = [
            Addition(
                time_h=feed.hour - self.start,
                share=max(feed.volume, 0) / (broth + feed.volume),
                concentrations=(0, 0, FEED),
            )
            for feed, broth in counted
        ]
        expected = self.plant.glucose(self.start, estimate["time_h"], meant)
        assert estimate["value"] == pytest.approx(expected), estimate

    def teardown(self):
        plant = self.plant
        if self.can_replay and self.feeds:
            (plant.folder / "additions.csv").write_bytes(plant.service.csv(f"{self.route}/additions"))
            options = "--additions", plant.folder / "additions.csv"
            assert_live_equals_predict(plant.service, self.name, plant.model, plant.folder, *options)


class Plant:
    """One service for all examples. Each example has a batch of its own, and restarts the service at most once."""

    def __init__(self, folder, model):
        self.folder, self.model, self.numbers = folder, model, itertools.count()
        self.home, self.batch = push_plant(folder / "home"), pensim_batches(1, seed=9)[0]
        self.start(None)

    def start(self, batch):
        self.service, self.restarted_in = Running(self.home), batch

    def glucose(self, start, age_h, additions):
        frames = slice(start, start + round(age_h) + 1)
        since_start = replace(self.batch, time_h=self.batch.time_h[frames] - start, values=self.batch.values[frames])
        return self.model.predict(replace(since_start, additions=additions)).value[-1, 2]


def test_additions_follow_every_correction(tmp_path, model, full):
    plant = Plant(tmp_path, model)
    try:
        plant.service.deploy(model, "R1")
        size = settings(max_examples=25 if full else 5, stateful_step_count=20, phases=[Phase.generate])
        run_state_machine_as_test(lambda: Additions(plant), settings=size)
    finally:
        plant.service.kill()
