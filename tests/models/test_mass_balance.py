"""`auto` on a made-up fed-batch whose balance is known exactly."""

from dataclasses import replace

import numpy as np
import pytest

from softassay_models import modelfile
from softassay_models.data.arrays import rmse
from softassay_models.data.batch import Batch
from softassay_models.data.card import METHOD_NAMES, Variable
from softassay_models.data.estimates import Quality
from softassay_models.data.ledger import Assay, Ledger
from softassay_models.training import train, with_model_inputs

INPUTS = [Variable("feed_total", "mL", totaliser=True), Variable("cer"), Variable("ph")]
ANALYTES = [Variable("glucose"), Variable("biomass"), Variable("titer")]
GLUCOSE, BIOMASS, TITER = range(3)
STEP_H = 0.1


def culture(seed, glucose=None, strength=None, feed_from_h=20, hours=40, vigour=None):
    """A batch that runs out of glucose before its feed starts, and the true concentrations at each frame.

    Its vigour, which no tag shows, scales the yields of both biomass and titer.
    """
    rng = np.random.default_rng(seed)
    glucose, strength = glucose or rng.uniform(8, 12), strength or rng.uniform(280, 320)
    vigour, growth, feed_rate = vigour or rng.normal(1, 0.08), rng.normal(0.3, 0.01), rng.uniform(0.007, 0.009)
    age = np.arange(0, hours + STEP_H / 2, STEP_H)
    amounts, fed, consumed, truth, values = np.array([glucose, 0.2, 0]), 0.0, 0.0, [], []
    for hour in age:
        feed = feed_rate * STEP_H * (hour > feed_from_h)
        uptake = min(amounts[GLUCOSE] + feed * strength, growth * (0.4 + consumed) * STEP_H)
        truth.append(amounts / (1 + fed))
        values.append([1000 * fed, uptake / STEP_H * rng.normal(1, 0.02), rng.normal(7, 0.02)])
        amounts = amounts + np.array([feed * strength - uptake, 0.5 * vigour * uptake, 0.05 * vigour * uptake])
        fed, consumed = fed + feed, consumed + uptake
    truth, sampled = np.array(truth), np.arange(5, len(age), 25)
    assays = truth[sampled] * rng.normal(1, 0.015, (len(sampled), 3))
    conditions = {"initial_glucose": glucose, "feed_glucose": strength, "start_volume": 1.0}
    return Batch(f"B{seed}", age, np.array(values), age[sampled], assays, conditions=conditions), truth


@pytest.fixture(scope="module")
def past():
    return [culture(seed)[0] for seed in range(8)]


@pytest.fixture(scope="module")
def model(past):
    return modelfile.loads(modelfile.dumps(train(past, INPUTS, ANALYTES)))


def test_a_start_far_beyond_training_is_followed_and_named(model):
    batch, truth = culture(20, glucose=40)
    made = model.predict(batch)[:, GLUCOSE]
    assert made.value[0] == pytest.approx(40, rel=0.01)
    assert rmse(made.value - truth[:, GLUCOSE]) < 2
    assert made.reason[0].startswith("the condition initial_glucose is 40, and training had 8.")


@pytest.mark.parametrize("method", METHOD_NAMES[1:])
def test_an_initial_value_anchors_the_other_methods_too(past, method):
    model = train([replace(each, assays=each.assays[:, :1]) for each in past], INPUTS, ANALYTES[:1], method)
    assert model.predict(culture(20, glucose=13)[0]).value[0, GLUCOSE] == pytest.approx(13)


def test_a_missing_condition_is_named_and_widens_the_interval(model):
    batch, _ = culture(21)
    known = model.predict(batch)[10]
    missing = model.predict(replace(batch, conditions={"feed_glucose": 300.0, "start_volume": 1.0}))[10]
    assert (known.quality == Quality.GOOD).all()
    assert (missing.quality == Quality.UNCERTAIN).all()
    assert missing.reason[GLUCOSE].startswith("the condition initial_glucose is missing")
    assert (missing.upper - missing.lower)[GLUCOSE] > 2 * (known.upper - known.lower)[GLUCOSE]


def test_biomass_goes_on_rising_in_a_batch_that_runs_much_longer(model):
    batch, truth = culture(22, hours=70, vigour=1)
    made = model.predict(batch)[:, BIOMASS]
    assert made.value[-1] == pytest.approx(truth[-1, BIOMASS], rel=0.1)
    assert truth[-1, BIOMASS] > 1.6 * truth[400, BIOMASS]
    assert "no training batch was assayed after" in made.reason[-1]


@pytest.mark.parametrize("lab_delay_h", [None, 1])
def test_glucose_that_has_run_out_stays_at_zero_while_nothing_is_fed(model, lab_delay_h):
    batch, truth = culture(23, feed_from_h=99)
    glucose = model.predict(batch, ledger=batch.ledger(lab_delay_h)).value[:, GLUCOSE]
    assert truth[150:, GLUCOSE].max() == 0
    assert glucose[170:].max() < 0.02


