import asyncio
import json
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from probed import AXIS, fused_model, probed_batch
from softassay.common.errors import UserError
from softassay.formulas.inputs import predict_from_raw
from softassay.inference.rows import RowExchange
from softassay.inference.scheduler import MAX_INLINE_BYTES, Scheduler
from softassay.inference.served_models import ServedModel
from softassay.inference.state import StateCodec
from softassay_models.data.batch import Batch
from softassay_models.data.card import FORMULA_METHOD, Card, StatedFormula, Variable
from softassay_models.data.formula import Formula, RawCondition, RawTag
from softassay_models.formula_sensor.model import FormulaModel
from softassay_models.training import train
from support import ANALYTES, INPUTS, pensim_batches


def asking(rows, state="", identity="m 1", padding=0, **more):
    body = json.dumps({"rows": rows, "state": state, **more}).encode() + b" " * padding
    return RowExchange("m", 1, body, model_identity=identity)


def answers(model, *exchanges):
    """Ask a new scheduler, as another instance or a restarted one is. A refusal is given as its text."""

    async def ask(scheduler, exchange):
        try:
            return json.loads(await scheduler.answer(ServedModel(SimpleNamespace(id=1), model), exchange))
        except UserError as error:
            return str(error)

    async def at_once():
        scheduler = Scheduler()
        return await asyncio.gather(*(ask(scheduler, exchange) for exchange in exchanges))

    return asyncio.run(at_once())


def rows_of(model, batch):
    return [dict(zip(model.columns, row, strict=True)) for row in np.column_stack([batch.time_h, batch.values])]


def assert_same(made, expected):
    assert len(made) == len(expected)
    for one, other in zip(made, expected, strict=True):
        assert one == pytest.approx(other, abs=1e-9)


def in_parts(model, rows, **more):
    """Check that the rows give the same estimates in parts, small and large, as at once, and return those."""
    made, state, sizes = [], "", set()
    for number, (start, end) in enumerate(pairwise([0, 1, 2, 3, 7, 8, 9, 11, 12, 13, len(rows) - 1, len(rows)])):
        padding = MAX_INLINE_BYTES * (number % 4 == 2)
        (answer,) = answers(model, asking(rows[start:end], state, padding=padding, **more))
        made, state = made + answer["estimates"], answer["state"]
        sizes.add(len(state))
    (whole,) = answers(model, asking(rows, None, **more))
    assert "state" not in whole and len(sizes) == 1
    assert_same(made, whole["estimates"])
    return [each["value"] for each in made]


@pytest.fixture(scope="module")
def unseen():
    return pensim_batches(1, seed=9)[0]


@pytest.fixture(scope="module")
def calculated():
    """A formula sensor with a totaliser, a condition and functions that look back."""
    text = "(integral(base) + average(base, 2 h) * 1 h) / size"
    formula = Formula(text, (), (RawTag("base", None, True),), (RawCondition("size", None),), False)
    card = Card(FORMULA_METHOD, (Variable("term", formula=formula),), (Variable("biomass"),), (), (), {}, 0, False, {})
    stated = StatedFormula("a + b * term", {"a": 1.0, "b": 2.0})
    return FormulaModel(replace(card, formula=stated), np.array([[0.0, 1, 0], [0, 0, 1]]))


@pytest.mark.parametrize("first", [0, 20], ids=["from inoculation", "joined late"])
@pytest.mark.parametrize("name", ["model", "auto"])
def test_a_state_stands_for_the_whole_history(request, name, first, unseen):
    model = request.getfixturevalue(name)
    rows = rows_of(model, unseen)[:100]
    assert in_parts(model, rows) == pytest.approx(model.predict(unseen).value[:100].ravel(), abs=1e-9)
    rows = [row | {"do": None} if 6 <= index < 10 else row for index, row in enumerate(rows[first:])]
    in_parts(model, rows[:12] + rows[40:])


def test_a_state_goes_with_its_conditions(past, unseen):
    batches = [replace(batch, conditions={"strain": "AB"[index % 2]}) for index, batch in enumerate(past)]
    model = train(batches, INPUTS, ANALYTES, "mlssvr")
    rows, expected = rows_of(model, unseen)[:30], model.predict(replace(unseen, conditions={"strain": "B"}))
    assert in_parts(model, rows, conditions={"strain": "B"}) == pytest.approx(expected.value[:30].ravel(), abs=1e-9)


