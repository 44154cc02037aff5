"""What models and past files say that a plant must have: its analytes, tags and conditions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from softassay.config.mapping import TagKind, key_of
from softassay.importer.datasets import Dataset
from softassay.preparation.matching import units_fit
from softassay.preparation.names import look_up
from softassay.preparation.tag_words import TagWords
from softassay_models.data.card import Card, Variable
from softassay_models.data.conditions import GROUP, Condition
from softassay_models.data.raw_inputs import all_conditions, raw_tags

Named = TypeVar("Named", Variable, Condition)
RATE_UNITS = ("L/h", "g/h", "mol/h", "g/L/h", "mol/L/h")


@dataclass(frozen=True)
class Needs:
    """The variables to draft. Where a model and the files both have one, it is as the model has it."""

    analytes: Sequence[Variable] = ()
    inputs: Sequence[Variable] = ()
    """The models' inputs or, without a model, the files' tags that change."""
    other_tags: Sequence[Variable] = ()
    """The files' other tags. They are drafted only where there is no doubt about them."""
    conditions: Sequence[Condition] = ()
    vessels: Sequence[str] = ()
    """Those that the files name."""
    probe: bool = False
    """Whether a model needs spectra."""

    @classmethod
    def of(cls, cards: Sequence[Card], dataset: Dataset | None, units: Mapping[str, str]) -> "Needs":
        """`units` gives the units that neither the models nor the files do."""
        analytes = [each for card in cards for each in card.analytes]
        inputs = [each for card in cards for each in raw_tags(card.inputs)]
        conditions = [each for card in cards for each in all_conditions(card)]
        others: list[Variable] = []
        vessels: list[str] = []
        if dataset:
            rows = dataset.online.rows
            analytes += dataset.analytes(None, {})
            conditions += _conditions_in(dataset)
            vessels = sorted(rows["vessel"].drop_nulls().unique())
            for tag in dataset.inputs(None, {}, without=[each.name for each in analytes]):
                if rows[tag.name].drop_nulls().n_unique() == 1:
                    # A count that never moved does not show whether it is a totaliser.
                    others.append(replace(tag, totaliser=tag.totaliser or None))
                else:
                    (others if cards else inputs).append(tag)
        tags, input_count = _distinct([*inputs, *others], units), len(_distinct(inputs, units))
        return cls(
            _distinct(analytes, units),
            tags[:input_count],
            tags[input_count:],
            _distinct(conditions, units),
            vessels,
            any(card.spectra for card in cards),
        )


def _distinct(variables: Iterable[Named], units: Mapping[str, str]) -> list[Named]:
    """The first variable of each name, with the first unit that is given for that name."""
    found: dict[str, Named] = {}
    for each in variables:
        first = found.get(key_of(each.name), each)
        found[key_of(each.name)] = replace(first, unit=first.unit or each.unit or look_up(each.name, units))
    return list(found.values())


def _conditions_in(dataset: Dataset) -> list[Condition]:
    records = (record for own in dataset.conditions.values() for record in own if record.name != GROUP)
    return [Condition(each.name, each.unit, (each.value,) if isinstance(each.value, str) else ()) for each in records]


def kind_of(tag: Variable, unit: str | None) -> TagKind:
    """A tag's kind: a totaliser as the model or the files show it, and otherwise by its unit and name."""
    if tag.totaliser:
        return "total"
    words = TagWords.of(tag.name).meaning
    is_pump_duty = unit == "%" and bool(words & {"pump", "feed", "base", "acid", "antifoam"})
    if is_pump_duty or any(units_fit(unit, each) for each in RATE_UNITS):
        return "rate"
    return "total" if tag.totaliser is None and "total" in words else "level"
