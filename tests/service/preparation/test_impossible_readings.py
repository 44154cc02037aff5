"""A reading that is outside its tag's range, or that no instrument gives, is a missing one."""

import json
import tomllib

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from softassay.config.mapping import Mapping
from softassay.config.plant import Plant
from softassay.config.vessels import Tag
from softassay.importer.datasets import Dataset
from softassay.live.held_values import BAD, GOOD, HeldValue

NAN = np.nan


def frame(readings, **tag):
    held = HeldValue(Tag(**tag))
    for time, value in readings.items():
        held.set(time, value, GOOD, 0)
    return held.close(0, 10)


@pytest.mark.parametrize("kind", ["level", "rate", "total"])
@pytest.mark.parametrize(
    ("value", "limits"), [(1e30, None), (-1e30, None), (3.4028235e38, None), (-9999, None), (101, (0, 100))]
)
def test_it_leaves_no_trace_in_a_frame(kind, value, limits):
    assert frame({0: 5, 4: value, 6: 5}, kind=kind, range=limits) == (5, GOOD)
    np.testing.assert_equal(frame({0: 5, 4: value}, kind=kind, range=limits), (NAN, BAD))


@pytest.mark.parametrize("limits", [None, (0, 100)])
def test_a_pump_pulse_counts(limits):
    assert frame({0: 0, 4: 100, 5: 0}, kind="rate", range=limits) == (10, GOOD)


@pytest.mark.parametrize("limits", ["[5, 5]", "[14, 0]", "[nan, 3]", "[1]"])
def test_a_range_must_rise(limits):
    with pytest.raises(ValidationError, match="range"):
        Tag(**tomllib.loads(f"range = {limits}"))


def plant_mapping(*limits):
    tags = [{"temp": {"unit": "degC", "range": each}} for each in limits]
    vessels = {f"R{index}": {"source": "push", "tags": each} for index, each in enumerate(tags)}
    return Plant(sources={"push": {"kind": "push"}}, vessels=vessels).mapping()


@pytest.mark.parametrize(
    ("mapping", "kept", "note"),
    [
        (Mapping(), 4, "2 of Temp"),
        (Mapping(ranges={"TEMP": [273, float("inf")]}), 3, "3 of Temp (its range is 273 to inf)"),
        (plant_mapping([0, 50], [0, 50]), 2, "4 of Temp (its range is 273.15 to 323.15)"),
        (plant_mapping([0, 50], None), 4, "2 of Temp"),
        (Mapping(ranges={"Temp": [[0, 130], "degC"]}).over(plant_mapping([0, 50])), 3, "273.15 to 403.15)"),
    ],
)
def test_files_leave_it_out_and_count_it(tmp_path, mapping, kept, note):
    temps = np.array([303.15, 323.15, 394.15, 0, -9999, 1e30])
    pl.DataFrame({"batch": "A", "time_h": range(6), "Temp [K]": temps}).write_csv(tmp_path / "online.csv")
    stored_mapping = Mapping(**json.loads(mapping.model_dump_json(exclude_unset=True)))
    dataset = Dataset.read([tmp_path / "online.csv"], mapping=stored_mapping)
    (batch,) = dataset.batches(dataset.inputs(None, {}))
    np.testing.assert_array_equal(batch.values[:, 0], np.where(np.arange(6) < kept, temps, NAN))
    assert [each.endswith(note) for each in dataset.notes if "impossible" in each] == [True]
