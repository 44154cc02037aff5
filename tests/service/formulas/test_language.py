"""Formulas on arrays: their values, units and memory, and the messages for bad ones."""

import numpy as np
import pytest

from softassay.formulas.compiler import Compiler
from softassay.formulas.syntax import FormulaError
from softassay_models.data.formula import Definition

TAGS = {
    "air": "L/min",
    "o2": "%",
    "co2": "vol%",
    "feed": "mL/h",
    "base": "mL",
    "Broth volume": "L",
    "temp": "°C",
    "jacket": "K",
    "x": "g",
    "bare": None,
}
CONDITIONS = {"start_volume": "L", "feed_glucose": "g/L"}


def compiled(text, unit=None, **others):
    compiler = Compiler(TAGS, CONDITIONS)
    formula = compiler.compile("y", [Definition("y", text, unit), *(Definition(*each) for each in others.items())])
    return compiler.program([formula]), formula.definition.unit


def table(age, tags):
    return np.column_stack([np.broadcast_to(tags.get(name.replace(" ", "_"), np.nan), len(age)) for name in TAGS])


def run(text, unit=None, age=(0.0,), conditions=(10.0, 500.0), **tags):
    program, _ = compiled(text, unit)
    age = np.array(age, float)
    found = program.advance(program.start(), age[None], table(age, tags)[None], np.array([conditions]))
    causes = [program.cause(code) if code > 1 else ("good", "uncertain")[code] for code in found.codes.ravel()]
    return found.values.ravel(), causes


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("1 + 2 * 3 ^ 2 - 8 / 4 / 2", None, 18),
        ("-2 ^ 2 + 2 ** -1 + 2 ^ 3 ^ 2", None, 508.5),
        ("air / broth_volume", "vvm", 0.5),
        ("feed * 500 g/L / 'Broth volume'", "g/L/h", 2.5),
        ("feed * feed_glucose + 1 [kg / d]", "g/h", 50 + 1000 / 24),
        ("100 % - o2", "%", 81),
        ("1 - o2", "1", 0.81),
        ("temp - jacket", "K", 5),
        ("(temp + jacket) / 2", "°C", 27.5),
        ("temp + 2 K", "°C", 32),
        ("if(temp > -5 °C, max(base, 0, 0.1 L), 0)", "mL", 100),
        ("sqrt(x * x) * ln(exp(2)) * log10(100) * abs(-o2)", "g", 3 * 4 * 0.19),
        ("0.1 1/h * x", "g/d", 7.2),
    ],
)
def test_arithmetic_converts_units(text, unit, expected):
    values, _ = run(text, unit, air=10, Broth_volume=20, feed=100, o2=19, temp=30, jacket=298.15, base=40, x=3)
    assert values == pytest.approx([expected])


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("feed * 2", "mL/h"),
        ("feed / broth_volume", "1/h"),
        ("integral(feed)", "L"),
        ("rate(x, 1) / broth_volume", "g/L/h"),
        ("our(air, o2, co2) / broth_volume", "mol/L/h"),
        ("temp - jacket", "K"),
        ("average(temp, 30 min)", "°C"),
        ("o2 / co2", "1"),
        ("bare * x", None),
        ("bare / start_volume", None),
        ("1 / start_volume", "1/L"),
    ],
)
def test_a_unit_that_is_left_out_is_derived(text, unit):
    assert compiled(text)[1] == unit


def test_the_gas_balance_agrees_with_an_example_worked_by_hand():
    # 10 NL/min is 26.769 mol/h, with 21.150 mol/h of inert gas. That is 79.5 % of the off-gas, which is 26.604 mol/h.
    # O2: 5.6081 in, 4.7887 out. CO2: 0.0107 in, 0.6651 out.
    gas = {"air": 10, "o2": 18, "co2": 2.5, "Broth_volume": 10}
    assert run("our(air, o2, co2) / broth_volume", "mmol/L/h", **gas)[0] == pytest.approx([81.94], abs=0.01)
    assert run("cer(air, o2, co2) / broth_volume", "mmol/L/h", **gas)[0] == pytest.approx([65.44], abs=0.01)
    assert run("rq(o2, co2)", **gas)[0] == pytest.approx([0.7986], abs=1e-4)


def test_the_gas_balance_recovers_what_a_culture_exchanged_with_enriched_air():
    moles_in = np.array([0.40, 0.05, 0.55]) * 120 / 22.414
    moles_out = moles_in + np.array([-0.5, 0.7, 0])
    o2, co2, _ = 100 * moles_out / moles_out.sum()
    for text, expected in (("our(air, ", 0.5), ("cer(air, ", 0.7), ("rq(", 1.4)):
        assert run(f"{text}o2, co2, 40 %, 5 %)", air=2, o2=o2, co2=co2)[0] == pytest.approx([expected])


def test_broth_volume_and_fed_mass_take_flows_and_totalisers():
    batch = {"age": [0, 4, 10], "feed": 100, "base": [0, 20, 50]}
    assert run("broth_volume(feed, base, -5 mL/h)", **batch)[0] == pytest.approx([10, 10.4, 11])
    assert run("fed_mass(feed, feed_glucose)", "g", **batch)[0] == pytest.approx([0, 200, 500])
    assert run("fed_mass(base, 0.2 kg/L)", "g", **batch)[0] == pytest.approx([0, 4, 10])


