import pytest

from softassay.preparation.matching import Candidate, match_variables
from softassay_models.data.card import Variable


def match(name, unit, *offered):
    return match_variables([Variable(name, unit)], [Candidate(*each) for each in offered])[name]


@pytest.mark.parametrize(
    ("name", "unit", "node"),
    [
        ("TEMP", "°C", ("Temp.PV", "K")),
        ("TEMP", "°C", ("temp", None)),
        ("TEMP", "°C", ("Sensors.BrothTemperature", "degC")),
        ("TEMP", "°C", ("TIC-101/PID1/PV.CV", "degC", (), "Broth temperature")),
        ("JTEMP", "°C", ("JacketTemperature.Value", "degC")),
        ("pO2", "%sat", ("DissolvedOxygen", "%")),
        ("po2", "%", ("DO.PV", "%")),
        ("pH", "pH", ("AIC-102.PV", "pH")),
        ("BASET", "ml", ("Base_Total", "L")),
        ("temp_sp", "°C", ("Temperature.Setpoint", "°C")),
        ("Gluc", "g/L", ("glucose", "g/L", ["Gluc"])),
    ],
)
def test_a_name_of_the_same_meaning_is_a_sure_match(name, unit, node):
    assert match(name, unit, node, ("Temp.OUT", "%"), ("Room", "°C")).sure == node[0]


@pytest.mark.parametrize(
    "node",
    [
        ("TEMP.SP", "°C"),
        ("Setpoints.TEMP", "°C"),
        ("TempSetpoint.Value", "°C"),
        ("TEMP.SP.CV", "°C"),
        ("TEMP.CV", None),
        ("TEMP.MV", None),
        ("TEMP.HiLimit", "°C"),
        ("TV101", "°C", (), "Temperature"),
        ("TEMP", "%"),
    ],
)
def test_a_setpoint_an_output_or_another_dimension_is_not_even_an_alternative(node):
    found = match("TEMP", "°C", node)
    assert (found.sure, found.alternatives) == (None, ())


@pytest.mark.parametrize(
    ("name", "unit", "offered"),
    [
        ("TEMP", "°C", [("Jacket.Temp", "°C")]),
        ("TEMP", "°C", [("TT101.PV", "°C")]),
        ("TEMP", "°C", [("Temperature", None)]),
        ("TEMP", "°C", [("TEMP", "°C", (), "Temperature setpoint")]),
        ("TEMP", "°C", [("TEMP", "°C", (), "Jacket temperature")]),
        ("pH", "pH", [("AT101", "pH"), ("AT102", "pH")]),
        ("AIRSP", "lpm", [("Air.SP", "L/min")]),
        ("feed_A", "mL", [("Feed_B", "mL")]),
        ("Concentration", "Vol.%", [("OffgasCO2", "%")]),
    ],
)
def test_a_doubtful_match_is_left_to_a_person(name, unit, offered):
    found = match(name, unit, *offered)
    assert found.sure is None
    assert found.alternatives == tuple(each[0] for each in offered)
    assert found.doubt


def test_one_candidate_never_serves_two_variables():
    wanted = [Variable("DO", "%"), Variable("pO2", "%")]
    assert [each.sure for each in match_variables(wanted, [Candidate("DissolvedOxygen", "%")]).values()] == [None, None]
    found = match_variables(wanted, [Candidate("DO.PV", "%")])
    assert (found["DO"].sure, found["pO2"].sure, found["pO2"].alternatives) == ("DO.PV", None, ())
