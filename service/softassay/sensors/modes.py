"""Previewing and storing promotions, rollbacks and retirements, and switching a sensor's lab correction."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.common.errors import Conflict, UserError
from softassay.config.plant import Plant
from softassay.sensors import queries, succession
from softassay.sensors.models import queries as models
from softassay.sensors.queries import Bindings, DeployedSensor, Mode
from softassay.sensors.succession import Sensors, live_by_analyte
from softassay.store import events
from softassay_models.data.card import Card

Action = Literal["promote", "rollback", "shadow", "retire", "reinstate"]
ACTION_FOR_MODE: dict[Mode, Action] = {"live": "promote", "shadow": "shadow", "retired": "retire"}
_RULES_AND_AUDIT_ACTIONS: dict[Action, tuple[Callable[[Sensors, DeployedSensor], Sensors], str]] = {
    "promote": (succession.promote, "sensor promoted"),
    "rollback": (succession.roll_back, "sensor rolled back"),
    "shadow": (succession.put_in_shadow, "sensor put in shadow"),
    "retire": (succession.retire, "sensor retired"),
    "reinstate": (succession.reinstate, "sensor reinstated"),
}


class AlreadyDeployed(Conflict):
    """The version already runs on the vessel, with the same bindings."""


class Handover(NamedTuple):
    """An analyte's live sensor before and after an action. Where there is none, the analyte has no estimate."""

    analyte: str
    before: DeployedSensor | None
    after: DeployedSensor | None

    @property
    def ids(self) -> tuple[int | None, int | None]:
        return self.before.id if self.before else None, self.after.id if self.after else None

    @property
    def is_change(self) -> bool:
        before, after = self.ids
        return before != after


@dataclass(frozen=True)
class Outcome:
    """What an action on one sensor does to the sensors of its vessel."""

    sensor_id: int
    before: Sensors
    after: Sensors

    @property
    def sensor(self) -> DeployedSensor:
        """The sensor that is acted on, as it is afterwards."""
        return self.after[self.sensor_id]

    @property
    def handovers(self) -> list[Handover]:
        """One for each analyte that the sensor estimates, or that is live on the vessel before or after."""
        before, after = live_by_analyte(self.before.values()), live_by_analyte(self.after.values())
        analytes = sorted({*before, *after, *self.sensor.analytes})
        return [Handover(analyte, before.get(analyte), after.get(analyte)) for analyte in analytes]

    @property
    def confirmation(self) -> str:
        """A digest of all that a preview shows. It differs once another change has altered any of that."""
        modes = self.before[self.sensor_id].mode, self.sensor.mode
        shown = self.sensor_id, modes, [(each.analyte, each.ids) for each in self.handovers]
        return hashlib.sha256(repr(shown).encode()).hexdigest()[:16]

    def check_confirmation(self, confirmation: str | None) -> None:
        if confirmation not in (None, self.confirmation):
            raise Conflict(
                f"the sensors on {self.sensor.vessel} have changed since the preview, so nothing was done; "
                "look at a new preview and confirm again"
            )


def unchanged(db: Connection, sensor_id: int) -> Outcome:
    """Return the outcome of leaving a sensor as it is."""
    sensors = {each.id: each for each in queries.on_vessel(db, queries.find(db, sensor_id).vessel_id)}
    return Outcome(sensor_id, sensors, sensors)


def preview(db: Connection, plant: Plant, sensor_id: int, action: Action) -> Outcome:
    """Work out what an action would do, or refuse it. Nothing is stored."""
    before = unchanged(db, sensor_id).before
    sensor, (rule, _) = before[sensor_id], _RULES_AND_AUDIT_ACTIONS[action]
    outcome = Outcome(sensor_id, before, rule(before, sensor))
    if sensor.retired and not outcome.sensor.retired:
        _check_still_fits(plant, sensor)
        check_not_deployed(before.values(), sensor.model_id, sensor.inputs, sensor.outputs, sensor.condition_names)
    return outcome


def act(
    db: Connection,
    plant: Plant,
    sensor_id: int,
    action: Action,
    who: str,
    reason: str | None = None,
    confirmation: str | None = None,
) -> Outcome:
    """Carry out an action. Given a preview's `confirmation`, do so only if that preview still holds."""
    outcome = preview(db, plant, sensor_id, action)
    outcome.check_confirmation(confirmation)
    if outcome.after != outcome.before:
        save(db, outcome, who)
        old, new = audited_values(outcome)
        audit.record(db, who, _RULES_AND_AUDIT_ACTIONS[action][1], str(outcome.sensor), old, new, reason)
    return outcome


def save(db: Connection, outcome: Outcome, who: str) -> None:
    """Store the sensors that have changed, and tell the engine."""
    for sensor in outcome.after.values():
        if sensor != outcome.before[sensor.id]:
            queries.save_settings(db, sensor)
    events.record(db, outcome.sensor.vessel_id, "sensor", outcome.sensor_id, who)


def audited_values(outcome: Outcome) -> tuple[dict[str, object], dict[str, object]]:
    """Return the sensor's mode, and the live sensor of each analyte that changes hands, before and after."""
    old: dict[str, object] = {"mode": outcome.before[outcome.sensor_id].mode}
    new: dict[str, object] = {"mode": outcome.sensor.mode}
    for handover in outcome.handovers:
        if handover.is_change:
            for values, live in ((old, handover.before), (new, handover.after)):
                values[f"live for {handover.analyte}"] = live.version_name if live else "no sensor"
    return old, new


def check_not_deployed(
    on_vessel: Iterable[DeployedSensor],
    model_id: int,
    inputs: Bindings,
    outputs: Bindings,
    condition_names: dict[str, str],
) -> None:
    """Refuse to run a model with these bindings if a sensor does so already."""
    for other in on_vessel:
        is_bound_alike = (other.inputs, other.outputs, other.condition_names) == (inputs, outputs, condition_names)
        if not other.retired and other.model_id == model_id and is_bound_alike:
            raise AlreadyDeployed(f"{other.version_name} already runs on {other.vessel} as sensor {other.id}")


def _check_still_fits(plant: Plant, sensor: DeployedSensor) -> None:
    """Refuse to run a retired sensor again if readings or assays could no longer reach it."""
    cure = "put it back, or deploy the model again and bind it to another"
    tags = plant.vessel(sensor.vessel).tags
    for tag in sensor.tags:
        if tag not in tags:
            raise Conflict(f"{sensor} reads {tag}, and plant.toml no longer has such a tag; {cure}")
    for output in sensor.outputs.values():
        analyte = plant.analytes.get(output.name)
        if analyte is None or not analyte.conversion_from(output.unit):
            raise Conflict(
                f"{sensor} estimates {output.name} in {output.unit}, and plant.toml no longer has such an analyte; "
                + cure
            )


def check_correction(card: Card, on: bool) -> None:
    if card.formula and not on:
        raise UserError("a formula knows only what the assays teach it, so its lab correction cannot be turned off")


def set_correction(
    db: Connection, sensor: DeployedSensor, on: bool, who: str, reason: str | None = None
) -> DeployedSensor:
    check_correction(models.find(db, sensor.model, sensor.version).card, on)
    changed = replace(sensor, correction=on)
    if changed != sensor:
        queries.save_settings(db, changed)
        events.record(db, sensor.vessel_id, "correction", sensor.id, who)
        old, new = {"correction": sensor.correction}, {"correction": on}
        audit.record(db, who, "sensor changed", str(sensor), old, new, reason)
    return changed
