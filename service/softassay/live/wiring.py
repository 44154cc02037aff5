"""How a model's inputs and outputs are connected to a vessel's tags and the plant's analytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softassay.common.errors import UserError
from softassay.common.units import linear
from softassay.formulas.inputs import Calculation
from softassay.store.frames import Layout
from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.estimates import Estimates


@dataclass(frozen=True)
class Binding:
    """One of a model's inputs or outputs, tied to one of the plant's tags or analytes."""

    name: str
    """The plant's name."""
    unit: str | None
    """The plant's unit at deployment."""
    model_unit: str | None
    """The same as `unit` where a person confirmed that they agree."""


class UnitConversions(NamedTuple):
    """Column i is converted as value * scale[i] + offset[i]."""

    scale: Floats
    offset: Floats

    @classmethod
    def of(cls, from_and_to: Sequence[tuple[str | None, str | None]]) -> "UnitConversions":
        return cls(*np.array([linear(*pair) for pair in from_and_to]).reshape(-1, 2).T)


@dataclass(frozen=True)
class Wiring:
    """A sensor's bindings as arrays, for frames of one layout."""

    columns: Ints
    """The frame's column for each of the model's raw tags."""
    into_model: UnitConversions
    into_plant: UnitConversions
    calculation: Calculation | None
    """The model's own formulas, which turn its raw tags into its inputs."""
    probe: int | None = None
    """The frame's column for the probe whose spectra the model takes."""

    @classmethod
    def of(
        cls,
        inputs: Sequence[Binding],
        outputs: Sequence[Binding],
        layout: Layout,
        vessel: str,
        calculation: Calculation | None = None,
        probe: str | None = None,
    ) -> "Wiring":
        """Wire bindings that are in the model's order."""
        if missing := [binding.name for binding in inputs if binding.name not in layout.names]:
            raise UserError(f"{vessel} no longer has the tag {', '.join(missing)}")
        if probes := [binding.name for binding in inputs if binding.name in layout.probes]:
            raise UserError(f"{probes[0]} of {vessel} is now a probe, but the model takes it as a tag")
        if probe and probe not in layout.probes:
            raise UserError(f"{vessel} no longer has the probe {probe}")
        columns = [layout.names.index(binding.name) for binding in inputs]
        inward = [(layout.tags[column].unit, each.model_unit) for column, each in zip(columns, inputs, strict=True)]
        outward = [(each.model_unit, each.unit) for each in outputs]
        return cls(
            np.array(columns, np.intp),
            UnitConversions.of(inward),
            UnitConversions.of(outward),
            calculation,
            layout.probes[probe] if probe else None,
        )

    def model_inputs(self, values: Floats) -> Floats:
        """Turn frames' values (frames, tags) into the model's raw tags, in its order and units."""
        return values[:, self.columns] * self.into_model.scale + self.into_model.offset

    def to_plant_units(self, estimates: Estimates) -> None:
        for numbers in (estimates.value, estimates.lower, estimates.upper, estimates.uncorrected):
            numbers *= self.into_plant.scale
            numbers += self.into_plant.offset
