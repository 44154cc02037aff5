"""Finding and storing deployed sensors."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, insert, select, update

from softassay.common import times
from softassay.common.errors import NotFound
from softassay.formulas.inputs import calculation_for
from softassay.live.wiring import Binding, Wiring
from softassay.preparation.totalisers import check_kind
from softassay.store.frames import Layout
from softassay.store.paging import ALL_ROWS, sliced
from softassay.store.tables import batches, estimates, models, sensors, vessels
from softassay_models.data.card import Card
from softassay_models.data.estimates import Quality
from softassay_models.data.raw_inputs import raw_tags

Mode = Literal["live", "shadow", "retired"]
RUNNING: tuple[Mode, ...] = ("live", "shadow")
Bindings = dict[str, Binding]
"""By the model's names."""
SPECTRA = "spectra"
"""The name under which a model's spectra are bound to a probe, among its inputs."""


@dataclass(frozen=True)
class DeployedSensor:
    """A model version on a vessel, with each of its inputs and analytes bound to one of the plant's."""

    id: int
    vessel_id: int
    vessel: str
    model_id: int
    model: str
    version: int
    inputs: Bindings
    outputs: Bindings
    condition_names: dict[str, str]
    """The plant's name at deployment for each of the model's conditions that does not have its usual one."""
    correction: bool
    """Whether assays correct its estimates."""
    created_at: int
    retired: bool
    chosen_for: frozenset[str]
    """The analytes for which it is live, or would be if it were not retired."""
    promotions: dict[str, list[int]]
    """By analyte, the numbers of its promotions that were not rolled back. They rise within a vessel."""

    def __str__(self) -> str:
        return f"{self.version_name} on {self.vessel}"

    @property
    def version_name(self) -> str:
        return f"{self.model} version {self.version}"

    @property
    def mode(self) -> Mode:
        """A sensor is live if it is live for any analyte."""
        if self.retired:
            return "retired"
        return "live" if self.chosen_for else "shadow"

    @property
    def live_analytes(self) -> list[str]:
        """The analytes for which its estimates are shown and written back. It runs in shadow for the others."""
        return [] if self.retired else [analyte for analyte in self.analytes if analyte in self.chosen_for]

    @property
    def last_promotion(self) -> int:
        """The number of its last promotion that was not rolled back, or 0."""
        return max((number for numbers in self.promotions.values() for number in numbers), default=0)

    @property
    def analytes(self) -> list[str]:
        """The plant's names of what it estimates."""
        return [binding.name for binding in self.outputs.values()]

    @property
    def tags(self) -> list[str]:
        """The plant's names of what it reads."""
        return [binding.name for binding in self.inputs.values()]

    @property
    def probe(self) -> str | None:
        """The plant's name of the probe that it reads, given that its model takes spectra."""
        return self.inputs[SPECTRA].name if SPECTRA in self.inputs else None

    def unit_of(self, analyte: str) -> str | None:
        """Return the unit in which its estimates are stored. It never changes, whatever plant.toml says later."""
        return next(binding.unit for binding in self.outputs.values() if binding.name == analyte)

    def wiring(self, card: Card, layout: Layout) -> Wiring:
        tags = raw_tags(card.inputs)
        inputs = [self.inputs[tag.name] for tag in tags]
        # plant.toml may have changed a tag's kind since the deployment.
        kinds = {tag.name: tag.kind for tag in layout.tags}
        for variable, binding in zip(tags, inputs, strict=True):
            if binding.name in kinds:
                check_kind(variable, binding.name, kinds[binding.name])
        probe = self.probe if card.spectra else None
        return Wiring.of(inputs, list(self.outputs.values()), layout, self.vessel, calculation_for(card), probe)


def _to_stored(bindings: Bindings) -> list[list[str | None]]:
    return [[model_name, each.name, each.unit, each.model_unit] for model_name, each in bindings.items()]


def _from_stored(stored: list[list[str]]) -> Bindings:
    return {model_name: Binding(name, unit, model_unit) for model_name, name, unit, model_unit in stored}


