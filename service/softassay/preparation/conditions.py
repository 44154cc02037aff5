"""Cleaning the name, value and unit of a batch's conditions, wherever they were entered.

`condition_binding` then puts them into the terms of one model.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from softassay.common.errors import UserError
from softassay.common.units import conversion, converted
from softassay.common.units.parsing import normalised, parse
from softassay.config.fields import RESERVED
from softassay.config.mapping import key_of
from softassay.preparation.names import WITH_UNIT, find_name, look_up
from softassay.preparation.ranges import ANY_READING
from softassay_models.data.conditions import FEED_PREFIX, GROUP, INITIAL_PREFIX, START_VOLUME, ConditionValue
from softassay_models.features.conditions import MAX_CONDITIONS

MAX_NAME_LENGTH, MAX_WORD_LENGTH, MAX_UNIT_LENGTH = 64, 100, 40
VOLUME_UNIT = "L"
# Without a space before it, a single letter other than L is no unit, because "5A" is more likely a strain.
NUMBER_WITH_UNIT = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?: (\D.*)|([%Ll]|[^\d .,/].+))?")
NOT_FINITE = re.compile(r"[-+]?(nan|inf|infinity)", re.IGNORECASE)
DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+")

AnalyteUnits = Mapping[str, str | None]
"""The unit of each analyte, by its name."""


@dataclass(frozen=True)
class ConditionRecord:
    """One value of a condition, as it was reported. `clean_condition` makes it."""

    name: str
    value: ConditionValue
    unit: str | None = None
    known_h: float = -math.inf
    withdrawn_h: float = math.inf
    """The ages between which it was known, as in the ledger's `ConditionEntry`."""
    origin: str = ""
    """Where it is from, for messages, such as a file with the line and column."""

    def error(self, problem: object) -> UserError:
        """Return an error about this value that says where it is from."""
        return UserError(f"{self.origin}: {problem}" if self.origin else str(problem))


def condition_name(text: str) -> str:
    """Return a name in lower case with underscores, so that "Initial Glucose" becomes initial_glucose."""
    name = re.sub(r"[\s_-]+", "_", normalised(text)).strip("_").casefold()
    if not key_of(name) or not name.isprintable() or len(name) > MAX_NAME_LENGTH:
        raise UserError(f"a condition needs a name of 1 to {MAX_NAME_LENGTH} printable characters, not {text[:80]!r}")
    if find_name(name, RESERVED):
        raise UserError(f"{name} cannot be the name of a condition, because it has another meaning; choose another")
    return find_name(name, (GROUP, START_VOLUME)) or name


def name_and_unit(heading: str) -> tuple[str, str | None]:
    """Split a heading such as "Start volume (mL)" into the condition's name and its unit, if it has one."""
    if match := WITH_UNIT.fullmatch(normalised(heading)):
        return condition_name(match[1]), (match[2] or match[3] or "").strip(" -") or None
    return condition_name(heading), None


def analyte_of(name: str, analytes: Collection[str]) -> tuple[str, str] | None:
    """For initial_<analyte> or feed_<analyte>, return the prefix and that one of `analytes`. Otherwise return None."""
    for prefix in (INITIAL_PREFIX, FEED_PREFIX):
        if found := find_name(name, [prefix + analyte for analyte in analytes]):
            return prefix, found.removeprefix(prefix)
    return None


def as_word(value: ConditionValue) -> str:
    """Return a value as a word, so that the strain 185 is "185"."""
    return value if isinstance(value, str) else f"{value:.15g}"


def word_key(value: ConditionValue) -> str:
    """Return a word without its letter case and spaces. Two words with the same key mean the same thing."""
    key = "".join(as_word(value).split()).casefold()
    # A spreadsheet turns 007 into 7.
    return key.lstrip("0") if key.isdigit() else key


def same_value(one: ConditionRecord, other: ConditionRecord) -> bool:
    """Return whether two records say the same, whatever their spellings and units."""
    if isinstance(one.value, str) or isinstance(other.value, str):
        return word_key(one.value) == word_key(other.value)
    try:
        return math.isclose(converted(one.value, one.unit, other.unit), other.value, rel_tol=1e-9)
    except UserError:
        return False


