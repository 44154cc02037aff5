"""A model and a plant with conditions."""

from dataclasses import replace
from functools import cache

from enginerig import trusted_plant
from softassay_models.training import Options, train
from support import ANALYTES, INPUTS, pensim_batches

PLANT = """
[vessels.R1.conditions]
strain = {}
initial_glucose = { unit = "mg/L" }
[recipes.pen.conditions]
strain = "A"
inducer = "0.5 mmol/L"
[recipes.other.conditions]
strain = "B"
"""


def conditions_of(number):
    return {"strain": "AB"[number % 2], "inducer": 0.2 * number, "initial_glucose": 14.0 + number % 3}


@cache
def past_batches():
    """Strain B and the inducer raise every assay, which no tag shows."""
    return [
        replace(batch, assays=batch.assays * (1 + 0.5 * (number % 2) + 0.1 * number), conditions=conditions_of(number))
        for number, batch in enumerate(pensim_batches(6, hours=160))
    ]


@cache
def conditioned_model():
    units = {"inducer": "mmol/L", "initial_glucose": "g/L"}
    return train(past_batches(), INPUTS, ANALYTES, "auto", Options(condition_units=units))


def conditioned_plant(folder):
    settings = trusted_plant(folder) / "plant.toml"
    settings.write_text(settings.read_text() + PLANT)
    return folder
