"""Conditions reach every method, and take effect as other entries of a ledger do."""

from dataclasses import replace

import numpy as np
import pytest

from softassay_models import modelfile
from softassay_models.data.arrays import rmse
from softassay_models.data.batch import Batch
from softassay_models.data.card import METHOD_NAMES, Variable
from softassay_models.data.ledger import ConditionEntry
from softassay_models.errors import DataError
from softassay_models.training import train

INPUTS, ANALYTES = [Variable("base"), Variable("ph")], [Variable("titer")]


def made_batch(number):
    """A batch whose titer depends on its strain and its inducer, which no tag shows."""
    rng = np.random.default_rng(number)
    strain, inducer, ages = "AB"[number % 2], rng.uniform(0, 1), np.linspace(0, 40, 81)
    values = np.column_stack([ages * rng.uniform(0.9, 1.1), rng.normal(7, 0.02, len(ages))])
    titer = values[::10, :1] * (1 + inducer + (strain == "B"))
    return Batch(f"B{number}", ages, values, ages[::10], titer, conditions={"strain": strain, "inducer": inducer})


@pytest.fixture(scope="module")
def model():
    return train([made_batch(number) for number in range(12)], INPUTS, ANALYTES)


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_conditions_halve_the_error_of_every_method(method):
    batches = [made_batch(number) for number in range(18)]

    def error(batches):
        model = modelfile.loads(modelfile.dumps(train(batches[:12], INPUTS, ANALYTES, method)))
        return rmse(np.array([model.predict(each, each.assay_time_h).value - each.assays for each in batches[12:]]))

    # A linear model cannot multiply a condition by a tag or by age.
    share = 0.6 if method == "pls" else 0.5
    assert error(batches) < share * error([replace(batch, conditions={}) for batch in batches])


def test_a_corrected_condition_affects_only_later_frames(model):
    batch = made_batch(20)
    wrong = replace(batch, conditions={**batch.conditions, "strain": "B"})
    log = [
        ConditionEntry("inducer", batch.conditions["inducer"]),
        ConditionEntry("strain", "B", withdrawn_h=20),
        ConditionEntry("strain", "A", known_h=20),
    ]
    corrected = model.predict(replace(batch, condition_log=log)).value
    np.testing.assert_array_equal(corrected[:40], model.predict(wrong).value[:40])
    np.testing.assert_array_equal(corrected[40:], model.predict(batch).value[40:])
    at_ages = model.predict(replace(batch, condition_log=log), np.array([19.9, 20.1])).value
    np.testing.assert_allclose(at_ages, corrected[39:41])


def test_a_condition_that_mixes_numbers_and_words_is_refused():
    batches = [made_batch(0), replace(made_batch(1), conditions={"inducer": "none"})]
    with pytest.raises(DataError, match="inducer is a number in some batches and a word, such as 'none', in others"):
        train(batches, INPUTS, ANALYTES)