def clean_condition(
    heading: str, value: object, unit: str | None = None, analytes: AnalyteUnits | None = None, as_a_word: bool = False
) -> ConditionRecord:
    """Check one condition and return it in its standard form. Raises UserError if it cannot be right.

    The unit may be given in the heading, as `unit`, or after the number in a text such as "10 g/L". A text that reads
    as a number is one, unless `as_a_word` is set. Without a unit, start_volume is in litres, and the initial or feed
    concentration of one of `analytes` is in that analyte's unit.
    """
    name, heading_unit = name_and_unit(heading)
    if not isinstance(value, str | int | float):
        raise UserError(f"the condition {name} must be a number or a word")
    text = " ".join(normalised(str(value)).replace("−", "-").split())
    if not text or not text.isprintable() or len(text) > MAX_WORD_LENGTH:
        raise UserError(f"the condition {name} must be a number, or a word of 1 to {MAX_WORD_LENGTH} characters")
    if as_a_word or name == GROUP:
        return ConditionRecord(name, text)
    if NOT_FINITE.fullmatch(text):
        raise UserError(f"the condition {name} cannot be {text}; leave it out if it is not known")
    if DECIMAL_COMMA.fullmatch(text):
        raise UserError(f"write the condition {name} with a decimal point and without a comma, not as {text}")
    number, value_unit = _number_and_unit(text)
    unit = value_unit or (unit and normalised(unit)) or heading_unit
    analyte = analyte_of(name, analytes or {})
    if number is None:
        if unit or analyte or name == START_VOLUME:
            raise UserError(f"the condition {name} must be a number, not {text!r}")
        return ConditionRecord(name, text)
    if analyte and analytes:
        unit = unit or analytes[analyte[1]]
    _check_number(name, number, unit, of_analyte=analyte is not None)
    return ConditionRecord(name, number, unit)


def clean_conditions(given: Mapping[str, object], analytes: AnalyteUnits | None = None) -> list[ConditionRecord]:
    """Clean one batch's conditions, given by their headings. A value of None or "" is not known, and is left out."""
    check_count(len(given))
    records: dict[str, ConditionRecord] = {}
    for heading, value in given.items():
        if value is None or (isinstance(value, str) and not value.strip()):
            continue
        record = clean_condition(heading, value, analytes=analytes)
        if not same_value(record, records.setdefault(key_of(record.name), record)):
            raise UserError(f"the condition {record.name} is given twice, with different values; keep one")
    return list(records.values())


def with_unit(record: ConditionRecord, units: Mapping[str, str]) -> ConditionRecord:
    """Return the record with the unit that `units` gives its name, if it is a number that has none."""
    unit = look_up(record.name, units)
    if unit is None or record.unit or isinstance(record.value, str):
        return record
    return replace(record, unit=clean_condition(record.name, record.value, unit).unit)


def check_count(count: int) -> None:
    """Refuse more conditions than a model can take."""
    if count > MAX_CONDITIONS:
        raise UserError(f"there are {count:,} conditions, and the limit is {MAX_CONDITIONS}; leave some out")


def of_one_kind(records: Sequence[ConditionRecord]) -> list[ConditionRecord]:
    """Return the values that one condition has in several batches, as all numbers or all words.

    Among mostly words, a number is a word, as a strain may be. Among numbers, a word is a typo and raises UserError.
    """
    kinds = Counter(isinstance(record.value, str) for record in records)
    if len(kinds) < 2:
        return list(records)
    if kinds[True] <= kinds[False] or any(record.unit for record in records):
        word = next(record for record in records if isinstance(record.value, str))
        raise word.error(f"{word.value!r} is not a number, as other values of {word.name} are; correct it")
    return [replace(record, value=as_word(record.value)) for record in records]


def _number_and_unit(text: str) -> tuple[float | None, str | None]:
    """Read "10" or "10 g/L". Anything else is a word, for which both are None."""
    if match := NUMBER_WITH_UNIT.fullmatch(text):
        unit = match[2] or match[3]
        with suppress(UserError):
            if unit:
                parse(unit)
            return float(match[1]), unit
    return None, None


def _converts_to(unit: str, *targets: str) -> bool:
    for target in targets:
        with suppress(UserError):
            conversion(unit, target)
            return True
    return False


def _check_number(name: str, number: float, unit: str | None, of_analyte: bool) -> None:
    if unit and (len(unit) > MAX_UNIT_LENGTH or not unit.isprintable()):
        raise UserError(f"the unit of the condition {name} may have at most {MAX_UNIT_LENGTH} printable characters")
    if not ANY_READING.admits(number):
        raise UserError(f"the condition {name} cannot be {number:g}; leave it out if it is not known")
    if name == START_VOLUME and unit and not _converts_to(unit, VOLUME_UNIT):
        raise UserError(f"{name} needs a unit of volume, such as L or mL, not {unit}")
    if name == START_VOLUME and number <= 0:
        raise UserError(f"{name} must be more than zero, not {number:g}")
    if number < 0:
        named_as_amount = name.startswith((INITIAL_PREFIX, FEED_PREFIX))
        is_amount = _converts_to(unit, "g/L", "mol/L", "cells/mL", VOLUME_UNIT) if unit else named_as_amount
        if is_amount or of_analyte:
            raise UserError(f"the condition {name} cannot be negative, but is {number:g}")
