"""A formula's coefficients, interval and quality, as the assays come."""

from dataclasses import replace

import numpy as np
import pytest

from softassay_models import modelfile
from softassay_models.data.batch import Batch
from softassay_models.data.card import FORMULA_METHOD, Card, StatedFormula, Variable
from softassay_models.data.estimates import Quality
from softassay_models.data.ledger import Addition, Assay, Ledger
from softassay_models.errors import ModelFileError
from softassay_models.formula_sensor.model import FormulaModel

AGES = np.arange(0, 40.1, 0.5)
BASE = 10 / (1 + np.exp(-(AGES - 15) / 4))
TRUTH = 1 + 2 * BASE
BATCH = Batch("B1", AGES, BASE[:, None], np.empty(0), np.empty((0, 1)))
SAMPLED = np.arange(2, 77, 6)
"""The frames at which samples are drawn."""


def formula(a=None, b=None):
    stated = StatedFormula("a + b * base", {"a": a, "b": b})
    card = Card(FORMULA_METHOD, (Variable("base", "mL"),), (Variable("biomass", "g/L"),), (), (), {}, 0, False, {})
    return FormulaModel(replace(card, formula=stated), np.array([[0.0, 1, 0], [0, 0, 1]]))


def assays(truth=TRUTH, seed=0):
    values = truth[SAMPLED] * (1 + 0.03 * np.random.default_rng(seed).standard_normal(len(SAMPLED)))
    return [
        Assay(time_h=age, known_h=age + 1, analyte=0, value=value, key=key)
        for key, (age, value) in enumerate(zip(AGES[SAMPLED].tolist(), values.tolist(), strict=True))
    ]


def run(results, model=None, batch=BATCH, **ledger):
    return (model or formula()).predict(batch, ledger=Ledger(results, **ledger))[:, 0]


def finished(results):
    state = formula().start_batch(Ledger(results))
    formula().advance([state], AGES[None], BASE[None, :, None])
    return state


def test_without_guesses_there_is_no_number_until_assays_settle_the_coefficients():
    found = run(assays())
    assert (found.quality[AGES < 5] == Quality.BAD).all() and np.isnan(found.value[AGES < 5]).all()
    assert found.reason[0] == "the formula needs an assay of biomass: there is no first guess of a, b"
    assert "needs another assay" in found.reason[8]
    assert found.quality[10] == Quality.UNCERTAIN and "0 of the 5 assays" in found.reason[10]
    assert (found.quality[AGES < 20] != Quality.GOOD).all() and (found.quality[AGES > 24] == Quality.GOOD).all()
    np.testing.assert_allclose(found.value[AGES > 24], TRUTH[AGES > 24], rtol=0.06)


@pytest.mark.parametrize("guess", [3, 2000])
def test_guesses_serve_until_the_assays_replace_them(guess):
    found = run(assays(), formula(1, guess))
    assert found.value[0] == pytest.approx(1 + guess * BASE[0]) and "first guesses" in found.reason[0]
    assert found.quality[0] == Quality.UNCERTAIN and found.lower[0] < found.value[0] < found.upper[0]
    assert found.quality[-1] == Quality.GOOD and found.uncorrected[-1] == pytest.approx(TRUTH[-1], rel=0.05)


def test_an_estimate_depends_only_on_which_assays_stand_by_then():
    results, usual = assays(), run(assays())
    np.testing.assert_allclose(run(results[:7]).value[AGES < 23], usual.value[AGES < 23], rtol=1e-12)
    backwards = [replace(each, known_h=39.5 - each.key / 4) for each in results[::-1]]
    voided = Assay(time_h=20.0, known_h=21, withdrawn_h=30, analyte=0, value=25.0)
    assert run([*results, voided]).value[44] != usual.value[44]
    for other in (run(backwards), run([*results, voided])):
        assert (other.value[-1], other.upper[-1]) == pytest.approx((usual.value[-1], usual.upper[-1]), rel=1e-12)


