from dataclasses import replace

import numpy as np
import pytest

from softassay_models.data.estimates import Quality
from softassay_models.training import with_model_inputs


def test_vessels_advanced_together_get_what_each_gets_alone(model, past):
    age, values = np.stack([b.time_h[:90] for b in past]), np.stack([b.values[:90] for b in past])
    together = model.advance([model.start_batch() for _ in past], age, values)
    for index, batch in enumerate(past):
        np.testing.assert_allclose(together.value[index], model.predict(batch).value[:90], atol=1e-8)


def test_there_is_no_estimate_before_the_first_reading_and_a_doubt_long_after_the_last(model, past):
    made = model.predict(past[0], np.array([-1.0, 200.5, 900.0]))
    assert made.quality[:, 0].tolist() == [Quality.BAD, Quality.GOOD, Quality.UNCERTAIN]
    assert made.value[1] == pytest.approx(model.predict(past[0]).value[200])


def test_a_recipe_that_the_model_never_saw_is_bad(model, past):
    particular = replace(model, card=replace(model.card, recipes=("A",)))
    assert (particular.predict(replace(past[0], recipe="B")).quality == Quality.BAD).all()
    assert (particular.predict(replace(past[0], recipe="A")).quality != Quality.BAD).all()


def test_a_model_that_does_not_know_its_totalisers_finds_its_columns(model, past):
    inputs = [replace(variable, totaliser=True) for variable in reversed(model.card.inputs)]
    reversed_batch = replace(past[0], values=past[0].values[:, ::-1])
    np.testing.assert_array_equal(with_model_inputs(reversed_batch, inputs, model).values, past[0].values)
