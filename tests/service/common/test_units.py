"""Units as controllers, analysers and people write them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softassay.common.errors import UserError
from softassay.common.units import UnknownUnit, conversion, converted

# For each unit: how many of it one of these spellings is.
SPELLINGS = {
    "rpm": {
        1: "RPM; 1/min; /min; min-1; min^-1; min⁻¹; U/min; u/min; UpM; r/min; rev/min; tr/min; 转/分; 1/minute",
        60: "Hz; 1/s; rps; hertz",
        9.54929658551: "rad/s",
    },
    "g/L": {
        1: "g/l; G/L; Mg/mL; mg/ml; MG/ML; g L-1; g·L⁻¹; g.L-1; g*L**-1; kg/m3; kg/m³; kg m-3; gram / liter; g/dm3; "
        "grams per litre; g/(L); gDCW/L; 克/升",
        10: "g/100mL; g/100 ml; g/dL; % w/v; %(w/v)",
        0.01: "mg/dL",
        1e-3: "mg/L; Mg/L; µg/mL; μg/ml; ug/mL; mcg/mL; milligram/liter",
        1e-6: "ng/mL; µg/L",
    },
    "mmol/L": {1: "mM; mmol/l; MMOL/L; mol/m3; millimolar", 1000: "M; mol/L; molar", 1e-3: "µM; uM; µmol/L"},
    "mmol/L/h": {
        1: "mM/h; mmol/(L*h); mmol/(L·h); mmol/L·h; mmol/L h; mmol L-1 h-1; (mmol/L)/h; mmol/(h L)",
        1000: "mol/L/hr",
    },
    "L/min": {
        1: "lpm; LPM; slpm; SLPM; slm; nl/min; Nl/min; NL/min; ln/min; sL/min; l/Min; liter/minute",
        1e-3: "ML/min; ml/min; sccm; cc/min; NmL/min",
        1 / 60: "sL/h; L/h; L/H; l/hr; lph",
        1000 / 60: "Nm³/h; Nm3/h; Nm^3/h; nm3/h; m³/h; M3/H; m**3/hour; Sm3/h",
        3.785411784: "gpm; gal/min",
        28.316846592: "scfm",
    },
    "cells/mL": {
        1e6: "10e6 cells/mL; 10E6 cells/ml; 1e6 cells/mL; 1E+06 cells/mL; E6/mL; E6 cells/mL; 10^6/mL; 10⁶ cells/mL; "
        "×10⁶ cells/mL; 10**6 cell/mL; 1e6*cell/mL; Mcells/mL; M cells/mL; million cells/mL; 1e9 cells/L; "
        "1 x 10^6 vc/mL; (x10^6) cells/mL; 10^6 viable cells/mL",
        1e5: "x10^5 cells/mL; x 10^5 cells/mL; x10E5 cells/mL",
        1: "1/mL; cell/milliliter",
    },
    "pg/cell/day": {1: "pg/(cell·d); mg/1e9 cells/d; pg cell-1 d-1"},
    "U/L": {1: "u/l; IU/L; mU/mL", 1000: "U/mL; kU/L", 60: "µkat/L"},
    "mS/cm": {1: "ms/cm; MS/CM; dS/m; millisiemens/centimeter", 1e-3: "µS/cm; us/cm", 10: "S/m"},
    "mS": {1e-3: "μS"},
    "s": {1e-3: "ms", 60: "min", 3600: "h; H; hours", 86_400: "d; days"},
    "m": {1e-3: "mm", 1e-6: "µm; um; microns", 0.0254: "inch"},
    "bar": {
        1: "Bar; BAR",
        1e-3: "mbar; hPa",
        10: "MPa",
        0.0689475729317: "psi",
        0.00133322387415: "mmHg; mm Hg",
        0.980665: "kg/cm²; kgf/cm**2",
    },
    "barg": {1: "bar(g); bar (g); bar g; BarG; barü", 1e-3: "mbar(g)", 0.0689475729317: "psig; psi(g)"},
    "bara": {1: "bar(a); bar abs; bar(abs)", 0.01: "kPa(a)"},
    "°C": {1: "degC; deg C; Deg C; DEG C; deg. C; ° C; ℃; ºC; C; c; Grad C; celsius; degree_Celsius; degree_celsius"},
    "K/h": {60: "°C/min"},
    "%": {1: "percent; %sat; % sat; %DO; Vol.%; vol%; % v/v; g/100g", 1e-4: "ppm", 100: "1", 0.1: "g/kg"},
    "mOsm/kg": {1: "mosm/kg; mOsmol/kg; mOsm/kg H2O", 1000: "Osm/kg"},
    "kg": {1e-3: "g", 1: "KG; Kg", 1000: "t", 0.45359237: "lb"},
    "g/h": {60: "g/min"},
    "L": {1: "l", 1e-3: "ml; ML", 100: "hL", 1000: "m3"},
    "V": {1e-3: "mV; MV"},
    "Nm": {1e-3: "mNm", 1: "N·m; N m", 0.01: "Ncm"},
    "kJ": {4.184: "kcal", 3600: "kWh"},
    "W/L": {1: "kW/m³"},
    "cP": {1: "mPa·s; mPa s"},
    "pF/cm": {100: "pF/0.1 mm"},
    "AU": {1e-3: "mAU"},
    "pH": {1: "ph; PH"},
    "OD": {1: "od"},
    "vvm": {1: "VVM"},
}


@pytest.mark.parametrize("target", SPELLINGS)
def test_what_controllers_and_analysers_write(target):
    for scale, spellings in SPELLINGS[target].items():
        for spelling in spellings.split("; "):
            assert conversion(spelling, target) == pytest.approx((scale, 0), rel=1e-9, abs=0), spelling
            assert conversion(target, spelling) == pytest.approx((1 / scale, 0), rel=1e-9, abs=0), spelling


@pytest.mark.parametrize(
    ("value", "source", "target", "expected"),
    [
        (37, "degC", "K", 310.15),
        (37, "°C", "K", 310.15),
        (98.6, "deg F", "deg C", 37),
        (310.15, "K", "°F", 98.6),
        (0.5, "bar(g)", "bar(a)", 1.51325),
        (1013.25, "mbar abs", "psig", 0),
    ],
)
def test_units_with_different_zeros(value, source, target, expected):
    assert converted(value, source, target) == pytest.approx(expected, abs=1e-9)


def test_a_molar_mass_joins_molar_and_mass_concentrations():
    assert converted(10, "mM", "g/100mL", 180) == pytest.approx(0.18)
    assert converted(1.8, "Mg/mL", "mmol/l", 180) == pytest.approx(10)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *[("L/h", "K"), ("pH", "percent"), ("pH", "H"), ("mM", "mm"), ("M", "m"), ("mS", "ms"), ("U/min", "U/L")],
        *[("U/mL", "rpm"), ("vvm", "rpm"), ("OD", "AU"), ("mOsm/kg", "mmol/kg"), ("ppm", "mg/L"), ("bar(g)", "g")],
        *[("% v/v", "% w/w"), ("%sat", "vol%"), ("g/g", "mol/mol"), ("CFU/mL", "cells/mL")],
    ],
)
def test_units_that_do_not_fit_are_refused(source, target):
    with pytest.raises(UserError, match="cannot be converted") as refusal:
        conversion(source, target)
    assert not isinstance(refusal.value, UnknownUnit)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("nL/min", "L/min", "NL for normal litres, or 1e-9 L"),
        ("MM", "mmol/L", "write mm or mM"),
        ("mpa", "bar", "write MPa or mPa"),
        ("deg", "K", "°C or °F"),
        ("106 cells/mL", "cells/mL", "write 1e6"),
        ("bar(g)", "mbar", "mbar can mean gauge or absolute"),
        ("psi", "psia", "psi can mean gauge or absolute"),
        ("g/L h-1", "g/L/h", "both a slash and a negative exponent"),
        *[(unknown, "K", "is not known") for unknown in ("wibble", "(", "µ", "Gg/L", "furlong", "N2", "g/", "g^0")],
        ("0 g/L", "g/L", "factor"),
        ("g/0 L", "g/L", "factor"),
    ],
)
def test_a_spelling_that_stays_open_is_asked_about_but_agrees_with_itself(source, target, message):
    with pytest.raises(UnknownUnit, match=message):
        conversion(source, target)
    assert conversion(source, f" {source}") == (1, 0)


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"gLmM/()^-*. 013e%xµ⁶", "10", "bar", "1e99"]), max_size=12).map("".join))
def test_any_text_converts_both_ways_or_gets_a_message(text):
    try:
        there, back = conversion(text, "1"), conversion("1", text)
    except UserError as error:
        assert text in str(error)
    else:
        assert there[0] * back[0] == pytest.approx(1)
