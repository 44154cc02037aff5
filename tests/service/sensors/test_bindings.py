"""Proposed bindings, conditions under other names, and the correction of bindings."""

from dataclasses import replace

import pytest

from softassay.audit import queries as audit
from softassay.common.errors import Conflict, UserError
from softassay.preparation.conditions import clean_condition
from softassay.sensors import deployment, modes, queries
from softassay.sensors.bindings import Binder
from softassay.sensors.conditions import binding_of
from softassay.sensors.models import queries as models
from softassay.sensors.proposals import propose
from softassay.store.home import Home
from softassay_models import modelfile
from softassay_models.data.card import Variable
from softassay_models.data.conditions import Condition
from support import connected, push_plant

CONDITIONS = '[vessels.R1.conditions]\niptg = { unit = "umol/L" }\nlot = { kind = "word" }\n'


@pytest.fixture
def home(tmp_path):
    settings = push_plant(tmp_path / "home") / "plant.toml"
    text = settings.read_text().replace("[analytes]\n", '[analytes]\ntiter = { unit = "mg/L" }\n')
    settings.write_text(text + CONDITIONS)
    return settings.parent


@pytest.fixture
def db(home):
    with connected(home, writing=True) as db:
        yield db


@pytest.fixture
def plant(home):
    return Home(home).plant


@pytest.fixture
def stored(db, model):
    return models.add(db, "sensor", modelfile.dumps(model), "eve")


def test_a_proposal_shows_conversions_and_marks_guesses(tmp_path, model):
    plant = Home(push_plant(tmp_path / "home", {"temp": "K", "pump": "L/h", "stirrer": "rpm"})).plant
    inputs = [Variable("Temperature", "°C"), Variable("X7", "mL/h"), Variable("weight", "kg")]
    binder = Binder(plant, "R1", replace(model.card, inputs=inputs), {})
    temperature, guess, lacking = propose(binder, {}).bindings[:3]
    assert (temperature.name, temperature.offset, temperature.doubt) == ("temp", -273.15, None)
    assert (guess.name, guess.scale, guess.doubt) == ("pump", 1000, "only the unit fits")
    assert lacking.name is None and lacking.problem
    with pytest.raises(UserError, match="the model needs 'X7'"):
        binder.input(inputs[1])
    assert propose(binder, {"X7": "pump"}).bindings[1].doubt is None
    assert "does not fit" in propose(binder.with_names({"X7": "stirrer"}), {}).bindings[1].problem


def test_a_condition_is_taken_from_the_one_that_it_is_bound_to(db, plant, stored, monkeypatch):
    stored = replace(stored, card=replace(stored.card, conditions=[Condition("inducer", "mmol/L", low=0, high=1)]))
    monkeypatch.setattr(models, "find", lambda *_: stored)
    with pytest.raises(UserError, match="lot is a word"):
        deployment.deploy(db, plant, "R1", stored, "eve", plant_names={"inducer": "lot"})
    usual = deployment.deploy(db, plant, "R1", stored, "eve")
    rebound = deployment.correct_bindings(db, plant, usual, {"inducer": "iptg"}, False, "eve", "it is IPTG")
    records = [clean_condition("inducer", 0.9, "mmol/L"), clean_condition("iptg", 500, "umol/L")]
    assert binding_of(db, usual).values(records) == {"inducer": 0.9}
    assert binding_of(db, queries.find(db, rebound.id)).values(records) == {"inducer": 0.5}


def test_a_correction_is_live_only_where_its_sensor_was_and_can_be_taken_back(db, plant, stored):
    first = deployment.deploy(db, plant, "R1", stored, "eve")
    other = deployment.deploy(db, plant, "R1", stored, "eve", plant_names={"biomass": "titer"})
    modes.act(db, plant, other.id, "promote", "eve")
    first = queries.find(db, first.id)
    assert first.live_analytes == ["biomass"]
    with pytest.raises(Conflict, match="nothing was changed"):
        deployment.correct_bindings(db, plant, first, {}, False, "eve", "no change")

    second = deployment.correct_bindings(db, plant, first, {"penicillin": "titer"}, False, "eve", "wrong analyte")
    assert second.live_analytes == ["biomass"] and queries.find(db, first.id).retired
    assert queries.find(db, other.id).live_analytes == other.analytes
    (entry,) = audit.entries_of_action(db, "sensor bindings corrected", since=0)
    assert (entry.old["bindings"], entry.new["bindings"]) == ({"penicillin": "penicillin"}, {"penicillin": "titer"})
    third = deployment.correct_bindings(db, plant, second, {"penicillin": "penicillin"}, False, "eve", "it was right")
    assert (third.outputs, third.live_analytes) == (first.outputs, ["biomass"])