@pytest.mark.parametrize(("index", "factor"), [(0, 10), (8, 10), (8, 0.1), (10, 1000), (9, -1)])
def test_a_slip_is_held_and_moves_nothing(index, factor):
    results = assays()
    results[index] = replace(results[index], value=results[index].value * factor)
    found, without = run(results), run(results[:index] + results[index + 1 :])
    assert finished(results).held == {index}
    assert found.value[-1] == without.value[-1] and found.quality[-1] == Quality.GOOD
    if index:
        frame = SAMPLED[index] + 2
        assert found.value[frame] == without.value[frame] and "is left out" in found.reason[frame]
    results[index] = replace(results[index], accepted_h=0)
    assert index not in finished(results).held


@pytest.mark.parametrize("tag", [np.sin(AGES), np.ones(len(AGES)), np.random.default_rng(1).random(len(AGES))])
def test_a_formula_that_does_not_fit_never_becomes_good(tag):
    found = run(assays(), batch=replace(BATCH, values=tag[:, None]))
    assert (found.quality != Quality.GOOD).all() and "missed the last" in found.reason[-1]


def test_a_formula_that_is_not_borne_out_holds_no_assay():
    results = assays()[:6]
    results[5] = replace(results[5], value=100 * results[5].value)
    assert "is left out" in run(results).reason[-1] and not finished(results).held


@pytest.mark.parametrize("factor", [0.3, 0.7])
def test_it_is_uncertain_again_once_the_assays_stop_bearing_it_out(factor):
    found = run(assays(np.where(AGES > 30, factor * TRUTH, TRUTH)))
    assert found.quality[60] == Quality.GOOD and found.quality[64] == Quality.UNCERTAIN
    assert found.value[-1] == pytest.approx(factor * TRUTH[-1], rel=0.3)


def test_the_next_batch_starts_with_what_was_learnt_and_its_interval_holds():
    earlier = [finished(assays()).as_earlier()]
    start = run([], earlier=earlier)
    assert (start.quality == Quality.GOOD).all()
    np.testing.assert_allclose(start.value, TRUTH, rtol=0.08)
    covered = []
    for seed in range(1, 4):
        results = assays(seed=seed)
        found, values = run(results, earlier=earlier)[SAMPLED], np.array([each.value for each in results])
        covered += ((found.lower <= values) & (values <= found.upper)).tolist()
        assert (found.upper[-3:] < 1.2 * found.value[-3:]).all()
    assert np.mean(covered) >= 0.85
    far = run([], batch=replace(BATCH, values=3 * BASE[:, None]), earlier=earlier)
    assert "checked only from" in far.reason[-1]


def test_an_addition_dilutes_the_estimate_and_is_not_learnt():
    added = [Addition(time_h=29.2, share=0.4, concentrations=(0.0,))]
    found, usual = run(assays(np.where(AGES > 29.2, 0.6 * TRUTH, TRUTH)), additions=added), run(assays())
    np.testing.assert_allclose(found.value[AGES > 29.2], 0.6 * usual.value[AGES > 29.2])


def test_a_missing_input_gives_no_value():
    values = np.where(AGES == 35, np.nan, BASE)[:, None]
    found = run(assays(), batch=replace(BATCH, values=values))
    assert (found.quality[70], found.reason[70], found.quality[71]) == (Quality.BAD, "base has no value", Quality.GOOD)


def test_frame_by_frame_from_checkpoints_and_a_file_equals_the_whole_batch():
    model, ledger, saved, values = modelfile.loads(modelfile.dumps(formula(b=3))), Ledger(assays()), None, []
    for frame in range(len(AGES)):
        state = model.start_batch(ledger)
        if saved is not None:
            state.load(saved)
        values.append(model.advance([state], AGES[None, [frame]], BASE[None, [frame], None]).upper.item())
        saved = state.save()
    np.testing.assert_allclose(values, run(assays(), formula(b=3)).upper, rtol=1e-9)
    with pytest.raises(ModelFileError, match="damaged"):
        modelfile.loads(modelfile.dumps(replace(model, weights=np.eye(3))))
