"""`good` is a promise: however a batch is spoilt, the frames that are called good hold the truth in their interval."""

from dataclasses import replace

import numpy as np
import pytest

from softassay.simulator import pensim
from softassay_models.data.estimates import Estimates, Quality
from support import pensim_batches

SEED, BATCHES, ROUNDS, LAB_DELAY_H = 5, 8, 3, 4


def stretch(rng, longest):
    start = rng.integers(5, 380)
    return slice(start, start + rng.integers(1, longest + 1))


def spike(rng, values, assays):
    tag = rng.integers(values.shape[1])
    values[stretch(rng, 3), tag] += rng.choice([-1, 1]) * rng.uniform(2, 60) * np.ptp(values[:, tag])


def sentinel(rng, values, assays):
    values[stretch(rng, rng.choice([1, 40])), rng.integers(values.shape[1])] = rng.choice([-9999, 9999, 32767, 1e30])


def dropout(rng, values, assays):
    values[stretch(rng, 120), rng.random(values.shape[1]) < rng.choice([0.15, 0.5, 1])] = np.nan


def frozen_tag(rng, values, assays):
    frames, tag = stretch(rng, 120), rng.integers(values.shape[1])
    values[frames, tag] = values[frames.start, tag]


def reset_to_zero(rng, values, assays):
    values[stretch(rng, 60), rng.integers(values.shape[1])] = 0


def slipped_assays(rng, values, assays):
    first = rng.integers(len(assays))
    slipped = assays[first : first + rng.integers(1, 4), rng.integers(assays.shape[1])]
    slipped[:] = -9999 if rng.random() < 0.15 else slipped * rng.choice([0.001, 0.1, 5, 10, 1000])


FAULTS = (spike, sentinel, dropout, frozen_tag, reset_to_zero, slipped_assays)


def spoilt(batch, faults, rng):
    values, assays = batch.values.copy(), batch.assays.copy()
    for fault in faults:
        fault(rng, values, assays)
    return replace(batch, values=values, assays=assays)


@pytest.fixture(scope="module")
def batches_with_truth():
    truths = [run.truth for run in pensim.simulate(BATCHES, seed=SEED)]
    return list(zip(pensim_batches(BATCHES, seed=SEED), truths, strict=True))


@pytest.mark.parametrize("lab_delay_h", [None, LAB_DELAY_H])
def test_good_frames_of_spoilt_batches_hold_the_truth(auto, batches_with_truth, lab_delay_h):
    rng = np.random.default_rng(0)
    made, truths, affected = [], [], []
    unspoilt = {batch.name: auto.predict(batch, ledger=batch.ledger(lab_delay_h)) for batch, _ in batches_with_truth}
    for batch, truth in batches_with_truth * ROUNDS:
        changed = spoilt(batch, rng.choice(FAULTS, 3), rng)
        made.append(auto.predict(changed, ledger=changed.ledger(lab_delay_h)))
        truths.append(truth)
        affected.append(made[-1].value != unspoilt[batch.name].value)
    estimates, truth = Estimates.joined(made), np.vstack(truths)
    good, inside = estimates.quality == Quality.GOOD, (estimates.lower <= truth) & (truth <= estimates.upper)
    # The frames before a batch's first fault would hide a failure, so the later ones must pass by themselves too.
    for frames, least_good in ((np.ones_like(good), 0.4), (np.vstack(affected), 0.25)):
        assert good[frames].mean() > least_good
        assert ((good & inside & frames).sum(axis=0) >= 0.85 * (good & frames).sum(axis=0)).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.usual_seeds(1)
def test_a_spoilt_batch_gives_the_same_however_it_is_cut_and_leaves_another_vessel_alone(auto, unseen, seed):
    rng = np.random.default_rng(seed)
    vessels = spoilt(unseen[seed], FAULTS, rng), unseen[-1]
    states = [auto.start_batch(batch.ledger(LAB_DELAY_H)) for batch in vessels]
    age, values = np.stack([batch.time_h for batch in vessels]), np.stack([batch.values for batch in vessels])
    calls = np.split(np.arange(age.shape[1]), np.unique(rng.integers(1, age.shape[1], 80)))
    parts = [auto.advance(states, age[:, frames], values[:, frames]) for frames in calls]
    for vessel, batch in enumerate(vessels):
        together = Estimates.joined([part[vessel] for part in parts])
        by_itself = auto.predict(batch, ledger=batch.ledger(LAB_DELAY_H))
        for name in ("value", "lower", "upper"):
            np.testing.assert_allclose(getattr(together, name), getattr(by_itself, name), rtol=0, atol=1e-8)
        np.testing.assert_array_equal(together.reason, by_itself.reason)
