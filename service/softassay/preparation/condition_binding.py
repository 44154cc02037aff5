"""Putting cleaned conditions into the names, units and spellings that a model has."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property

from softassay.common.errors import UserError
from softassay.common.units import converted
from softassay.common.wording import first_few
from softassay.config.mapping import key_of
from softassay.preparation.conditions import VOLUME_UNIT, ConditionRecord, analyte_of, as_word, of_one_kind, word_key
from softassay.preparation.names import look_up
from softassay_models.data.card import Card, Variable
from softassay_models.data.conditions import FEED_PREFIX, GROUP, INITIAL_PREFIX, START_VOLUME, Condition, ConditionValue
from softassay_models.data.ledger import ConditionEntry
from softassay_models.data.raw_inputs import all_conditions

# By difflib's ratio, this takes in two swapped letters in a name of six.
NEAR_MISS_SIMILARITY = 0.8


@dataclass(frozen=True)
class ConditionBinding:
    """The conditions of a model, and the conversion of records into its terms."""

    conditions: Sequence[Condition]
    analytes: Sequence[Variable]
    molar_masses: Mapping[str, float] = field(default_factory=dict)
    """In g/mol, by the analytes' names in the records."""
    analyte_names: Mapping[str, str] = field(default_factory=dict)
    """For each of the model's analytes that has another name in the records, that name."""
    condition_names: Mapping[str, str] = field(default_factory=dict)
    """Likewise for its conditions. This outranks `analyte_names`."""

    @classmethod
    def for_card(
        cls, card: Card, molar_masses: Mapping[str, float] | None = None, analyte_names: Mapping[str, str] | None = None
    ) -> "ConditionBinding":
        """Bind to the conditions of a trained model."""
        return cls(all_conditions(card), card.analytes, molar_masses or {}, analyte_names or {})

    @classmethod
    def for_training(
        cls,
        records: Iterable[ConditionRecord],
        analytes: Sequence[Variable],
        molar_masses: Mapping[str, float] | None = None,
        analyte_names: Mapping[str, str] | None = None,
    ) -> "ConditionBinding":
        """Give each condition in the records of all training batches one name, one unit and one spelling of each word.

        The concentrations of an analyte get its spelling and its unit. Pass `units` on as `Options.condition_units`.
        """
        binding = cls((), analytes, molar_masses or {}, analyte_names or {})
        by_name: dict[str, list[ConditionRecord]] = {}
        for record in records:
            if math.isinf(record.withdrawn_h):
                by_name.setdefault(key_of(record.name), []).append(record)
        return replace(binding, conditions=[binding._described(of_one_kind(own)) for own in by_name.values()])

    @property
    def units(self) -> dict[str, str]:
        """The unit of each condition that has one."""
        return {condition.name: condition.unit for condition in self.conditions if condition.unit}

    def entries(self, records: Iterable[ConditionRecord], skip_unfit: bool = False) -> list[ConditionEntry]:
        """Return the records of the model's conditions as its ledger takes them. Other records are left out.

        A word in place of a number, or a unit that does not convert, raises UserError. With `skip_unfit`, and for a
        value that has been withdrawn, the record is left out instead, so that the model takes the condition as missing.
        """
        entries = []
        for record in records:
            if (condition := self.find(record.name)) is None:
                continue
            try:
                value = self._value(record, condition)
            except UserError as error:
                if skip_unfit or math.isfinite(record.withdrawn_h):
                    continue
                raise record.error(error) from None
            entries.append(ConditionEntry(condition.name, value, record.known_h, record.withdrawn_h))
        return entries

    def values(self, records: Iterable[ConditionRecord], skip_unfit: bool = False) -> dict[str, ConditionValue]:
        """As `entries`, but return the values that have not been withdrawn, by name."""
        return {entry.name: entry.value for entry in self.entries(records, skip_unfit) if math.isinf(entry.withdrawn_h)}

    def find(self, name: str) -> Condition | None:
        """Return the model's condition that a record of this name gives, or None."""
        return self._by_key.get(key_of(name))

    def record_name(self, condition: Condition) -> str:
        """Return the name that records have for one of the model's conditions."""
        if condition.name in self.condition_names:
            return self.condition_names[condition.name]
        if self.analyte_names and (found := analyte_of(condition.name, self.analyte_names)):
            return found[0] + self.analyte_names[found[1]]
        return condition.name

    def unknown(self, names: Iterable[str]) -> list[str]:
        """Return those of the names that the model has no use for. The group is never an input, so it is not listed."""
        return [name for name in dict.fromkeys(names) if name != GROUP and self.find(name) is None]

    def near_miss(self, name: str, given: Iterable[str]) -> str | None:
        """Return the condition that `name` looks like a misspelling of, among those that are not in `given`."""
        missing = self._by_key.keys() - set(map(key_of, given))
        closest = get_close_matches(key_of(name), missing, n=1, cutoff=NEAR_MISS_SIMILARITY)
        return self.record_name(self._by_key[closest[0]]) if closest else None

    def notes(self, batches: Mapping[str, Sequence[ConditionRecord]]) -> list[str]:
        """Say which conditions of some batches the model does not use, and which of the model's they lack."""
        given = [record.name for records in batches.values() for record in records if math.isinf(record.withdrawn_h)]
        names = list(dict.fromkeys(given))
        notes = []
        for name in self.unknown(names):
            meant = self.near_miss(name, names)
            notes.append(f"the model has no condition {name}" + (f"; is it {meant}?" if meant else ""))
        known = {batch: self.values(records) for batch, records in batches.items()}
        missing: dict[str, list[str]] = {}
        for condition in self.conditions:
            if lacking := [batch for batch, values in known.items() if condition.name not in values]:
                which = "any batch" if len(lacking) == len(batches) else first_few(lacking)
                missing.setdefault(which, []).append(condition.name)
        return notes + [f"conditions not given for {which}: {', '.join(own)}" for which, own in missing.items()]

    @cached_property
    def _by_key(self) -> dict[str, Condition]:
        return {key_of(self.record_name(condition)): condition for condition in self.conditions}

    def _analyte(self, name: str) -> tuple[str, Variable] | None:
        """For the name of a concentration of one of the model's analytes, return its prefix and that analyte."""
        by_name = {self.analyte_names.get(analyte.name, analyte.name): analyte for analyte in self.analytes}
        found = analyte_of(name, by_name)
        return None if found is None else (found[0], by_name[found[1]])

    def _described(self, records: Sequence[ConditionRecord]) -> Condition:
        name = records[0].name
        unit = next((record.unit for record in records if record.unit), None)
        if found := self._analyte(name):
            return Condition(found[0] + found[1].name, found[1].unit or unit)
        if name == START_VOLUME:
            return Condition(name, VOLUME_UNIT)
        spellings = {word_key(each.value): each.value for each in reversed(records) if isinstance(each.value, str)}
        return Condition(name, unit, tuple(sorted(spellings.values())))

    def _value(self, record: ConditionRecord, condition: Condition) -> ConditionValue:
        if condition.words:
            key = word_key(record.value)
            return next((word for word in condition.words if word_key(word) == key), as_word(record.value))
        if isinstance(record.value, str):
            raise UserError(f"the condition {record.name} must be a number, not {record.value!r}")
        substance = record.name.removeprefix(INITIAL_PREFIX).removeprefix(FEED_PREFIX)
        try:
            return converted(record.value, record.unit, condition.unit, look_up(substance, self.molar_masses))
        except UserError as error:
            raise UserError(f"the condition {record.name}: {error}") from None
