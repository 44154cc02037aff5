"""Routes that deploy models on vessels, and manage the sensors."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, RuntimeDep, StoreDep, provided
from softassay.api.fields import MAX_ID, Body, Id, Label, Reason
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Engineer
from softassay.formulas.catalog import formula_warnings
from softassay.live.wiring import Binding
from softassay.sensors import deployment, modes, performance, queries
from softassay.sensors.conditions import condition_bindings
from softassay.sensors.faults import find_faults
from softassay.sensors.models import queries as models
from softassay.sensors.models.cache import ModelCache
from softassay.sensors.queries import DeployedSensor, Mode
from softassay.sensors.routes.schemas import ModelWarnings
from softassay_models.analysis.card_warnings import card_warnings
from softassay_models.data.raw_inputs import all_conditions

router = APIRouter(tags=["sensors"])


class ChosenBindings(Body):
    bindings: dict[Label, Label] = Field(
        {}, description="The plant's name for each input, analyte or condition that it spells otherwise."
    )
    confirm_units: bool = Field(False, description="Confirms that model and plant agree where a unit is unknown.")


class NewSensor(ChosenBindings):
    model: Label
    version: int | None = Field(None, ge=1, le=MAX_ID, description="The newest, if left out.")
    vessel: Label
    mode: Literal["live", "shadow"] | None = Field(None, description="Live, unless that would displace a live sensor.")
    correction: bool = Field(True, description="Whether assays correct its estimates.")


class Decision(Body):
    reason: Reason | None = None
    confirmation: Label | None = Field(
        None, description="From a preview. The request is refused if that preview no longer holds."
    )


class SensorChange(Decision):
    mode: Mode | None = None
    correction: bool | None = None


class Performance(BaseModel):
    analytes: list[performance.AnalytePerformance] = Field(
        description="Error, bias, coverage and drift over the latest assays."
    )
    against_live: list[performance.ShadowComparison] = Field(
        description="For each analyte in shadow: both sensors on the same assays."
    )


class Sensor(BaseModel):
    id: int
    vessel: str
    model: str
    version: int
    mode: Mode = Field(description="`live` if it is live for any analyte.")
    live_analytes: list[str] = Field(description="It runs in shadow for its other analytes.")
    fault: str | None = Field(description="Why it gives no estimates, if it should and does not.")
    correction: bool
    formula: str | None = Field(description="Its formula, if it runs one and not a trained model.")
    inputs: dict[str, Binding]
    outputs: dict[str, Binding]
    conditions: dict[str, Binding]
    warnings: ModelWarnings


class Handover(BaseModel):
    """An analyte's live sensor before and after an action. Where that is null, the analyte has no estimate."""

    analyte: str
    before: Sensor | None
    after: Sensor | None


class Preview(BaseModel):
    mode: Mode = Field(description="The sensor's mode afterwards.")
    analytes: list[Handover]
    confirmation: str = Field(description="Send it with the action, to be sure that this is what happens.")


class ChangedSensor(Sensor):
    analytes: list[Handover] = Field(description="What was live on the vessel, and what is live now.")


class Answers:
    """Makes the routes' answers, in which each sensor has its fault and the warnings of its model."""

    def __init__(
        self, plant: PlantDep, runtime: RuntimeDep, cache: Annotated[ModelCache, provided(ModelCache)]
    ) -> None:
        self._plant, self._status, self._cache = plant, runtime.status, cache

    def sensors(self, db: Connection, deployed: Sequence[DeployedSensor]) -> list[Sensor]:
        their_models = models.with_ids(db, {sensor.model_id for sensor in deployed})
        warnings = {
            model.id: card_warnings(model.card) + formula_warnings(self._plant, model.card) for model in their_models
        }
        with_conditions = {model.id for model in their_models if all_conditions(model.card)}
        formulas = {model.id: model.card.formula.text for model in their_models if model.card.formula}
        faults = find_faults(db, self._plant, self._cache, deployed)
        return [
            Sensor.model_validate(
                vars(sensor)
                | {"mode": sensor.mode, "live_analytes": sensor.live_analytes, "warnings": warnings[sensor.model_id]}
                | {"formula": formulas.get(sensor.model_id)}
                | {"fault": self._fault_in_engine(sensor) or faults.get(sensor.id)}
                | {"conditions": condition_bindings(db, sensor) if sensor.model_id in with_conditions else {}}
            )
            for sensor in deployed
        ]

    def handovers(self, db: Connection, outcome: modes.Outcome) -> list[Handover]:
        def described(sensor: DeployedSensor | None) -> Sensor | None:
            return self.sensors(db, [sensor])[0] if sensor else None

        return [
            Handover(analyte=analyte, before=described(before), after=described(after))
            for analyte, before, after in outcome.handovers
        ]

    def changed(self, db: Connection, outcome: modes.Outcome, sensor_ids: Iterable[int]) -> list[ChangedSensor]:
        """Return these sensors as they are stored after an action."""
        stored, handovers = [queries.find(db, key) for key in sensor_ids], self.handovers(db, outcome)
        return [ChangedSensor(**vars(sensor), analytes=handovers) for sensor in self.sensors(db, stored)]

    def _fault_in_engine(self, sensor: DeployedSensor) -> str | None:
        """The engine knows of a failure before any frame shows it, if this instance runs the vessel."""
        vessel = self._status.vessels.get(sensor.vessel)
        return None if vessel is None or sensor.retired else vessel.fault or vessel.sensor_faults.get(sensor.id)


