from dataclasses import replace

import numpy as np
import pytest

from softassay_models import modelfile
from softassay_models.analysis.suspect_assays import find_suspect_assays
from softassay_models.data.arrays import rmse
from softassay_models.data.batch import Batch
from softassay_models.data.card import SuspectAssay, Variable
from softassay_models.data.ledger import Addition
from softassay_models.training import Options, train
from support import ANALYTES, INPUTS, pensim_batches

AGES = np.arange(12.0)
RISING = 30 / (1 + np.exp(5 - AGES))


def batches_of(*curves, **fields):
    return [
        Batch(f"B{n}", AGES, np.zeros((12, 1)), AGES, np.array(curve, float)[:, None], **fields)
        for n, curve in enumerate(curves)
    ]


def found(*curves, **fields):
    return [(each.batch, each.time_h) for each in find_suspect_assays(batches_of(*curves, **fields), [Variable("y")])]


def changed(curve, **values):
    return [values.get(f"at{index}", value) for index, value in enumerate(curve)]


OTHERS = RISING * 0.8, RISING * 1.1, RISING * 1.3


@pytest.mark.parametrize("age", [5, 8, 10, 11])
@pytest.mark.parametrize("slip", [lambda y: 10 * y, lambda y: y / 10, lambda y: 1000 * y, lambda _: -9999])
def test_one_slip_is_found_and_its_neighbours_are_not(age, slip):
    assert found(changed(RISING, **{f"at{age}": slip(RISING[age])}), *OTHERS) == [("B0", age)]


@pytest.mark.parametrize("first", [7, 10])
def test_two_slips_in_a_row_do_not_confirm_each_other(first):
    slipped = RISING * np.where((first == AGES) | (first + 1 == AGES), 10, 1)
    assert found(slipped, *OTHERS) == [("B0", first), ("B0", first + 1)]


def test_a_whole_batch_in_another_unit_and_many_sentinels_are_found():
    assert found((RISING + 2) * 1000, *OTHERS) == [("B0", age) for age in AGES]
    assert len(found(*(np.where(AGES % 3 == 0, -9999, each) for each in OTHERS))) == 12


def test_real_changes_stay():
    exhausted = [np.where(end > AGES, 20.0, 0.05) for end in (1, 3, 4, 11)]
    assert found(*exhausted) == []
    assert found(np.where(AGES < 8, RISING, 1.0), *OTHERS) == []
    assert found(RISING * 8, *OTHERS) == []
    assert found(*(each - 15 for each in OTHERS)) == []
    fed = np.where(AGES == 6, 20.0, 1.0)
    assert found(fed, fed * 1.1, fed * 0.9, additions=[Addition(time_h=5.5, share=0.04, concentrations=(500,))]) == []


def test_an_accepted_assay_stays():
    log_h = np.where((AGES == 8)[:, None] & [False, False, True], 9.0, np.nan)
    assert found(changed(RISING, at8=290.0, at4=-9999), *OTHERS, log_h=log_h) == [("B0", 4)]


def test_training_names_a_sentinel_and_learns_as_if_it_were_not_there(past):
    def with_value(value):
        assays = past[0].assays.copy()
        assays[9, 0] = value
        return [replace(past[0], assays=assays), *past[1:]]

    def trained(value, **options):
        return train(with_value(value), INPUTS, ANALYTES, "kta-lssvr", Options(**options))

    model = modelfile.loads(modelfile.dumps(trained(-9999)))
    assert model.card.suspect_assays == (SuspectAssay("B1", past[0].assay_time_h[9], ANALYTES[0].name, -9999),)
    np.testing.assert_allclose(model.predict(past[1]).value, trained(np.nan).predict(past[1]).value, rtol=1e-9)
    assert trained(-9999, keep_suspect_assays=True).card.validation[ANALYTES[0].name].rmse > 100


def test_with_three_per_cent_slipped_tenfold_the_error_hardly_grows(past, auto):
    rng, unseen = np.random.default_rng(0), pensim_batches(3, seed=4, noise=0)
    slips = [np.where(rng.random(b.assays.shape) < 0.03, rng.choice([10, 0.1], b.assays.shape), 1) for b in past]
    model = train([replace(b, assays=b.assays * slip) for b, slip in zip(past, slips, strict=True)], INPUTS, ANALYTES)

    def error(model):
        errors = np.vstack([model.predict(each, each.assay_time_h).value - each.assays for each in unseen])
        return np.array([rmse(column) for column in errors.T])

    assert auto.card.suspect_assays == ()
    assert (error(model) <= 1.15 * error(auto)).all()
