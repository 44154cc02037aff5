"""The units that bioprocess plants and labs use, under each of their spellings.

Nothing else is known, and a unit has only the prefixes that are listed for it. So "Mg" cannot be a megagram.
"""

import math
from dataclasses import replace

from softassay.common.units.algebra import Unit

ONE = Unit()
GRAM, METRE, SECOND, MOLE, KELVIN, AMPERE, CELL, ENZYME_UNIT = map(
    Unit.base, ("mass", "length", "time", "amount", "temperature", "current", "cells", "activity")
)
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
LITRE = 1e-3 * METRE**3
INCH, FOOT, GALLON, POUND = 0.0254 * METRE, 0.3048 * METRE, 3.785411784 * LITRE, 453.59237 * GRAM
NEWTON = 1000 * GRAM * METRE / SECOND**2
PASCAL, JOULE = NEWTON / METRE**2, NEWTON * METRE
WATT = JOULE / SECOND
VOLT = WATT / AMPERE
SIEMENS = AMPERE / VOLT
ATMOSPHERE, BAR, PSI = 101_325 * PASCAL, 1e5 * PASCAL, 6894.757293168 * PASCAL
PERCENT = 0.01 * ONE
# A revolution counts as 1, so that 1/min is rpm and 1 Hz is 60 rpm.
REVOLUTION = replace(ONE, basis="an angle")
# The basis of a ratio of two like quantities, such as g/kg.
RATIO_BASES = {GRAM.dimension: "by mass", LITRE.dimension: "by volume", MOLE.dimension: "by moles"}

