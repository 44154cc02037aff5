"""Every method on awkward data: a sound model or a clear refusal."""

from dataclasses import replace

import numpy as np
import pytest

from softassay_models import modelfile
from softassay_models.errors import DataError
from softassay_models.methods.registry import METHODS
from softassay_models.training import Options, train, with_model_inputs
from support import ANALYTES, INPUTS

pytestmark = pytest.mark.parametrize("method", METHODS)


@pytest.fixture(scope="module")
def few(past):
    return [replace(batch, assays=batch.assays[::2, :1], assay_time_h=batch.assay_time_h[::2]) for batch in past[:3]]


def with_column(batch, column, values):
    changed = batch.values.copy()
    changed[:, column] = values
    return replace(batch, values=changed)


AWKWARD = {
    "constant and duplicate columns": lambda few: [with_column(with_column(b, 0, 7.0), 1, b.values[:, 9]) for b in few],
    "only constant columns": lambda few: [with_column(b, slice(None), 1.0) for b in few],
    "a constant target": lambda few: [replace(b, assays=0 * b.assays) for b in few],
    "two batches": lambda few: few[:2],
    "one long run": lambda few: few[:1],
    "a tag missing for a batch": lambda few: [with_column(few[0], 9, np.nan), *few[1:]],
    "a tag missing everywhere": lambda few: [with_column(b, 9, np.nan) for b in few],
    "a batch without assays": lambda few: [
        replace(few[0], assays=np.empty((0, 1)), assay_time_h=np.empty(0)),
        *few[1:],
    ],
}


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_gives_a_sound_model(method, few, case):
    batches = AWKWARD[case](few)
    model = modelfile.loads(modelfile.dumps(train(batches, INPUTS, ANALYTES[:1], method)))
    made = model.predict(with_model_inputs(batches[-1], INPUTS, model), batches[-1].assay_time_h)
    assert ((made.lower >= 0) & (made.lower <= made.value) & (made.value <= made.upper)).all()
    expected = batches[-1].assays
    if (method, case) == ("pls", "only constant columns"):  # With age alone, a linear model is a straight line.
        ages, assays = (np.concatenate([getattr(b, name) for b in batches]) for name in ("assay_time_h", "assays"))
        expected = np.polyval(np.polyfit(ages, assays[:, 0], 1), batches[-1].assay_time_h)[:, None]
    assert np.abs(made.value - expected).mean() < 0.1


def test_three_assays_are_refused(method, few):
    batch = replace(few[0], assays=few[0].assays[:3], assay_time_h=few[0].assay_time_h[:3])
    with pytest.raises(DataError, match="has 3 assays"):
        train([batch], INPUTS, ANALYTES[:1], method)


def test_names_that_do_not_fit_the_columns_are_refused(method, few):
    with pytest.raises(DataError, match="1 of assays, but 13 inputs and 3 analytes"):
        train(few, INPUTS, ANALYTES, method)
    with pytest.raises(DataError, match=r"13 columns of values .* but 12 inputs"):
        train(few, INPUTS[1:], ANALYTES[:1], method)


def test_the_same_seed_gives_the_same_file_and_selection_works_with_any_method(method, few):
    first, second = (
        train(few, INPUTS, ANALYTES[:1], method, Options(seed=3, age=False, select=True)) for _ in range(2)
    )
    assert modelfile.dumps(first) == modelfile.dumps(second)
    assert len(first.card.inputs) < len(first.card.grades) == 13