def test_a_product_that_only_accumulated_does_not_fall_without_dilution(model):
    batch, _ = culture(24, feed_from_h=99)
    wild = batch.values.copy()
    wild[200:, 2] += 0.03 * np.sin(batch.time_h[200:])
    biomass = model.predict(replace(batch, values=wild)).value[:, BIOMASS]
    assert (np.maximum.accumulate(biomass) - biomass).max() < 0.01 * biomass.max()


def test_a_passing_fault_of_a_tag_sets_no_floor(model):
    batch, _ = culture(24)
    spoilt = batch.values.copy()
    spoilt[250:255, 0] += 2000
    made, sound = (model.predict(replace(batch, values=each)).value[:, BIOMASS] for each in (spoilt, batch.values))
    assert made[254] != pytest.approx(sound[254], rel=0.2)
    assert made[280] == pytest.approx(sound[280], rel=0.05)


def test_a_batch_s_own_yield_holds_through_the_night(model):
    batch, truth = culture(25, vigour=1.15)
    by_day = [each for each in batch.ledger(1).assays if each.time_h < 26]
    alone, corrected = (
        model.predict(batch, ledger=Ledger(each, (), batch.ledger().conditions)) for each in ((), by_day)
    )
    errors = [abs(each.value[-1, BIOMASS] - truth[-1, BIOMASS]) for each in (alone, corrected)]
    assert errors[1] < 0.5 * errors[0]


def test_biomass_assays_correct_a_titer_that_was_never_assayed(model):
    errors = np.zeros(2)
    for seed, vigour in enumerate((0.85, 0.9, 1.1, 1.15), 30):
        batch, truth = culture(seed, vigour=vigour)
        only_biomass = replace(batch, assays=np.where(np.arange(3) == BIOMASS, batch.assays, np.nan))
        errors += [
            rmse((model.predict(batch, ledger=only_biomass.ledger(delay)).value - truth)[:, TITER])
            for delay in (None, 1)
        ]
    assert errors[1] < 0.6 * errors[0]


def test_a_held_assay_moves_no_other_analyte(model):
    batch, truth = culture(26)
    slip = Assay(time_h=30, analyte=BIOMASS, value=10 * truth[300, BIOMASS])
    made = model.predict(batch, ledger=replace(batch.ledger(), assays=[slip]))
    np.testing.assert_allclose(made.value, model.predict(batch).value)


def test_estimates_do_not_depend_on_which_frames_are_asked_for_or_on_a_checkpoint(model):
    batch, _ = culture(27)
    ledger, frames = batch.ledger(1), np.array([3, 120, 251, 400])
    every = model.predict(batch, ledger=ledger)
    np.testing.assert_allclose(model.predict(batch, batch.time_h[frames], ledger).upper, every.upper[frames], atol=1e-9)
    state = model.start_batch(ledger)
    for frame, (age, values) in enumerate(zip(batch.time_h, batch.values, strict=True)):
        if frame % 50 == 0:
            saved, state = state.save(), model.start_batch(ledger)
            state.load(saved)
        made = model.advance([state], np.array([[age]]), values[None, None])
        np.testing.assert_allclose(made.value[0, 0], every.value[frame], atol=1e-9)


@pytest.mark.parametrize("feed", [Variable("P3", totaliser=True), Variable("P3", totaliser=True, role="feed")])
def test_a_feed_is_found_whatever_its_name(past, feed):
    model = train(past[:5], [feed, Variable("a"), Variable("b")], ANALYTES)
    batch, truth = culture(28, strength=450, vigour=1)
    assert model.balance.terms.feed_gains.tolist() == [1e-3]
    assert model.predict(batch).value[-1, BIOMASS] == pytest.approx(truth[-1, BIOMASS], rel=0.12)


def test_a_chemostat_stays_good_and_right_for_ten_times_as_long_as_training():
    def run(seed, hours):
        rng, age = np.random.default_rng(seed), np.arange(0, hours, 0.5)
        biomass = 10 + sum(np.sin(age / period + rng.uniform(0, 6)) for period in (3, 7))
        values = np.column_stack([age, biomass * rng.normal(2, 0.02, len(age)), rng.normal(7, 0.02, len(age))])
        return Batch(f"C{seed}", age, values, age[8::8], biomass[8::8, None] * rng.normal(1, 0.01))

    model, long_run = train([run(seed, 200) for seed in range(4)], INPUTS, ANALYTES[1:2]), run(9, 2000)
    made = model.predict(with_model_inputs(long_run, INPUTS, model), long_run.assay_time_h)
    assert (made.quality == Quality.GOOD).mean() > 0.9
    assert rmse(made.value - long_run.assays) < 0.3 * long_run.assays.std()
