"""Routes that propose a sensor's bindings, and correct them."""

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Id, Label, Reason
from softassay.auth.permissions import Engineer
from softassay.sensors import deployment, queries
from softassay.sensors.bindings import Binder, Part
from softassay.sensors.models import queries as models
from softassay.sensors.proposals import ProposedBinding, propose
from softassay.sensors.routes.sensors import AnswersDep, ChosenBindings, NewSensor, Sensor

router = APIRouter(tags=["sensors"])


class DeploymentPreview(BaseModel):
    variables: list[ProposedBinding]
    bindings: dict[str, Label] = Field(description="Those without a doubt or a problem, as `POST /sensors` takes them.")
    offered: dict[Part, dict[str, str | None]] = Field(description="The names that can be chosen, with their units.")


class CorrectedBindings(ChosenBindings):
    reason: Reason


@router.post("/sensors/preview")
async def preview_deployment(new: NewSensor, plant: PlantDep, store: StoreDep, _: Engineer) -> DeploymentPreview:
    """Propose the bindings that are not given, and check them all. Nothing is stored."""

    def query(db: Connection) -> DeploymentPreview:
        model = models.find(db, new.model, new.version)
        running = queries.list_sensors(db, vessel=new.vessel, model=model.name, modes=queries.RUNNING)
        earlier = deployment.plant_names_of(db, running, model.card)
        proposal = propose(Binder(plant, new.vessel, model.card, new.bindings), earlier)
        sure = {
            each.variable: each.name for each in proposal.bindings if each.name and not (each.doubt or each.problem)
        }
        return DeploymentPreview(variables=proposal.bindings, bindings=sure, offered=proposal.offered)

    return await store.read(query)


@router.post("/sensors/{sensor}/bindings", status_code=201)
async def correct_bindings(
    sensor: Id, body: CorrectedBindings, plant: PlantDep, store: StoreDep, answers: AnswersDep, caller: Engineer
) -> Sensor:
    """Replace a sensor by one with other bindings. Those that are not given stay, and so do its stored estimates."""

    def work(db: Connection) -> Sensor:
        old = queries.find(db, sensor)
        new = deployment.correct_bindings(db, plant, old, body.bindings, body.confirm_units, caller.name, body.reason)
        return answers.sensors(db, [new])[0]

    return await store.change(work)
