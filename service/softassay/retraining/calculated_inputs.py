"""Calculated tags as inputs of a model that is trained on stored batches."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from softassay.config.plant import Plant
from softassay.formulas.catalog import Formulas
from softassay.preparation.names import find_name, look_up
from softassay.retraining.choosing import Candidate
from softassay.store.frames import LayoutTag
from softassay_models.data.card import Card, Variable
from softassay_models.data.raw_inputs import raw_tags


def with_calculated_tags(
    candidates: list[Candidate], plant: Plant, previous: Card | None, plant_names: Mapping[str, str]
) -> list[Candidate]:
    """Add to each candidate's tags those that can be calculated from them.

    A model's next version keeps its own formulas, so the plant's formula of the same name is not offered.
    """
    own = {each.name: each for each in previous.inputs if each.formula} if previous else {}
    if not own and not plant.formulas:
        return candidates

    @cache
    def of_plant(tags: Sequence[LayoutTag]) -> list[Variable]:
        return [each for each in Formulas.of_tags(plant, tags).available() if not find_name(each.name, own)]

    def extended(candidate: Candidate) -> Candidate:
        kept = [
            each for each in own.values() if all(candidate.tag_of(tag.name, plant_names) for tag in raw_tags([each]))
        ]
        calculated = {each.name: each for each in (*kept, *of_plant(tuple(candidate.tags.values())))}
        stored = {name: tag for name, tag in candidate.tags.items() if not find_name(name, [*own, *calculated])}
        added = {name: LayoutTag(name, each.unit, "level") for name, each in calculated.items()}
        return replace(candidate, tags=stored | added, calculated=calculated)

    return list(map(extended, candidates))


def with_formulas(inputs: Sequence[Variable], candidate: Candidate) -> list[Variable]:
    """Give the calculated ones among some inputs their formulas."""
    return [
        replace(calculated, name=each.name) if (calculated := look_up(each.name, candidate.calculated)) else each
        for each in inputs
    ]