@pytest.mark.parametrize("first_h", [0, 3])
def test_a_state_holds_totalisers_and_calculated_tags(calculated, first_h):
    ages = first_h + np.arange(20.0)
    counts = np.where(ages < 10, 50 + ages, ages - 10)
    rows = [{"time_h": age, "base": count} for age, count in zip(ages, counts, strict=True)]
    values = in_parts(calculated, rows, conditions={"size": 2})
    counted = (ages if first_h == 0 else counts)[:5, None]
    batch = Batch("", ages[:5], counted, np.empty(0), np.empty((0, 1)), conditions={"size": 2.0})
    assert values[:5] == pytest.approx(predict_from_raw(calculated, batch).value[:, 0], abs=1e-9)


def test_a_state_holds_the_last_spectrum():
    model, batch = fused_model(), probed_batch(9)
    spectra = dict(zip(batch.spectra.time_h, batch.spectra.intensities.tolist(), strict=True))
    rows = [row | {"spectra": spectra.get(row["time_h"])} for row in rows_of(model, batch)]
    assert in_parts(model, rows, axis=AXIS.tolist()) == pytest.approx(model.predict(batch).value.ravel(), abs=1e-9)


def test_damaged_and_foreign_states_are_refused(calculated):
    first, later, given = [{"time_h": 1, "base": 1}], [{"time_h": 2, "base": 2}], {"conditions": {"size": 2}}
    state = answers(calculated, asking(first, **given))[0]["state"]
    flipped = state[:40] + ("A" if state[40] != "A" else "B") + state[41:]
    longer = StateCodec("m 1", {"size": 2.0}).encode(np.ones(1000))
    damaged = [asking(later, each, **given) for each in (flipped, state[:-8], state * 2, "é", "AAAA", " ", longer)]
    assert all("the state is damaged" in each for each in answers(calculated, *damaged))
    for exchange, cause in [
        (asking(later, state, "m 2", **given), "another model or version"),
        (asking(later, state, conditions={"size": 3}), "other conditions"),
        (asking(later, state), "other conditions"),
        (asking(first, state, **given), "rows up to time_h 1 and takes only later ones"),
        (asking(later, 5, **given), "the state of the last answer"),
    ]:
        assert cause in answers(calculated, exchange)[0]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("count", [1, 3])
def test_made_up_numbers_in_a_state_leave_other_requests_alone(auto, unseen, count):
    rows, codec, random = rows_of(auto, unseen), StateCodec("m 1", {}), np.random.default_rng(0)
    state, later = answers(auto, asking(rows[:50]))[0]["state"], rows[50 : 50 + count]
    later[0] |= {"do": None, "ph": 9.0}
    (alone,) = answers(auto, asking(later, state))
    for share in np.geomspace(0.003, 1, 40):
        numbers = codec.decode(state)
        spoilt = (random.random(len(numbers)) < share) & (np.arange(len(numbers)) > 2)
        numbers[spoilt] = random.choice([np.nan, np.inf, -np.inf, 1e308, -1e308, -1, 0, 1e9], spoilt.sum())
        forged, sound = answers(auto, asking(later, codec.encode(numbers)), asking(later, state))
        assert_same(sound["estimates"], alone["estimates"])
        assert "estimates" in forged or "the state is damaged" in forged


def test_a_state_that_breaks_a_shared_pass_fails_alone(calculated, monkeypatch):
    given, later = {"conditions": {"size": 2}}, [{"time_h": 2, "base": 2}]
    states = [answers(calculated, asking([{"time_h": age, "base": 1}], **given))[0]["state"] for age in (0, 1)]
    (alone,), advance = answers(calculated, asking(later, states[0], **given)), FormulaModel.advance_selected

    def failing(self, batch_state, *arguments):
        if batch_state.state[0] == 1:
            raise IndexError
        return advance(self, batch_state, *arguments)

    monkeypatch.setattr(FormulaModel, "advance_selected", failing)
    sound, broken = answers(calculated, *(asking(later, state, **given) for state in states))
    assert sound == alone and "the state is damaged" in broken
