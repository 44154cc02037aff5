"""Pushing a simulated batch hour by hour, with or without its age."""

from datetime import timedelta
from functools import cache

from softassay.alarms.alarm import QUESTIONS
from support import T0, pensim_batches, push_plant, pushed_rows


def trusted_plant(folder):
    """A pushed plant whose clock is that of its readings."""
    settings = push_plant(folder) / "plant.toml"
    settings.write_text(settings.read_text().replace('"push"\n', '"push"\ntrust_clock = true\n', 1))
    return folder


def at(hours):
    return (T0 + timedelta(hours=hours)).isoformat()


@cache
def _batch():
    return pensim_batches(1, seed=9)[0]


def push(service, vessel, name, inoculated_h, ages, with_age=False):
    """Push the rows of a batch at the given range of ages."""
    rows = pushed_rows(_batch(), slice(ages.start, ages.stop), name, T0 + timedelta(hours=inoculated_h))
    if not with_age:
        rows = [{key: value for key, value in row.items() if key != "time_h"} for row in rows]
    service.post(f"/vessels/{vessel}/readings", {"rows": rows})


def push_two_runs_as_one(service, vessel, name):
    """The first has data to 100 h. The second is inoculated at 150 h, and has data from 180 to 200 h."""
    push(service, vessel, name, 0, range(101), with_age=True)
    push(service, vessel, name, 150, range(30, 52))


def questions(service):
    return {(each["kind"], each["batch"]) for each in service.get("/alarms")["items"] if each["kind"] in QUESTIONS}