@pytest.mark.parametrize("step_h", [1 / 360, 0.2, 2])
def test_windows_are_in_hours_whatever_the_sampling(step_h):
    age = np.arange(0, 40 + step_h / 2, step_h)
    ramp = {"age": age, "x": 5 + 3 * age}
    assert run("integral(x)", **ramp)[0][-1] == pytest.approx(5 * 40 + 1.5 * 40**2)
    assert run("average(x, 4 h)", **ramp)[0][-1] == pytest.approx(5 + 3 * 38)
    assert run("x - initial(x)", **ramp)[0][-1] == pytest.approx(120)
    assert run("rate(x, 4 h)", **ramp)[0] == pytest.approx(3 * (1 - np.exp(-age) * (1 + age)), abs=1e-9)
    assert run("rate(x, 4 h)", age=age, x=age**2)[0][-1] == pytest.approx(2 * 38, rel=0.01)


def test_values_do_not_depend_on_later_frames_on_the_calls_or_on_other_vessels():
    random = np.random.default_rng(0)
    age = np.cumsum(random.exponential(0.7, (3, 60)), axis=1)
    values = np.where(random.random((3, 60, len(TAGS))) < 0.2, np.nan, random.normal(5, 1, (3, 60, len(TAGS))))
    conditions = np.ones((3, 2))
    program, _ = compiled("rate(integral(x), 2 h) + average(x, 1 h) / x * initial(x)")
    whole = program.advance(program.start(3), age, values, conditions)
    assert set(whole.statuses.ravel()) == {0, 1, 2}
    for vessel in (slice(index, index + 1) for index in range(3)):
        state = program.start()
        for part in map(slice, [0, 1, 2, 9, 10], [1, 2, 9, 10, 60]):
            found = program.advance(state, age[vessel, part], values[vessel, part], conditions[vessel])
            np.testing.assert_allclose(found.values, whole.values[vessel, part], rtol=1e-9)
            np.testing.assert_array_equal(found.codes, whole.codes[vessel, part])


def test_an_integral_bridges_missing_time_and_is_uncertain_while_that_matters():
    age = np.arange(60.0)
    values, causes = run("integral(x)", age=age, x=np.where((age > 3) & (age < 8), np.nan, 2))
    assert causes[3:9] == ["good", *["x has no value"] * 4, "uncertain"]
    assert (values[8], causes[49], causes[50]) == (pytest.approx(16), "uncertain", "good")
    assert run("integral(x)", age=[0, 0.1, 0.2, 5, 5.1], x=2)[1] == ["good"] * 3 + ["uncertain"] * 2
    assert set(run("integral(x)", age=[0, 4, 8, 12], x=2)[1]) == {"good"}


def test_a_result_without_a_value_names_the_cause():
    values, causes = run(
        "x / base + 0 * ln(bare) * 1 g/L", age=range(4), x=[1, np.nan, 1, 1], base=[0, 0, 1, 1], bare=[1, 1, -1, 1]
    )
    assert np.isnan(values).tolist() == [True, True, True, False]
    assert causes[:2] == ["its formula divides by zero", "x has no value"]
    assert "logarithm" in causes[2]
    assert run("x / start_volume", conditions=(np.nan, 1), x=1)[1] == ["the condition start_volume is not given"]
    assert run("if(base > 0, x / base, 0)", x=1, base=0) == ([0], ["good"])


@pytest.mark.parametrize(
    ("text", "unit", "message"),
    [
        ("fed * 2", None, "no tag or condition 'fed'; the closest name is feed"),
        ("feed + base", None, "do not fit to add: feed is in mL/h, but base is in mL"),
        ("feed * 2", "g/h", "is in mL/h, which does not fit the formula's unit g/h"),
        ("100 - o2", None, "100 needs a unit too, as in 100 %"),
        ("temp > 30", None, "write 30 °C"),
        ("temp + 2 °C", None, "adds two readings"),
        ("temp - jacket", "°C", "is a difference"),
        ("ln(x)", None, "can have no unit, but x is in g"),
        ("sqrt(x)", None, "no unit that can be written"),
        ("x / (2 - 2)", None, "divides by zero"),
        ("9 ^ 9 ^ 9 ^ 9", None, "has no value"),
        ("1e999", None, "too large"),
        ("2 feed", None, "the unit 'feed' is not known"),
        ("rate(x, base)", None, "must be a fixed time"),
        ("rate(x)", None, r"write it as rate\(x, 2 h\)"),
        ("our(air, bare, co2)", None, "o2_out of our needs a unit such as %, but bare has no unit"),
        ("broth_volume(x)", None, "takes volumes and flows of volume, but x is in g"),
        ("y + 1", None, "cycle y → y"),
        ("(x", None, "ends where a closing bracket is expected"),
        ("", None, "ends where a number or a name is expected"),
        ("x = 1", None, "'=' at character 3"),
        ("__import__('os')", None, "no tag or condition 'os'"),
        ("open(x)", None, "no function 'open'"),
        pytest.param("x + " * 300 + "x", None, "1,201 characters long, and the limit is 1,000", id="long"),
        pytest.param("(" * 400 + "x" + ")" * 400, None, "more than 20 levels deep", id="brackets"),
        pytest.param("-" * 900 + "x", None, "more than 20 levels deep", id="signs"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(text, unit, message):
    with pytest.raises(FormulaError, match=f"^the formula of y.*{message}"):
        compiled(text, unit)


def test_formulas_build_on_each_other_without_cycles_and_within_a_limit():
    with pytest.raises(FormulaError, match="cycle a → b → a"):
        compiled("a", a="b * 2", b="x + a")
    doubling = {f"t{index}": f"t{index + 1} + t{index + 1}" for index in range(50)}
    with pytest.raises(FormulaError, match="more than 10 levels deep"):
        compiled("t0", t50="x", **doubling)
    assert len(compiled("t42", t50="x", **doubling)[0].steps) == 9
