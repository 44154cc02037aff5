"""Dropouts and spikes of a totaliser are no count, whereas resets, rollovers and large doses are."""

import json

import numpy as np
import pytest

from softassay.config.vessels import Tag
from softassay.live.held_values import BAD, GOOD, UNCERTAIN, HeldValue
from softassay.preparation.totalisers import BatchTotals, zeroed

NAN = np.nan
FRAMES = 300
SEEDS = range(100)


def live(counts, rollover=None, restarts=(), only_changes=False):
    """The values and statuses of the frames, with one reading in each."""
    tag = Tag(kind="total", rollover=rollover)
    held, frames = HeldValue(tag), []
    for time, count in enumerate(map(float, counts)):
        if time in restarts:
            saved, held = json.dumps(held.save_state(), allow_nan=False), HeldValue(tag)
            held.load_state(json.loads(saved))
        if not (only_changes and time and count == counts[time - 1]):
            held.set(time, None if np.isnan(count) else count, GOOD, time - 1)
        frames.append(held.close(time - 1, time))
    return np.array(frames).T


def from_file(counts, rollover=None, cuts=()):
    """The values, counted from inoculation, and which are uncertain."""
    saved, values, uncertain = BatchTotals({0: rollover}).save(), [], []
    for part in np.split(np.array(counts, float)[:, None], cuts):
        totals = BatchTotals({0: rollover})
        totals.load(saved)
        values.append(totals.count(part))
        uncertain.append(totals.with_uncertain(np.zeros(part.shape, bool)))
        saved = totals.save()
    return np.concatenate(values)[:, 0], np.concatenate(uncertain)[:, 0]


def spoilt(seed):
    """A running totaliser's true total, its readings with several events, and its rollover."""
    rng = np.random.default_rng(seed)
    steps = rng.uniform(1, 3, FRAMES)
    rows = 30 + 50 * np.arange(5) + rng.integers(0, 10, 5)
    events = dict(zip(rows, rng.choice(["dropout", "code", "spike", "reset", "dose", "gap"], 5), strict=True))
    rollover = None if seed % 4 else 20_000
    for row, event in events.items():
        if event == "dose":
            steps[row] = rng.uniform(100, 1000)
    truth = steps.cumsum() + (rollover - steps[:10].sum() if rollover else rng.choice([0, 5000]))
    counts = truth % rollover if rollover else truth.copy()
    for row, event in events.items():
        span = slice(row, row + rng.choice([1, 2, 5, 25]))
        if event == "reset":
            counts[row:] -= counts[row - 1]
        elif event == "spike":
            counts[span] = counts[row] + rng.choice([1500, 12_000, 1e9])
        elif event == "code":
            counts[span] = rng.choice([-9999, -500, 65535, 1e30, -1e30, np.finfo(np.float32).max])
        elif event != "dose":
            counts[span] = 0 if event == "dropout" else NAN
    return truth, counts, rollover


def test_every_total_that_is_called_good_is_true():
    for seed in SEEDS:
        truth, counts, rollover = spoilt(seed)
        values, statuses = live(counts, rollover)
        good = statuses == GOOD
        np.testing.assert_allclose(values[good], truth[good], err_msg=f"seed {seed}")
        assert good[-5:].all() and good.mean() > 0.55, seed
        assert (np.isnan(values) == (statuses == BAD)).all()


def test_files_and_live_agree_however_the_readings_are_cut_and_across_restarts():
    for seed in SEEDS:
        _, counts, rollover = spoilt(seed)
        cuts = np.sort(np.random.default_rng(seed).integers(0, FRAMES, 40))
        values, statuses = live(counts, rollover)
        np.testing.assert_array_equal(live(counts, rollover, set(cuts), only_changes=True), [values, statuses])
        np.testing.assert_array_equal(from_file(counts, rollover, cuts), [values - values[0], statuses == UNCERTAIN])


def test_exported_frames_are_counted_as_they_were_live():
    for seed in SEEDS:
        _, counts, rollover = spoilt(seed)
        exported, _ = from_file(counts, rollover)
        np.testing.assert_allclose(from_file(exported)[0], exported, atol=1e-9, err_msg=f"seed {seed}")


@pytest.mark.parametrize("start", [0, 5000])
def test_noise_around_zero_is_no_reset_in_exported_frames(start):
    for seed in SEEDS:
        counts = start + np.maximum(np.arange(-100, 50), 0) + np.random.default_rng(seed).normal(0, 0.05, 150)
        values, _ = live(counts)
        exported = values[20:] - values[20]
        np.testing.assert_allclose(from_file(exported)[0], exported, atol=1e-9, err_msg=f"seed {seed}")
        assert values[-1] == pytest.approx(start + 49, abs=0.5)


@pytest.mark.parametrize(
    ("counts", "totals", "uncertain"),
    [
        ([50, 51, 52, 0, 54], [50, 51, 52, 52, 54], [3]),
        ([50, 51, 52, 1e30, 54], [50, 51, 52, NAN, 54], []),
        ([50, 51, 52, 53, 900, 55], [50, 51, 52, 53, NAN, 55], []),
        ([50, 51, 52, 53, 900, 901, 902], [50, 51, 52, 53, NAN, 901, 902], [5]),
        ([50, 51, 52, 0, 1, 2], [50, 51, 52, 52, 53, 54], [3]),
        ([50, 51, 52, 900, 0, 54], [50, 51, 52, 900, 900, 54], [4]),
        ([9990, 9995, 9999, 10_004], [9990, 9995, 9999, 10_004], []),
        ([50, 51, 51, *[0] * 30, 1], [50, 51, 51, *[51] * 30, 52], []),
        ([50, 51, 51, *[0] * 30, 51], [50, 51, 51, *[51] * 30, 51], []),
        ([0, 100, 100, 0, 100], [0, 100, 100, 0, 100], []),
        ([0, *[100] * 20, *[0] * 20, 100], [0, *[100] * 40, 200], []),
    ],
    ids=[
        *("dropout", "1e30", "spike", "large dose", "reset", "spike, then dropout", "passing 9999"),
        *("reset between batches", "long dropout at rest", "dropout after the only dose", "one dose in each batch"),
    ],
)
def test_an_event(counts, totals, uncertain):
    values, statuses = live(counts)
    np.testing.assert_array_equal(values, totals)
    assert np.flatnonzero(statuses == UNCERTAIN).tolist() == uncertain


@pytest.mark.parametrize("saved", [[1e30, GOOD, 0, 120.0, 1e30], [1e30, GOOD, 0, 1e30, 0.0]], ids=["carried", "last"])
def test_a_released_memory_with_1e30_in_it_heals(saved):
    held = HeldValue(Tag(unit="mL", kind="total"))
    held.load_state(["mL", *saved])
    stored = [1e30]
    for time, count in enumerate([125.0, 130.0], 1):
        held.set(time, count, GOOD, time - 1)
        stored.append(held.close(time - 1, time)[0])
    assert stored[1:] == [125, 130]
    for origin in (NAN, 1e30):
        counted = zeroed(np.array(stored)[:, None], np.array([0]), np.array([origin]))
        np.testing.assert_array_equal(counted[:, 0], [NAN, 0, 5])
