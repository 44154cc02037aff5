"""The conditions that come with a prediction request."""

from collections.abc import Mapping
from typing import NamedTuple

from softassay.common.errors import UserError
from softassay.preparation.condition_binding import ConditionBinding
from softassay.preparation.conditions import check_count, clean_conditions, name_and_unit
from softassay_models.data.card import Card
from softassay_models.data.conditions import Conditions


class RequestConditions(NamedTuple):
    """A request's conditions in the terms of its model."""

    values: Conditions
    unused: tuple[str, ...]
    """The names that the model does not know, as the request spelt them. The answer lists them."""


NO_CONDITIONS = RequestConditions({}, ())


def bound_conditions(card: Card, given: Mapping[str, object]) -> RequestConditions:
    """Check and convert the conditions that a model has. A name that looks like a misspelt one raises UserError.

    The values of other names are not looked at, since a client may send all that it knows of a batch to any model.
    """
    check_count(len(given))
    binding = ConditionBinding.for_card(card)
    names = {heading: _name(heading) for heading in given}
    unknown = binding.unknown(names.values())
    for name in unknown:
        if meant := binding.near_miss(name, names.values()):
            raise UserError(
                f"the model has no condition {name}, but it has {meant}; correct the name, or give {meant} too"
            )
    used = {heading: value for heading, value in given.items() if binding.find(names[heading])}
    unused = tuple(heading for heading in given if names[heading] in unknown)
    return RequestConditions(binding.values(clean_conditions(used)), unused)


def _name(heading: str) -> str:
    """Return the condition's name in a heading, or "" if no condition can have that name."""
    try:
        return name_and_unit(heading)[0]
    except UserError:
        return ""
