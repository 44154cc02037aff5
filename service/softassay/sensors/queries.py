"""Deployment: a model version on a vessel, with each input bound to a tag in a unit that fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sqlalchemy import ColumnElement, Connection, insert, select, update

from softassay.audit import queries as audit
from softassay.common import times
from softassay.common.errors import Conflict, NotFound, UserError
from softassay.common.units import UnknownUnit, conversion, linear
from softassay.config.plant import Plant
from softassay.sensors.models import queries as models
from softassay.store import events, tables
from softassay.store.frames import Layout
from softassay.store.tables import sensors, vessels
from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.card import Card, Variable
from softassay_models.data.estimates import Estimates

Mode = Literal["live", "shadow", "retired"]


@dataclass(frozen=True)
class Binding:
    """One of a model's inputs or outputs, tied to one of the plant's tags or analytes."""

    name: str
    unit: str | None
    """The plant's unit at deployment."""
    model_unit: str | None
    """The same as `unit` where a person confirmed that they agree."""


@dataclass(frozen=True)
class Deployed:
    id: int
    vessel_id: int
    vessel: str
    model_id: int
    model: str
    version: int
    mode: Mode
    inputs: dict[str, Binding]
    outputs: dict[str, Binding]
    correction: bool
    created_at: int

    @property
    def analytes(self) -> list[str]:
        return [binding.name for binding in self.outputs.values()]

    def __str__(self) -> str:
        return f"{self.model} version {self.version} on {self.vessel}"

    def unit_of(self, analyte: str) -> str | None:
        """A sensor keeps the unit that it was deployed with, so its stored estimates never change meaning."""
        return next(binding.unit for binding in self.outputs.values() if binding.name == analyte)


def _linear(pairs: Sequence[tuple[str | None, str | None]]) -> tuple[Floats, Floats]:
    scale, offset = np.array([linear(*pair) for pair in pairs]).T
    return scale, offset


@dataclass(frozen=True)
class Wiring:
    """A sensor's bindings as arrays, for frames of one layout."""

    columns: Ints
    into_model: tuple[Floats, Floats]
    into_plant: tuple[Floats, Floats]

    @classmethod
    def of(cls, deployed: Deployed, card: Card, layout: Layout) -> "Wiring":
        bound = [deployed.inputs[name] for name in card.input_names]
        if gone := [binding.name for binding in bound if binding.name not in layout.names]:
            raise UserError(f"{deployed.vessel} no longer has the tag {', '.join(gone)}")
        columns = [layout.names.index(binding.name) for binding in bound]
        inward = [(layout.slots[column].unit, b.model_unit) for column, b in zip(columns, bound, strict=True)]
        outward = [(b.model_unit, b.unit) for b in deployed.outputs.values()]
        return cls(np.array(columns), _linear(inward), _linear(outward))

    def inputs(self, values: Floats) -> Floats:
        return values[:, self.columns] * self.into_model[0] + self.into_model[1]

    def to_plant_units(self, estimates: Estimates) -> None:
        for numbers in (estimates.value, estimates.lower, estimates.upper, estimates.uncorrected):
            numbers *= self.into_plant[0]
            numbers += self.into_plant[1]


def listed(db: Connection, *where: ColumnElement[bool], limit: int | None = None, offset: int = 0) -> list[Deployed]:
    names = vessels.c.name.label("vessel"), tables.models.c.name.label("model"), tables.models.c.version
    query = select(sensors, *names).join(vessels).join(tables.models).where(*where)
    rows = db.execute(query.order_by(sensors.c.id).limit(limit).offset(offset))
    return [
        replace(Deployed(**row._asdict()), inputs=_bindings(row.inputs), outputs=_bindings(row.outputs)) for row in rows
    ]


def _bindings(stored: list[list[str]]) -> dict[str, Binding]:
    return {key: Binding(*bound) for key, *bound in stored}


def active(db: Connection, vessel_id: int) -> list[Deployed]:
    return listed(db, sensors.c.vessel_id == vessel_id, sensors.c.mode != "retired")


def find(db: Connection, sensor_id: int) -> Deployed:
    if found := listed(db, sensors.c.id == sensor_id):
        return found[0]
    raise NotFound(f"there is no sensor {sensor_id}")


def _bind(
    variables: Sequence[Variable], units: Mapping[str, str | None], renamed: Mapping[str, str], what: str
) -> tuple[list[list[str | None]], list[str]]:
    """Each variable's stored binding, and the doubts about units that need a person's confirmation."""
    spelled = {name.casefold(): name for name in units} | {name: name for name in units}
    bound, doubts = [], []
    for variable in variables:
        wanted = renamed.get(variable.name, variable.name)
        name = spelled.get(wanted) or spelled.get(wanted.casefold())
        if name is None:
            raise UserError(
                f"the model needs {wanted!r}, which is not among {what} ({', '.join(units)}); bind it to one"
            )
        unit, model_unit = units[name], variable.unit
        try:
            if unit is None or model_unit is None:
                raise UnknownUnit
            conversion(unit, model_unit)
        except UnknownUnit:
            doubts.append(f"{variable.name} (model: {model_unit or 'no unit'}, plant: {unit or 'no unit'})")
            model_unit = unit
        except UserError:
            raise UserError(
                f"{name} is in {unit}, which does not fit the model's {variable.name} in {model_unit}"
            ) from None
        bound.append([variable.name, name, unit, model_unit])
    return bound, doubts


