"""Models whose inputs are per litre of broth, and which therefore hold at any scale."""

from collections.abc import Sequence
from dataclasses import replace

from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.conditions import START_VOLUME
from softassay_models.features.roles import Role, is_per_volume, roles_of

_GROWS_WITH_SCALE = (Role.FEED, Role.BASE, Role.VOLUME)


def without_needless_start_volume(batches: Sequence[Batch], inputs: Sequence[Variable]) -> list[Batch]:
    """Drop the condition start_volume if formulas have put all amounts per litre. It would tie a model to its scale."""
    roles = zip(inputs, roles_of(inputs), strict=True)
    has_amounts = any((each.totaliser or role in _GROWS_WITH_SCALE) and not is_per_volume(each) for each, role in roles)
    if has_amounts or not any(map(is_per_volume, inputs)):
        return list(batches)
    return [
        replace(batch, conditions={name: value for name, value in batch.conditions.items() if name != START_VOLUME})
        for batch in batches
    ]
