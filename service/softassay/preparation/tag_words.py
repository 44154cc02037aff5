"""Reading a tag's name as words, so that "JTEMP" and "JacketTemperature.PV" can be seen to mean the same."""

import re
from dataclasses import dataclass

_WORD = re.compile(
    r"[pdePE]?C?O2|pH|mV|N2|[A-Z]+(?![a-z])|[A-Z]?[a-z]+(?:(?:(?<=o)|(?<=\bn))2(?!\d))?|\d+|[^\W\d_a-zA-Z]+"
)
# An instrument's tag by ISA-5.1, such as TIC-101. Its first letter is the quantity, and a last V or Y is an output.
_LOOP = re.compile(r"(?<![A-Za-z])([AFLPQSTW])(Q?(?:T|I|E|C|IT|IC|IR|IRC|RC)|Q|C?V|Y)[-_ ]?\d{2,}[A-Z]?(?![A-Za-z])")
# A function block within an instrument, such as the PID1 of TIC-101/PID1/PV.
_BLOCK = re.compile(r"(?<=[./])(PID|AI)\d?(?=[./])")
_LOOP_QUANTITIES = {"T": "temperature", "P": "pressure", "S": "stirrer", "W": "weight", "L": "level"}

# Words that mark the measured value of a loop.
_PROCESS_VALUE = frozenset({"pv", "value", "val", "actual", "act", "meas", "measured", "ist", "istwert"})
# Words that mark any other part of it.
_PARTS = {
    "setpoint": "sp setpoint setpoints setpt stpt set wsp rsp target soll sollwert",
    "output": "out output outputs op mv cv co cmd command demand stellwert",
    "limit": "alarm alarms alm limit limits lim hi lo hh ll high low max min deadband",
    "setting": "mode status quality gain kp ki kd tuning offset slope raw sim simulated",
}
# Words that add nothing to what the unit says, or that only name a folder.
_FILLERS = (
    "broth vessel reactor bioreactor fermenter fermentor culture process speed rate flow probe sensor sensors the of "
    "measurement measurements values tags signals variables analog inputs ai loops controllers controller control "
    "dosing db"
)
# Each meaning, with its other spellings. The run-together ones are those of common bench controllers.
_SPELLINGS = {
    "temperature": "temp tmp temperatur 温度",
    "jacket": "jkt mantel",
    "jacket temperature": "jtemp",
    "stirrer": "stirr stir stirring agitation agitator agit impeller rpm drehzahl 转速",
    "dissolved o2": "do po2 dot 溶氧",
    "dissolved co2": "pco2 dco2",
    "o2": "oxygen",
    "air": "aeration airflow luft",
    "air sparger": "airsp",
    "air overlay": "airov",
    "sparger": "sparge",
    "pressure": "press pres druck 罐压",
    "weight": "wt mass gewicht",
    "volume": "vol volumen",
    "base": "alkali caustic lauge",
    "feed": "subs substrate",
    "antifoam": "afoam",
    "total": "tot totaliser totalizer totalised totalized cumulative cum sum",
    "base total": "baset",
    "acid total": "acidt",
    "feed total": "subst",
    "antifoam total": "foamt afoamt",
    "off gas": "offgas exhaust abgas",
    "off gas co2": "eco2",
    "off gas o2": "eo2",
    "turbidity": "turb",
    "redox": "orp",
    "concentration": "conc",
}
_PART_OF = {word: part for part, words in _PARTS.items() for word in words.split()}
_MEANING_OF = {word: meaning.split() for meaning, words in _SPELLINGS.items() for word in words.split()}
_MEANING_OF |= {word: [] for word in _FILLERS.split()}


def split_words(name: str) -> list[str]:
    """The words of a name in lower case, parted at punctuation, capitals and numbers."""
    # In lower case, millivolts could not be told from MV, a controller's manipulated variable.
    return ["millivolt" if word == "mV" else word.casefold() for word in _WORD.findall(name)]


@dataclass(frozen=True)
class TagWords:
    """What a tag's name says."""

    key: str
    """The name without letter case, punctuation and an ending such as PV."""
    meaning: frozenset[str]
    """Its words in one spelling, without fillers and an instrument's number."""
    parts: frozenset[str]
    """Such as "setpoint" or "output". Empty for a measured value."""
    quantity: str | None
    """What the letters of an instrument's number say that it measures."""

    @classmethod
    def of(cls, name: str) -> "TagWords":
        # In "PV.CV" and "SP.CV", CV is the current value. Elsewhere it is the control variable, an output.
        name = re.sub(r"(?i)(?<![a-z])(pv|sp|out)[./]cv$", r"\1", name)
        spelt = split_words(name)
        while len(spelt) > 1 and spelt[-1] in _PROCESS_VALUE:
            spelt.pop()
        words = [word for word in split_words(_LOOP.sub(" ", _BLOCK.sub(" ", name))) if word not in _PROCESS_VALUE]
        parts = {_PART_OF[word] for word in words if word in _PART_OF}
        meaning = {each for word in words for each in _MEANING_OF.get(word, [word])}
        # Two limits or settings differ by the very word that marks them, but all setpoints are alike.
        meaning -= {word for word in words if _PART_OF.get(word) in ("setpoint", "output")}
        loop = _LOOP.search(name)
        if loop and loop[2].endswith(("V", "Y")):
            parts.add("output")
        quantity = _LOOP_QUANTITIES.get(loop[1]) if loop else None
        return cls("".join(spelt), frozenset(meaning), frozenset(parts), quantity)