def deploy(
    db: Connection,
    plant: Plant,
    vessel: str,
    model: models.Stored,
    who: str,
    mode: Mode | None = None,
    bindings: Mapping[str, str] | None = None,
    confirm_units: bool = False,
    correction: bool = True,
) -> Deployed:
    """Without a mode, the sensor is live unless that would displace another: promotion is for a person."""
    card, renamed = model.card, bindings or {}
    tags = {name: tag.unit for name, tag in plant.vessel(vessel).tags.items()}
    if unknown := renamed.keys() - {*card.input_names, *card.analyte_names}:
        raise UserError(f"the model has no input or analyte {', '.join(sorted(unknown))}")
    inputs, doubts = _bind(card.inputs, tags, renamed, f"the tags of {vessel}")
    analytes = {name: analyte.unit for name, analyte in plant.analytes.items()}
    outputs, more_doubts = _bind(card.analytes, analytes, renamed, "the analytes in plant.toml")
    if len({output[1] for output in outputs}) < len(outputs):
        raise UserError("two of the model's analytes are bound to the same one of the plant's")
    if (doubts := doubts + more_doubts) and not confirm_units:
        raise UserError(f"these units cannot be checked: {'; '.join(doubts)}. If they agree, confirm the units")
    vessel_id = db.execute(select(vessels.c.id).where(vessels.c.name == vessel)).scalar_one()
    row = {
        "vessel_id": vessel_id,
        "model_id": model.id,
        "inputs": inputs,
        "outputs": outputs,
        "mode": "retired",
        "correction": correction,
    }
    new = find(
        db, db.execute(insert(sensors).values(created_at=times.now(), **row).returning(sensors.c.id)).scalar_one()
    )
    for other in active(db, vessel_id):
        if (other.model_id, other.inputs, other.outputs) == (new.model_id, new.inputs, new.outputs):
            raise Conflict(f"{model.name} version {model.version} already runs on {vessel} as sensor {other.id}")
    bound = {key: each.name for key, each in (new.inputs | new.outputs).items() if key != each.name}
    audit.record(db, who, "sensor deployed", str(new), new={"bindings": bound, "units confirmed": doubts})
    return set_mode(db, new, mode or ("shadow" if rivals(db, new) else "live"), who)


def rivals(db: Connection, sensor: Deployed) -> list[Deployed]:
    """The live sensors that estimate any of the same analytes on the vessel."""
    live = (other for other in active(db, sensor.vessel_id) if other.mode == "live" and other.id != sensor.id)
    return [other for other in live if set(other.analytes) & set(sensor.analytes)]


def set_mode(
    db: Connection, sensor: Deployed, mode: Mode, who: str, reason: str | None = None, displaced_by: int | None = None
) -> Deployed:
    """An analyte has one live sensor on a vessel, so going live moves its rivals into shadow."""
    if mode == "live":
        for rival in rivals(db, sensor):
            set_mode(db, rival, "shadow", who, f"displaced by {sensor}", sensor.id)
    if mode != sensor.mode:
        db.execute(update(sensors).where(sensors.c.id == sensor.id).values(mode=mode))
        events.record(db, sensor.vessel_id, "sensor", sensor.id, who, displaced_by=displaced_by)
        audit.record(db, who, "sensor changed", str(sensor), {"mode": sensor.mode}, {"mode": mode}, reason)
    return find(db, sensor.id)


def roll_back(db: Connection, sensor: Deployed, who: str, reason: str | None = None) -> list[Deployed]:
    """Make live again the sensors that this one displaced, and that still run in shadow."""
    own = (tables.events.c.vessel_id == sensor.vessel_id) & (tables.events.c.kind == "sensor")
    latest = {
        int(row.subject): row.details
        for row in db.execute(select(tables.events).where(own).order_by(tables.events.c.id))
    }
    displaced = [key for key, change in latest.items() if change["displaced_by"] == sensor.id]
    if sensor.mode != "live" or not displaced:
        raise Conflict(f"{sensor.model} version {sensor.version} displaced no running sensor on {sensor.vessel}")
    return [set_mode(db, find(db, key), "live", who, reason or "rolled back") for key in displaced]


def set_correction(db: Connection, sensor: Deployed, on: bool, who: str, reason: str | None = None) -> Deployed:
    if on != sensor.correction:
        db.execute(update(sensors).where(sensors.c.id == sensor.id).values(correction=on))
        events.record(db, sensor.vessel_id, "correction", sensor.id, who)
        audit.record(
            db, who, "sensor changed", str(sensor), {"correction": sensor.correction}, {"correction": on}, reason
        )
    return find(db, sensor.id)


def served_versions(db: Connection) -> dict[tuple[str, int | None], tuple[int, int]]:
    """Each model's id and version, by name and version. A name alone means its newest live version, else its newest."""
    live = set(db.scalars(select(sensors.c.model_id).where(sensors.c.mode == "live")))
    stored = db.execute(select(tables.models.c.id, tables.models.c.name, tables.models.c.version)).all()
    ranked = sorted(stored, key=lambda row: (row.id in live, row.version))
    return {(row.name, version): (row.id, row.version) for row in ranked for version in (row.version, None)}
