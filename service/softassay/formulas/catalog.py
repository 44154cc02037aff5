"""The calculated tags that one set of raw tags offers, each described so that a model can carry it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from softassay.common.units.vocabulary import LITRE
from softassay.config.formulas import CalculatedTag
from softassay.config.plant import Plant
from softassay.formulas.compiler import AGE, Compiler, Units
from softassay.formulas.dimensions import unit_of
from softassay.formulas.syntax import FormulaError
from softassay.preparation.conditions import VOLUME_UNIT, condition_name
from softassay.preparation.names import find_name, look_up
from softassay.preparation.stored_conditions import condition_unit, recipe_defaults
from softassay.store.frames import Layout, LayoutTag
from softassay_models.data.card import Card, Variable
from softassay_models.data.conditions import FEED_PREFIX, INITIAL_PREFIX, START_VOLUME
from softassay_models.data.formula import Definition, Formula, RawCondition, RawTag
from softassay_models.features.roles import Role, roles_of


class Formulas:
    """Written formulas, over some raw tags and the conditions that are numbers."""

    def __init__(self, written: Mapping[str, CalculatedTag], tags: Sequence[Variable], conditions: Units) -> None:
        self.written = written
        self._tags = {tag.name: tag for tag in tags}
        declared = {condition_name(name): unit for each in written.values() for name, unit in each.conditions.items()}
        self._conditions = {name: unit or None for name, unit in declared.items()}
        self._conditions |= {name: unit or look_up(name, self._conditions) for name, unit in conditions.items()}
        self._conditions[START_VOLUME] = VOLUME_UNIT
        self._definitions = [Definition(name, each.formula, each.unit) for name, each in written.items()]
        self._compiler = Compiler({tag.name: tag.unit for tag in tags}, self._conditions)

    @classmethod
    def of_tags(cls, plant: Plant, tags: Iterable[LayoutTag]) -> "Formulas":
        """The plant's formulas over the tags of stored frames. plant.toml gives their kinds and missing units."""
        mapping = plant.mapping()
        variables = [
            Variable(
                name,
                unit or look_up(name, mapping.assumed_units) or None,
                (look_up(name, mapping.kinds) or kind) == "total",
                look_up(name, mapping.roles),
            )
            for name, unit, kind in tags
            if kind != "spectrum"
        ]
        return cls(plant.formulas, variables, plant_conditions(plant))

    @classmethod
    def of_vessel(cls, plant: Plant, vessel: str) -> "Formulas":
        return cls.of_tags(plant, Layout.of(plant.vessel(vessel)).tags)

    def knows(self, name: str) -> bool:
        """Say whether a name in a formula would mean a tag, a calculated tag or a condition."""
        return name == AGE or any(find_name(name, each) for each in (self.written, self._tags, self._conditions))

    def variable(self, name: str, text: str | None = None, unit: str | None = None) -> Variable:
        """Describe the written formula of this name or, given its `text`, a further one. Raises FormulaError."""
        definitions = self._definitions if text is None else [*self._definitions, Definition(name, text, unit)]
        compiled = self._compiler.compile(name, definitions)
        tags = [self._tags[each] for each in compiled.tags]
        formula = Formula(
            text=compiled.definition.text,
            parts=compiled.parts,
            tags=tuple(RawTag(tag.name, tag.unit, tag.totaliser) for tag in tags),
            conditions=tuple(RawCondition(each, self._conditions[each]) for each in compiled.conditions),
            per_volume=not self._volumes(tags).isdisjoint(compiled.divisors),
        )
        role = self.written[name].role if text is None else None
        return Variable(name, compiled.definition.unit, totaliser=False, role=role, formula=formula)

    def available(self) -> list[Variable]:
        """Describe those that can be calculated from these tags."""
        found = []
        for name in self.written:
            with suppress(FormulaError):
                found.append(self.variable(name))
        return found

    @staticmethod
    def _volumes(tags: Sequence[Variable]) -> set[str]:
        """Return the names of what tells the broth's volume."""
        in_litres = {tag.name for tag in tags if unit_of(tag.unit).dimension == LITRE.dimension and not tag.totaliser}
        by_role = {tag.name for tag, role in zip(tags, roles_of(tags), strict=True) if role is Role.VOLUME}
        return {START_VOLUME, *in_litres, *by_role}


def analyte_conditions(analytes: Units) -> dict[str, str | None]:
    """Return the initial and the feed concentration of each analyte, with its unit."""
    prefixes = (INITIAL_PREFIX, FEED_PREFIX)
    return {condition_name(prefix + name): unit for name, unit in analytes.items() for prefix in prefixes}


def plant_conditions(plant: Plant) -> dict[str, str | None]:
    """Return the conditions that plant.toml knows as numbers, with their units."""
    defaults = [record for recipe in plant.recipes for record in recipe_defaults(plant, recipe)]
    units = {record.name: record.unit for record in defaults if not isinstance(record.value, str)}
    for vessel in plant.vessels.values():
        for name, tag in vessel.conditions.items():
            if tag.kind != "word":
                units[condition_name(name)] = condition_unit(plant, name, tag)
    return units | analyte_conditions({name: analyte.unit for name, analyte in plant.analytes.items()})


def formula_warnings(plant: Plant, card: Card) -> list[str]:
    """Say where the plant has another formula under the name of one of a model's. The model keeps its own."""
    texts = {each.name: each.formula.text for each in card.inputs if each.formula}
    texts |= {part.name: part.text for each in card.inputs if each.formula for part in each.formula.parts}
    return [
        f"the model calculates {name} as {text}, as it was trained, and not by the plant's formula {own.formula}"
        for name, text in texts.items()
        if (own := look_up(name, plant.formulas)) and "".join(own.formula.split()) != "".join(text.split())
    ]