_PREFIXES = {
    "M": ("mega", 1e6),
    "k": ("kilo", 1e3),
    "h": ("hecto", 1e2),
    "d": ("deci", 1e-1),
    "c": ("centi", 1e-2),
    "m": ("milli", 1e-3),
    "μ": ("micro", 1e-6),
    "u": ("micro", 1e-6),
    "n": ("nano", 1e-9),
    "p": ("pico", 1e-12),
    "f": ("femto", 1e-15),
}
# Symbols, names, prefixes and the unit. A name also stands in the plural.
_PREFIXED = [
    ("g", "gram gramme", "kmμunp", GRAM),
    ("L l", "liter litre", "khdcmμupf", LITRE),
    ("m", "meter metre", "dcmμun", METRE),
    ("s sec", "second", "mμu", SECOND),
    ("mol", "mole", "kmμunpf", MOLE),
    ("M", "molar", "mμunp", MOLE / LITRE),
    ("Osm Osmol", "osmole", "m", Unit.base("osmoles")),
    ("Eq", "equivalent", "m", Unit.base("equivalents")),
    ("U IU", "enzyme_unit unit", "km", ENZYME_UNIT),
    ("kat", "katal", "μun", 6e7 * ENZYME_UNIT),
    ("Hz", "hertz", "kM", ONE / SECOND),
    ("N", "newton", "km", NEWTON),
    ("Nm", "newton_meter", "km", JOULE),
    ("Pa", "pascal", "Mkhm", PASCAL),
    ("bar", "bar", "m", BAR),
    ("J", "joule", "Mkm", JOULE),
    ("cal", "calorie", "Mk", 4.184 * JOULE),
    ("W", "watt", "Mkm", WATT),
    ("Wh", "watt_hour", "Mk", WATT * HOUR),
    ("V", "volt", "kmμu", VOLT),
    ("A", "ampere amp", "mμun", AMPERE),
    ("S mho", "siemens", "dmμu", SIEMENS),
    ("Ohm Ω", "ohm", "Mk", VOLT / AMPERE),
    ("AU", "absorbance_unit", "m", Unit.base("absorbance")),
]
_PLAIN = {
    "min mins minute minutes 分钟 分": MINUTE,
    "h hr hrs hour hours Std 小时": HOUR,
    "d day days 天": DAY,
    "week weeks": 7 * DAY,
    "yr year years": 365.25 * DAY,
    "秒": SECOND,
    "gm gDCW gCDW gDW 克": GRAM,
    "mcg": 1e-6 * GRAM,
    "t tonne tonnes metric_ton": 1e6 * GRAM,
    "lb lbs pound pounds": POUND,
    "oz ounce ounces": 1 / 16 * POUND,
    "Da dalton": GRAM / MOLE,
    "kDa kilodalton": 1000 * GRAM / MOLE,
    "in inch inches": INCH,
    "ft foot feet": FOOT,
    "micron microns": 1e-6 * METRE,
    "m2": METRE**2,
    "cm2": 1e-4 * METRE**2,
    # Normal and standard litres of gas are litres at the meter's reference conditions.
    "ltr dm3 NL Nl nl Ln sL SL 升": LITRE,
    "cc cm3 scc NmL mLn smL cubic_centimeter 毫升": 1e-3 * LITRE,
    "m3 Nm3 Sm3": METRE**3,
    "ft3 scf cubic_foot": FOOT**3,
    "nanoliter nanolitre": 1e-9 * LITRE,
    "gal gallon gallons": GALLON,
    "imperial_gallon": 4.54609 * LITRE,
    "lpm slpm slm nlpm standard_liter_per_minute": LITRE / MINUTE,
    "lph slph": LITRE / HOUR,
    "sccm mlpm": 1e-3 * LITRE / MINUTE,
    "gpm": GALLON / MINUTE,
    "gph": GALLON / HOUR,
    "cfm scfm": FOOT**3 / MINUTE,
    "cfh scfh": FOOT**3 / HOUR,
    "r rev revs revolution revolutions turn turns cycle cycles tr 转": REVOLUTION,
    "rad radian radians": 1 / math.tau * REVOLUTION,
    "rpm UpM U/min revolutions_per_minute": ONE / MINUTE,
    "rps revolutions_per_second": ONE / SECOND,
    "K kelvin degK °K delta_degC": KELVIN,
    "°C C oC degC deg.C GradC celsius degreeC degreesC degree_Celsius degreesCelsius": replace(KELVIN, offset=273.15),
    "°F F oF degF deg.F fahrenheit degreeF degreesF degree_Fahrenheit": replace(5 / 9 * KELVIN, offset=459.67 * 5 / 9),
    "delta_degF": 5 / 9 * KELVIN,
    "atm atmosphere standard_atmosphere": ATMOSPHERE,
    "kg/cm2": 98_066.5 * PASCAL,
    "kgf": 9.80665 * NEWTON,
    "lbf": 4.4482216152605 * NEWTON,
    "psi": PSI,
    "Torr": 1 / 760 * ATMOSPHERE,
    "mmHg mm_Hg millimeter_Hg": 133.322387415 * PASCAL,
    "inHg": 3386.388640341 * PASCAL,
    "mmH2O mmWC": 9.80665 * PASCAL,
    "cmH2O": 98.0665 * PASCAL,
    "inH2O inWC": 249.08891 * PASCAL,
    "cP centipoise mPas": 1e-3 * PASCAL * SECOND,
    "poise": 0.1 * PASCAL * SECOND,
    "cSt centistokes": 1e-6 * METRE**2 / SECOND,
    "Ncm": 0.01 * JOULE,
    "Btu": 1055.056 * JOULE,
    "hp horsepower": 745.69987158227 * WATT,
    "pF picofarad": 1e-12 * SIEMENS * SECOND,
    "nF nanofarad": 1e-9 * SIEMENS * SECOND,
    # A time per length is no quantity of this field, so these are conductivities in any letter case.
    "mS/cm": 0.1 * SIEMENS / METRE,
    "μS/cm uS/cm": 1e-4 * SIEMENS / METRE,
    "mOsm/kgH2O": 1e-6 * Unit.base("osmoles") / GRAM,
    "dimensionless fraction count counts": ONE,
    "million Mio": 1e6 * ONE,
    "% percent pct": PERCENT,
    "%sat %sat. %DO %airsat %air %saturation": replace(PERCENT, basis="of saturation"),
    "vol% vol.% vol-% vol.-% %vol %v/v %(v/v)": replace(PERCENT, basis=RATIO_BASES[LITRE.dimension]),
    "wt% wt.% %wt %w/w %(w/w)": replace(PERCENT, basis=RATIO_BASES[GRAM.dimension]),
    "%w/v %(w/v)": 10 * GRAM / LITRE,
    "‰ permille": 1e-3 * ONE,
    "ppm": 1e-6 * ONE,
    "ppb": 1e-9 * ONE,
    "cell cells vc viablecells Zellen": CELL,
    "kcell kcells": 1e3 * CELL,
    "Gcell Gcells": 1e9 * CELL,
    "Mcell Mcells megacell": 1e6 * CELL,
    "pH": Unit.base("pH"),
    "OD OD600": Unit.base("OD"),
    "mOD": 1e-3 * Unit.base("OD"),
    "lx lux": Unit.base("illuminance"),
    "vvm": Unit.base("vvm"),
    "CFU": Unit.base("CFU"),
    "NTU": Unit.base("NTU"),
    "°Bx Brix °Brix": Unit.base("Brix"),
}
_PRESSURES = ("bar", "mbar", "psi", "Pa", "hPa", "kPa", "MPa")

# Spellings that are in use for more than one unit, with a clear spelling of each.
AMBIGUOUS = {
    "nL": "NL for normal litres, or 1e-9 L for nanolitres",
    "ccm": "mL, or sccm for a flow",
    "ton": "t for 1000 kg, or 2000 lb",
    "ppt": "‰, or 1e-12 for parts per trillion",
    "deg": "°C or °F",
    "°": "°C or °F",
    "mg%": "mg/dL or mg/100g",
}


def _spellings() -> dict[str, Unit]:
    units = {spelling: unit for spellings, unit in _PLAIN.items() for spelling in spellings.split()}
    for symbols, names, prefixes, unit in _PREFIXED:
        for letter, (word, factor) in {"": ("", 1.0), **{each: _PREFIXES[each] for each in prefixes}}.items():
            units |= {letter + symbol: factor * unit for symbol in symbols.split()}
            units |= {word + name + plural: factor * unit for name in names.split() for plural in ("", "s")}
    for symbol in _PRESSURES:
        gauge = replace(units[symbol], offset=ATMOSPHERE.scale, basis="gauge")
        absolute = replace(units[symbol], basis="absolute")
        for unit, endings in ((gauge, ("g", "gauge", "ü", "rel")), (absolute, ("a", "abs", "absolute"))):
            units |= {symbol + form % ending: unit for ending in endings for form in ("%s", "(%s)", "_%s", "-%s")}
    return units


UNITS = _spellings()
