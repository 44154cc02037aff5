"""Rows that are pushed after later ones. R2 gets the same rows in the order of time, and shows what is right."""

import random
from contextlib import closing
from itertools import permutations

import numpy as np
import pytest

from enginerig import START, EngineRig, rows_of, trusted_plant
from softassay.batches import queries as batches
from softassay.common import times
from softassay.live import carried_counts
from softassay.live.backlog import queries
from softassay.sources import push
from softassay.trends.tiles import next_tiles
from softassay.trends.trend import trend_of


@pytest.fixture
def plant(tmp_path, auto):
    with closing(EngineRig(trusted_plant(tmp_path))) as rig:
        rig.deploy(auto, "R1", "R2")
        yield rig


@pytest.fixture
def pump(tmp_path):
    """A plant with a level and a totaliser, and frames of a minute."""
    toml = trusted_plant(tmp_path, units={"ph": "1", "base": "L"}, step="1min") / "plant.toml"
    toml.write_text(toml.read_text().replace('{ unit = "L" }', '{ unit = "L", kind = "total" }'))
    with closing(EngineRig(tmp_path)) as rig:
        yield rig


def minutes(numbers, count=lambda minute: 100 + minute, signals=lambda minute: ("A", minute / 60)):
    return [
        push.Row(
            START + minute * times.MINUTE,
            {"ph": 5 + minute / 1000, "base": float(count(minute))},
            signals=push.batch_signals(*signals(minute), None),
        )
        for minute in numbers
    ]


def assert_same_frames(plant):
    filled, in_order = plant.frames("R1"), plant.frames("R2")
    for part in ("time", "values"):
        np.testing.assert_allclose(getattr(filled, part), getattr(in_order, part), rtol=0, atol=1e-9)
    assert plant.table("gaps") == [] and plant.problems() == []


@pytest.mark.parametrize("live", [[60], [60, 61, 62]], ids=["before the live frame closes", "after"])
@pytest.mark.parametrize("seen", [20, 0], ids=["in a gap", "before the first frame"])
def test_a_backlog_gives_the_frames_and_estimates_of_rows_in_order(plant, past, seen, live):
    plant.push(rows_of(past[0], range(66), "B"), "R2")
    plant.push(rows_of(past[0], [*range(seen), *live]))
    shown = plant.estimates()
    assert [shown[hour].reason[:33] for hour in live[:-1]] == ["the batch's history is incomplete"] * len(live[:-1])
    backlog = rows_of(past[0], range(seen, 60))
    assert plant.push(backlog) == 0
    assert plant.push(backlog) == len(backlog)
    plant.push(rows_of(past[0], range(live[-1] + 1, 66)))

    assert_same_frames(plant)
    assert [(row.first, row.last) for row in plant.table("fills")] == [(backlog[0].time, backlog[-1].time)]
    made, in_order = plant.estimates(1), plant.estimates(2)
    assert {hour: made[hour] for hour in shown} == shown and made.keys() == in_order.keys()
    for hour in made.keys() - shown.keys():
        assert made[hour].value == pytest.approx(in_order[hour].value) and made[hour].reason == in_order[hour].reason
    assert plant.shown() == ("good", "") and len(plant.table("batches")) == 2
    assert [row.vessel_id for row in plant.table("journal")] == [2, 1]


def test_a_backlog_survives_a_crash_before_and_while_it_is_filled_in(plant, past, monkeypatch):
    plant.push(rows_of(past[0], range(42), "B"), "R2")
    plant.push(rows_of(past[0], [*range(10), 20, 21, 40, 41]))
    plant.journal(rows_of(past[0], range(10, 40)))
    plant.restart()
    save_fill = queries.save_fill

    def crash_in_the_second_gap(db, vessel_id, layout, fill):
        save_fill(db, vessel_id, layout, fill)
        if fill.gap.after > START + 10 * times.HOUR:
            raise RuntimeError("killed")

    with monkeypatch.context() as patch:
        patch.setattr(queries, "save_fill", crash_in_the_second_gap)
        plant.catch_up()
    assert plant.hours() == [*range(22), 40] and "backlog cannot be filled in" in plant.status().link_problem
    plant.restart()
    plant.catch_up()
    assert_same_frames(plant)


