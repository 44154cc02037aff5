"""A sensor's rates as the engine runs them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from softassay.live.wiring import Binding
from softassay.preparation.condition_binding import ConditionBinding
from softassay.preparation.names import look_up
from softassay.preparation.rates import BoundRates
from softassay.preparation.stored_conditions import standing_records
from softassay.store.conditions import StoredCondition
from softassay.store.frames import Frames, Layout
from softassay.store.rates import DeclaredRate
from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.data.card import Variable
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.model import Model
from softassay_models.rates.tracker import RateTracker
from softassay_models.sensor_model import RunState, SensorModel
from softassay_models.uncertainty.batch_state import BatchState


@dataclass(frozen=True)
class RateWiring:
    """How a sensor's rates are connected to its vessel's tags and its batches' conditions."""

    bound: BoundRates
    columns: list[int]
    """The frame's column for each tag that they read."""
    conditions: ConditionBinding

    @classmethod
    def of(
        cls,
        declared: Sequence[DeclaredRate],
        model: SensorModel,
        bindings: Mapping[str, Binding],
        outputs: Sequence[Binding],
        layout: Layout,
        molar_masses: Mapping[str, float],
    ) -> "RateWiring":
        """Wire rates to a model whose tags have `bindings`, by its own names, and whose analytes have `outputs`."""
        of_model = {bindings[tag.name].name: tag.role for tag in model.raw_tags}
        roles = {name: look_up(name, declared[0].roles) or of_model.get(name) for name in layout.names}
        tags = [
            Variable(tag.name, tag.unit, role=roles[tag.name]) for tag in layout.tags if tag.name not in layout.probes
        ]
        analytes = [Variable(output.name, output.model_unit or output.unit) for output in outputs]
        bound = BoundRates.of({each.name: each.settings for each in declared}, model, analytes, tags, molar_masses)
        plant_names = {name: output.name for name, output in zip(model.card.analyte_names, outputs, strict=True)}
        conditions = ConditionBinding(bound.conditions, model.card.analytes, molar_masses, plant_names)
        return cls(bound, [layout.names.index(name) for name in bound.tags], conditions)


class RateRun:
    """One sensor's rates in one batch. The sensor's model must take in the same frames first."""

    def __init__(
        self, wiring: RateWiring, model: SensorModel, state: RunState, rows: Iterable[StoredCondition]
    ) -> None:
        self._wiring, self._tracker = wiring, None
        self._conditions = wiring.conditions.values(standing_records(rows), skip_unfit=True)
        if (rates := wiring.bound.computable) and isinstance(model, Model) and isinstance(state, BatchState):
            self._tracker = RateTracker(rates, model, state)

    def needed(self, age: Floats) -> Ints:
        """Return the indices of those of the next frames that the model must estimate while it catches up."""
        return self._tracker.needed(age) if self._tracker else np.empty(0, np.intp)

    def _tags(self, frames: Frames) -> tuple[Floats, Bools]:
        return frames.values[:, self._wiring.columns], frames.statuses[:, self._wiring.columns] == Quality.GOOD

    def catch_up(self, age: Floats, frames: Frames) -> None:
        if self._tracker:
            self._tracker.catch_up(age, *self._tags(frames))

    def advance(self, age: Floats, frames: Frames, estimates: Estimates) -> Estimates:
        """Return the rates (frames, rates), given the model's estimates in its own units."""
        computed = Estimates.blank((len(age), 0))
        if self._tracker:
            computed = self._tracker.advance(age, *self._tags(frames), estimates, self._conditions)
        return self._wiring.bound.completed(computed)

    def save(self) -> Floats:
        return self._tracker.save() if self._tracker else np.empty(0)

    def check(self, saved: Floats) -> None:
        """Raise ValueError if a checkpoint was made for other rates."""
        if self._tracker:
            self._tracker.check(saved)

    def load(self, saved: Floats) -> None:
        if self._tracker:
            self._tracker.load(saved)
