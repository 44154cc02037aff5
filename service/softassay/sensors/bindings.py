"""Binding a model's inputs, outputs and conditions to what a vessel has, in units that fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from softassay.common.errors import UserError
from softassay.common.units import UnknownUnit, conversion, linear
from softassay.config.analytes import Analyte
from softassay.config.plant import Plant
from softassay.config.vessels import ConditionTag, Tag
from softassay.live.wiring import Binding
from softassay.preparation.condition_binding import ConditionBinding
from softassay.preparation.conditions import analyte_of, condition_name
from softassay.preparation.names import find_name, look_up
from softassay.preparation.totalisers import check_kind
from softassay.sensors.queries import SPECTRA
from softassay_models.data.card import Card, SpectralInput, Variable
from softassay_models.data.conditions import Condition
from softassay_models.data.raw_inputs import all_conditions, raw_tags
from softassay_models.spectral.axis import covers


class Bound(NamedTuple):
    """The binding of one variable."""

    binding: Binding
    conversion: tuple[float, float] = (1.0, 0.0)
    """The scale and offset from the plant's unit to the model's for an input or condition, and back for an output."""
    unchecked: str | None = None
    """Why a person has to confirm that the units agree."""


Part = Literal["input", "probe", "output", "condition"]


def variables_of(card: Card) -> set[str]:
    """Return the names of all that a deployment binds."""
    return {
        *(each.name for each in raw_tags(card.inputs)),
        *([SPECTRA] if card.spectra else []),
        *card.analyte_names,
        *(each.name for each in all_conditions(card)),
    }


@dataclass(frozen=True)
class Binder:
    """Binds the variables of one model on one vessel. A binding that cannot work raises UserError."""

    plant: Plant
    vessel: str
    card: Card
    plant_names: Mapping[str, str]
    """The plant's name for each variable that it spells otherwise."""

    def __post_init__(self) -> None:
        if unknown := self.plant_names.keys() - variables_of(self.card):
            if calculated := unknown & set(self.card.input_names):
                raise UserError(
                    f"the model calculates {min(calculated)} by its own formula; bind the tags of that formula"
                )
            raise UserError(f"the model has no input, analyte or condition {', '.join(sorted(unknown))}")

    @property
    def tags(self) -> dict[str, Tag]:
        return self.plant.vessel(self.vessel).scalar_tags

    @property
    def probes(self) -> dict[str, Tag]:
        return self.plant.vessel(self.vessel).probes

    @cached_property
    def conditions(self) -> dict[str, ConditionTag]:
        """Those that the vessel's source or a recipe gives. People can enter any other."""
        defaults = {name: ConditionTag() for recipe in self.plant.recipes.values() for name in recipe.conditions}
        given = defaults | self.plant.vessel(self.vessel).conditions
        return {condition_name(name): config for name, config in given.items()}

    def input(self, variable: Variable) -> Bound:
        if calculated := find_name(self.plant_names.get(variable.name, variable.name), self.plant.formulas):
            raise UserError(
                f"the model takes {variable.name} as a measured tag, but this plant calculates {calculated}; "
                "train it with plant.toml as its mapping, or in the console, so that it carries the formula"
            )
        name = self._name(variable, self.tags, f"the tags of {self.vessel}")
        bound = _bind(variable, name, self.tags[name])
        check_kind(variable, name, self.tags[name].kind)
        return bound

    def probe(self, needed: SpectralInput) -> Bound:
        """Bind the model's spectra to the probe that is named, or else to the vessel's only one."""
        if any(tag.name == SPECTRA for tag in raw_tags(self.card.inputs)):
            raise UserError(
                f"the model takes spectra and a tag named {SPECTRA}; train it with another name for the tag"
            )
        if not self.probes:
            raise UserError(
                f"the model needs spectra, but {self.vessel} has no probe; "
                'add a tag with kind = "spectrum" to plant.toml'
            )
        if SPECTRA not in self.plant_names and len(self.probes) == 1:
            (name,) = self.probes
        else:
            name = self._name(Variable(SPECTRA, None), self.probes, f"the probes of {self.vessel}")
        if (stated := self.probes[name].stated_axis) is not None:
            axis = np.sort(stated)
            if not covers(axis, np.linspace(needed.lowest, needed.highest, needed.channels)):
                raise UserError(
                    f"the axis of {name} on {self.vessel} runs from {axis[0]:g} to {axis[-1]:g}, but the model needs "
                    f"{needed.lowest:g} to {needed.highest:g}; bind another probe, or train a model on a narrower range"
                )
        return Bound(Binding(name, None, None))

    def output(self, variable: Variable) -> Bound:
        name = self._name(variable, self.plant.analytes, "the analytes in plant.toml")
        analyte = self.plant.analytes[name]
        bound = _bind(variable, name, analyte)
        if bound.unchecked:
            return bound
        return bound._replace(conversion=linear(variable.unit, analyte.unit, analyte.molar_mass))

    def usual_name(self, condition: Condition) -> str:
        """A condition's name unless another is given: the model's own, with the plant's name for an analyte in it."""
        analytes = {name: self.plant_names[name] for name in self.card.analyte_names if name in self.plant_names}
        return condition_name(ConditionBinding.for_card(self.card, analyte_names=analytes).record_name(condition))

    def condition(self, condition: Condition) -> Bound:
        name = condition_name(self.plant_names.get(condition.name) or self.usual_name(condition))
        given = look_up(name, self.conditions) or ConditionTag()
        if given.kind == "word" and not condition.words:
            raise UserError(f"{name} is a word on {self.vessel}, but the model's {condition.name} is a number")
        analyte = analyte_of(name, self.plant.analytes)
        molar_mass = self.plant.analytes[analyte[1]].molar_mass if analyte else None
        try:
            return Bound(Binding(name, given.unit, condition.unit), linear(given.unit, condition.unit, molar_mass))
        except UserError as error:
            raise UserError(f"{name} does not fit the model's {condition.name}: {error}") from None

    def renamed_conditions(self) -> dict[str, str]:
        """Check all conditions, and return the plant's name for each that does not have its usual one."""
        names = [(each, self.condition(each).binding.name) for each in all_conditions(self.card)]
        if len({name for _, name in names}) < len(names):
            raise UserError("two of the model's conditions are bound to the same one of the plant's")
        return {each.name: name for each, name in names if name != self.usual_name(each)}

    def with_names(self, names: Mapping[str, str]) -> "Binder":
        return replace(self, plant_names={**self.plant_names, **names})

    def _name(self, variable: Variable, offered: Mapping[str, object], what: str) -> str:
        wanted = self.plant_names.get(variable.name, variable.name)
        name = find_name(wanted, offered)
        if name is None:
            raise UserError(
                f"the model needs {wanted!r}, which is not among {what} ({', '.join(offered)}); "
                "bind it to one by giving its name in the plant"
            )
        return name


def _bind(variable: Variable, name: str, config: Tag | Analyte) -> Bound:
    unit, model_unit = config.unit, variable.unit
    try:
        if unit is None or model_unit is None:
            raise UnknownUnit
        return Bound(Binding(name, unit, model_unit), conversion(unit, model_unit))
    except UnknownUnit as error:
        units = f"model: {model_unit or 'no unit'}, plant: {unit or 'no unit'}"
        return Bound(Binding(name, unit, unit), unchecked=f"{units}; {error}" if unit and model_unit else units)
    except UserError:
        if not isinstance(config, Analyte) or not config.conversion_from(model_unit):
            lacks_molar_mass = isinstance(config, Analyte) and config.needs_molar_mass_for(model_unit)
            cure = f"; give {name} its molar_mass in plant.toml" if lacks_molar_mass else ""
            raise UserError(
                f"{name} is in {unit}, which does not fit the model's {variable.name} in {model_unit}{cure}"
            ) from None
        # The estimates are stored in the model's unit, so that a molar mass can be corrected afterwards.
        return Bound(Binding(name, model_unit, model_unit))