@pytest.mark.parametrize("live", [1, 30])
@pytest.mark.parametrize("seed", range(3))
def test_parts_in_any_order_give_the_same_frames_across_a_reset(pump, seed, live):
    chance = random.Random(seed)
    reset = chance.randrange(25, 75)

    def count(minute):
        return 100 + minute if minute < reset else 1 + minute - reset

    # This totaliser has been reset before, so that its counts and its totals differ.
    early = [*minutes([-2], lambda _: 500), *minutes([-1], lambda _: 99), *minutes(range(20), count)]
    pump.push([*early, *minutes(range(20, 125), count)], "R2")
    pump.push([*early, *minutes(range(80, 80 + live), count)])
    cuts = [20, *sorted(chance.sample(range(21, 80), 7)), 80]
    for part in chance.sample(range(8), 8):
        assert pump.push(minutes(range(cuts[part], cuts[part + 1]), count)) == 0
        if chance.random() < 0.3:
            pump.restart()
    pump.push(minutes(range(80 + live, 125), count))
    assert_same_frames(pump)


def test_a_reset_that_only_the_backlog_shows_corrects_the_later_totals(on_postgres, pump):
    def count(minute):
        return 10 + minute if minute < 30 else minute - 29

    pump.push(minutes(range(130), count), "R2")
    pump.push(minutes([*range(10), *range(90, 100)], count))
    pump.push(minutes(range(10, 90), count))
    pump.push(minutes(range(100, 130), count))
    assert_same_frames(pump)
    assert pump.frames().values[:, 1].tolist() == list(range(10, 139))


def test_a_totaliser_whose_old_counts_are_forgotten_has_no_value_in_the_gap(pump, monkeypatch):
    monkeypatch.setattr(carried_counts, "MAX_CHANGES", 2)
    pump.push(minutes([*range(10), *range(60, 200)], lambda minute: 1 + minute % 40))
    later = pump.frames().values[10:]
    pump.push(minutes(range(10, 60), lambda minute: 1 + minute % 40))
    values = pump.frames().values
    assert np.isnan(values[10:60, 1]).all() and np.isfinite(values[10:60, 0]).all()
    np.testing.assert_array_equal(values[60:], later)


def test_part_of_a_backlog_shrinks_the_gap_and_shows_in_the_trend(pump):
    pump.push(minutes([*range(300), *range(400, 1000)]))
    stale = pump.write(lambda db: next_tiles(db, 1))
    assert len(stale.tiles) == 3
    assert pump.push(minutes([*range(290, 330), *range(395, 405)])) == 15
    assert [(row.after - START, row.until - START) for row in pump.table("gaps")] == [(329 * 60_000, 395 * 60_000)]
    pump.write(stale.store)
    assert pump.table("tiles") == []
    trend = pump.write(lambda db: trend_of(db, batches.find(db, "A"), 2000))
    np.testing.assert_allclose(np.array([*trend.gaps, *trend.filled]) * 60, [(329, 395), (300, 329), (395, 399)])


def test_filling_a_gap_discards_the_tiles_that_lack_its_frames(pump):
    pump.push(minutes([*range(300), *range(400, 1000)]))
    pump.write(lambda db: next_tiles(db, 1).store(db))
    pump.push(minutes(range(300, 400)))
    assert [tile.last for tile in pump.table("tiles")] == [START + 255 * times.MINUTE]


def three_batches(minute):
    for name, first, last in (("A", 0, 40), ("B", 50, 90), ("C", 100, 999)):
        if first <= minute < last:
            return name, (minute - first) / 60
    return "", None


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize(("seen", "live"), [(20, 1), (20, 5), (0, 5)])
def test_a_backlog_dates_the_batches_that_ended_and_began_in_its_gap(pump, order, seen, live):
    parts = range(seen, 60), range(60, 95), range(95, 120)
    pump.push(minutes([*range(seen), *range(120, 120 + live)], signals=three_batches))
    for part in order:
        pump.push(minutes(parts[part], signals=three_batches))
    pump.push(minutes(range(120 + live, 130), signals=three_batches))
    found = sorted(
        (row.name, row.started_at - START, row.ended_at and row.ended_at - START) for row in pump.table("batches")
    )
    minute = times.MINUTE
    assert found == [("A", 0, 40 * minute - 1), ("B", 50 * minute, 90 * minute - 1), ("C", 100 * minute, None)]
    assert pump.status().batch.name == "C"


def test_a_backlog_answers_whether_a_long_outage_hid_another_batch(pump):
    def signals(minute):
        return "A", 0.0 if minute == 0 else None

    pump.push(minutes([0, 1, 600, 601, 602], signals=signals))
    assert len(pump.status().batch.open_outages) == 1
    pump.push(minutes(range(2, 100), signals=signals))
    assert [outage.after for outage in pump.status().batch.open_outages] == [START + 99 * times.MINUTE]
    pump.push(minutes(range(100, 600), signals=signals))
    assert pump.status().batch.open_outages == []