AnswersDep = Annotated[Answers, Depends()]


@router.get("/sensors")
async def list_sensors(
    store: StoreDep, answers: AnswersDep, paging: Paging, vessel: Label | None = None
) -> Page[Sensor]:
    found = await store.read(lambda db: answers.sensors(db, queries.list_sensors(db, vessel=vessel, rows=paging.rows)))
    return paging.page(found)


@router.post("/sensors", status_code=201)
async def deploy(new: NewSensor, plant: PlantDep, store: StoreDep, answers: AnswersDep, caller: Engineer) -> Sensor:
    def work(db: Connection) -> Sensor:
        model = models.find(db, new.model, new.version)
        deployed = deployment.deploy(
            db, plant, new.vessel, model, caller.name, new.mode, new.bindings, new.confirm_units, new.correction
        )
        return answers.sensors(db, [deployed])[0]

    return await store.change(work)


@router.get("/sensors/{sensor}/preview")
async def preview(sensor: Id, action: modes.Action, plant: PlantDep, store: StoreDep, answers: AnswersDep) -> Preview:
    """Say what would be live for each analyte after an action, or why it would be refused. Nothing is changed."""

    def query(db: Connection) -> Preview:
        outcome = modes.preview(db, plant, sensor, action)
        handovers = answers.handovers(db, outcome)
        return Preview(mode=outcome.sensor.mode, analytes=handovers, confirmation=outcome.confirmation)

    return await store.read(query)


@router.patch("/sensors/{sensor}")
async def change_sensor(
    sensor: Id, change: SensorChange, plant: PlantDep, store: StoreDep, answers: AnswersDep, caller: Engineer
) -> ChangedSensor:
    """Change a sensor, between two frames. `live` takes over its analytes, and leaves the others as they are."""

    def work(db: Connection) -> ChangedSensor:
        if change.mode:
            action = modes.ACTION_FOR_MODE[change.mode]
            outcome = modes.act(db, plant, sensor, action, caller.name, change.reason, change.confirmation)
        else:
            outcome = modes.unchanged(db, sensor)
        if change.correction is not None:
            modes.set_correction(db, outcome.sensor, change.correction, caller.name, change.reason)
        return answers.changed(db, outcome, [sensor])[0]

    return await store.change(work)


@router.post("/sensors/{sensor}/rollback")
async def roll_back(
    sensor: Id, plant: PlantDep, store: StoreDep, answers: AnswersDep, caller: Engineer, body: Decision | None = None
) -> list[ChangedSensor]:
    """Undo the promotion by which this sensor is live, and list the sensors that take its analytes back."""
    decision = body or Decision()

    def work(db: Connection) -> list[ChangedSensor]:
        outcome = modes.act(db, plant, sensor, "rollback", caller.name, decision.reason, decision.confirmation)
        successors = {each.after.id for each in outcome.handovers if each.is_change and each.after}
        return answers.changed(db, outcome, sorted(successors))

    return await store.change(work)


@router.post("/sensors/{sensor}/reinstate")
async def reinstate(
    sensor: Id, plant: PlantDep, store: StoreDep, answers: AnswersDep, caller: Engineer, body: Decision | None = None
) -> ChangedSensor:
    """Undo a retirement. The sensor is live again for the analytes that it had, unless another has them by now."""
    decision = body or Decision()

    def work(db: Connection) -> ChangedSensor:
        outcome = modes.act(db, plant, sensor, "reinstate", caller.name, decision.reason, decision.confirmation)
        return answers.changed(db, outcome, [sensor])[0]

    return await store.change(work)


@router.get("/sensors/{sensor}/performance")
async def get_performance(sensor: Id, plant: PlantDep, store: StoreDep) -> Performance:
    analytes, against_live = await store.read(lambda db: performance.assess(db, plant, queries.find(db, sensor)))
    return Performance(analytes=analytes, against_live=against_live)
