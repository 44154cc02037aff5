import asyncio
import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from softassay.common.errors import UserError
from softassay.inference.rows import RowExchange
from softassay.inference.scheduler import MAX_INLINE_BYTES, Scheduler
from softassay.inference.served_models import ServedModel
from softassay.inference.tensors import TensorExchange
from softassay.simulator import pensim
from softassay_models.training import Options, train
from support import ANALYTES, INPUTS, pensim_batches

OPTIONS = {"hours": 150, "step_h": 6, "varied_materials": True}
GIVEN = [{"Strain": "IMPROVED", "start_volume [mL]": 101_000}, {"strain": "standard", "feed_glucose": None}, {}]
MEANT = [{"strain": "improved", "start_volume": 101.0}, {"strain": "standard"}, {}]


@pytest.fixture(scope="module")
def batches():
    pairs = zip(pensim_batches(5, **OPTIONS), pensim.simulate(5, **OPTIONS), strict=True)
    return [replace(batch, conditions=run.conditions) for batch, run in pairs]


@pytest.fixture(scope="module")
def sensor(batches):
    return train(batches, INPUTS, ANALYTES, "mlssvr", Options(condition_units={"start_volume": "L"}))


def as_rows(sensor, batch, conditions, padding=0):
    rows = [dict(zip(sensor.columns, row, strict=True)) for row in np.column_stack([batch.time_h, batch.values])]
    return RowExchange("m", 1, json.dumps({"rows": rows, "conditions": conditions}).encode() + b" " * padding)


def as_tensor(sensor, batch, conditions):
    table = np.column_stack([batch.time_h, batch.values])
    tensor = {"name": "rows", "shape": table.shape, "datatype": "FP64", "data": table.tolist()}
    body = json.dumps({"inputs": [tensor], "parameters": conditions | {"binary_data_output": True}}).encode()
    return TensorExchange("m", 1, body, len(body))


def answers(sensor, *exchanges):
    async def at_once():
        scheduler, served = Scheduler(), ServedModel(SimpleNamespace(id=1), sensor)
        return await asyncio.gather(*(scheduler.answer(served, exchange) for exchange in exchanges))

    return [json.loads(answer) for answer in asyncio.run(at_once())]


def test_combined_requests_keep_their_own_conditions(sensor, batches):
    batch = batches[0]
    expected = [sensor.predict(replace(batch, conditions=meant)).value[:, 0] for meant in MEANT]
    assert expected[0][-1] > 1.05 * expected[1][-1]
    exchanges = [make(sensor, batch, given) for make in (as_rows, as_tensor) for given in GIVEN]
    assert max(len(exchange.body) for exchange in exchanges) <= MAX_INLINE_BYTES
    made = answers(sensor, *exchanges, as_rows(sensor, batch, GIVEN[0], padding=MAX_INLINE_BYTES))
    for answer, values in zip(made, [*expected, *expected, expected[0]], strict=True):
        found = answer["outputs"][0]["data"] if "outputs" in answer else [e["value"] for e in answer["estimates"][::3]]
        assert found == pytest.approx(values, abs=1e-8)
        assert not {"unused_conditions", "parameters"} & answer.keys()


def test_the_answer_names_conditions_that_the_model_does_not_have(sensor, batches):
    given = {"Operator": "night shift", "recipe": "A", "group": "May", "strain": "standard"}
    rows, tensor = answers(sensor, as_rows(sensor, batches[0], given), as_tensor(sensor, batches[0], given))
    assert rows["unused_conditions"] == ["Operator", "recipe"]
    assert tensor["parameters"] == {"unused_parameters": "Operator, recipe"}


@pytest.mark.parametrize("make", [as_rows, as_tensor])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"strian": "standard"}, "no condition strian, but it has strain"),
        ({"feed_glucose": "6oo"}, "must be a number"),
        ({"feed_glucose": -1}, "negative"),
        ({"start_volume": "1 kg"}, "unit of volume"),
        ({"strain": ["standard"]}, "a number or a word"),
        ({"conditions": {"strain": "standard"}}, "initial_glucose"),
    ],
)
def test_a_wrong_condition_is_refused(sensor, batches, make, given, message):
    with pytest.raises(UserError, match=message):
        answers(sensor, make(sensor, batches[0], given))