def _from_row(row: Row[Any]) -> DeployedSensor:
    """The store names what is live by the model's outputs, so that it holds when an analyte is renamed."""
    columns, outputs = row._asdict(), _from_stored(row.outputs)
    converted = {
        "retired": columns.pop("mode") == "retired",
        "inputs": _from_stored(row.inputs),
        "outputs": outputs,
        "condition_names": row.condition_names or {},
        "chosen_for": frozenset(outputs[name].name for name in row.chosen_for),
        "promotions": {outputs[name].name: numbers for name, numbers in row.promotions.items()},
    }
    return DeployedSensor(**columns | converted)


def _select(db: Connection, *where: ColumnElement[bool], rows: slice = ALL_ROWS) -> list[DeployedSensor]:
    names = vessels.c.name.label("vessel"), models.c.name.label("model"), models.c.version
    query = select(sensors, *names).join(vessels).join(models).where(*where).order_by(sensors.c.id)
    return [_from_row(row) for row in db.execute(sliced(query, rows))]


def list_sensors(
    db: Connection,
    *,
    vessel: str | None = None,
    vessel_ids: Collection[int] | None = None,
    model: str | None = None,
    modes: Collection[Mode] | None = None,
    rows: slice = ALL_ROWS,
) -> list[DeployedSensor]:
    """Return the sensors that match each filter given, oldest first."""
    where = []
    if vessel is not None:
        where.append(vessels.c.name == vessel)
    if vessel_ids is not None:
        where.append(sensors.c.vessel_id.in_(vessel_ids))
    if model is not None:
        where.append(models.c.name == model)
    if modes is not None:
        where.append(sensors.c.mode.in_(modes))
    return _select(db, *where, rows=rows)


def on_vessel(db: Connection, vessel_id: int, modes: Collection[Mode] | None = None) -> list[DeployedSensor]:
    return list_sensors(db, vessel_ids=[vessel_id], modes=modes)


def find(db: Connection, sensor_id: int) -> DeployedSensor:
    if found := _select(db, sensors.c.id == sensor_id):
        return found[0]
    raise NotFound(f"there is no sensor {sensor_id}")


def add(
    db: Connection,
    vessel_id: int,
    model_id: int,
    inputs: Bindings,
    outputs: Bindings,
    condition_names: dict[str, str],
    correction: bool,
) -> DeployedSensor:
    """Store a sensor in shadow."""
    statement = insert(sensors).values(
        vessel_id=vessel_id,
        model_id=model_id,
        inputs=_to_stored(inputs),
        outputs=_to_stored(outputs),
        condition_names=condition_names,
        mode="shadow",
        chosen_for=[],
        promotions={},
        correction=correction,
        created_at=times.now(),
    )
    return find(db, db.execute(statement.returning(sensors.c.id)).scalar_one())


def save_settings(db: Connection, sensor: DeployedSensor) -> None:
    output_of = {binding.name: name for name, binding in sensor.outputs.items()}
    settings = {
        "mode": sensor.mode,
        "correction": sensor.correction,
        "chosen_for": sorted(output_of[analyte] for analyte in sensor.chosen_for),
        "promotions": {output_of[analyte]: numbers for analyte, numbers in sensor.promotions.items()},
    }
    db.execute(update(sensors).where(sensors.c.id == sensor.id).values(settings))


def save_bindings(db: Connection, sensor: DeployedSensor) -> None:
    bindings = {"inputs": _to_stored(sensor.inputs), "outputs": _to_stored(sensor.outputs)}
    db.execute(update(sensors).where(sensors.c.id == sensor.id).values(bindings))


def bad_at_last_frame(db: Connection, sensor_ids: Collection[int]) -> dict[int, str]:
    """Return, by id, a reason for each of these sensors whose last estimates in a running batch are all bad."""
    in_running_batch = select(batches.c.id).where(
        batches.c.vessel_id == vessels.c.id, batches.c.ended_at.is_(None), batches.c.opened_at <= vessels.c.last_frame
    )
    query = (
        select(estimates.c.sensor_id, estimates.c.quality, estimates.c.reason)
        .select_from(estimates.join(sensors).join(vessels))
        .where(sensors.c.id.in_(sensor_ids), estimates.c.time == vessels.c.last_frame, in_running_batch.exists())
    )
    rows = db.execute(query).all()
    working = {row.sensor_id for row in rows if row.quality != Quality.BAD}
    return {row.sensor_id: row.reason for row in rows if row.sensor_id not in working}
