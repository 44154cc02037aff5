"""What a model has to be given, where some of its inputs are calculated from other tags and from conditions."""

from collections.abc import Sequence
from dataclasses import replace

from softassay_models.data.card import Card, Variable
from softassay_models.data.conditions import Condition


def raw_tags(inputs: Sequence[Variable]) -> list[Variable]:
    """Return the inputs that are not calculated, followed by the other tags that the formulas read."""
    read = {tag.name: tag for each in inputs if each.formula for tag in each.formula.tags}
    tags = []
    for each in inputs:
        if each.formula is None:
            # A formula may have assumed a unit that the tag's file did not give.
            tag = read.pop(each.name, None)
            tags.append(replace(each, unit=each.unit or tag.unit) if tag else each)
    return tags + [Variable(tag.name, tag.unit, tag.totaliser) for tag in read.values()]


def formula_conditions(inputs: Sequence[Variable]) -> list[Condition]:
    """Return the conditions that the formulas read."""
    units = {own.name: own.unit for each in inputs if each.formula for own in each.formula.conditions}
    return [Condition(name, unit) for name, unit in units.items()]


def all_conditions(card: Card) -> tuple[Condition, ...]:
    """Return the conditions that a model was trained with, followed by those that only its formulas read."""
    names = {each.name.casefold() for each in card.conditions}
    return *card.conditions, *(each for each in formula_conditions(card.inputs) if each.name.casefold() not in names)
