"""Routes that show how plant.toml differs from what is running, and apply it."""

import asyncio
from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from softassay.api.dependencies import PlantDep, StoreDep, provided
from softassay.api.fields import Label, Reason
from softassay.auth.permissions import Administrator
from softassay.common.errors import UserError
from softassay.plant_changes import applying
from softassay.plant_changes.applying import Plan
from softassay.plant_changes.check import Effect
from softassay.plant_changes.queries import applied as queries
from softassay.plant_changes.queries.applied import Instance
from softassay.plant_changes.settings import PlantFile
from softassay.store.home import Home

router = APIRouter(tags=["plant"])
HomeDep = Annotated[Home, provided(Home)]


class KeyDifference(BaseModel):
    key: str
    old: str | None = Field(description="As TOML, or null if it is not set. Log-in settings are not shown.")
    new: str | None


class StoredDataEffect(BaseModel):
    verdict: Literal["refused", "warning", "carried over"]
    message: str

    @classmethod
    def of(cls, effect: Effect) -> "StoredDataEffect":
        return cls(verdict=effect.verdict, message=effect.without_commands)


class RunningInstance(BaseModel):
    name: str
    runs_applied: bool = Field(description="Whether it runs the file that was last applied.")
    copy_: Literal["same", "differs", "invalid"] = Field(
        alias="copy", description="Its copy of plant.toml, beside that of the instance that answers."
    )
    problem: str | None

    @classmethod
    def of(cls, instance: Instance, applied: str | None, own: str | None) -> "RunningInstance":
        copy: Literal["same", "differs", "invalid"] = "same" if instance.on_disk == own else "differs"
        return cls(
            name=instance.name,
            runs_applied=instance.running == applied,
            copy=copy if instance.on_disk else "invalid",
            problem=instance.problem,
        )


class PlantChanges(BaseModel):
    state: Literal["applied", "differs", "invalid"]
    problem: str | None = Field(None, description="Why the file is invalid.")
    applied_at: datetime | None
    applied_by: str | None
    differences: list[KeyDifference] = []
    interrupted: list[str] = Field([], description="The vessels that are taken up anew, and may miss frames.")
    effects: list[StoredDataEffect] = []
    instances: list[RunningInstance]
    confirmation: str | None = None


class ApplyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    confirmation: Label | None = Field(None, description="From `/plant/changes`. A file changed since is refused.")
    reason: Reason | None = None


class AppliedPlant(BaseModel):
    changed: bool = Field(description="False if the file was applied already.")
    differences: list[KeyDifference]
    instances: int = Field(description="How many are running.")
    failures: list[str] = Field(description="A sentence for each instance that does not run the file.")


def _differences(plan: Plan) -> list[KeyDifference]:
    return [KeyDifference(**each._asdict()) for each in plan.differences]


def _read(home: Home) -> PlantFile | UserError:
    try:
        return PlantFile.read(home.plant_file)
    except UserError as error:
        return error


@router.get("/plant/changes")
async def plant_changes(home: HomeDep, plant: PlantDep, store: StoreDep, _: Administrator) -> PlantChanges:
    """Compare this instance's plant.toml with the applied one, and with the stored data."""
    file = await asyncio.to_thread(_read, home)
    applied, instances = await store.read(lambda db: (queries.applied(db), queries.running_instances(db)))
    own = file.fingerprint if isinstance(file, PlantFile) else None
    answer = PlantChanges(
        state="applied",
        applied_at=plant.local_time(applied.applied_at) if applied else None,
        applied_by=applied.applied_by if applied else None,
        instances=[RunningInstance.of(each, applied.fingerprint if applied else None, own) for each in instances],
    )
    if isinstance(file, UserError):
        answer.state, answer.problem = "invalid", str(file)
    elif applied is None or applied.fingerprint != own:
        plan = await store.read(lambda db: applying.make_plan(db, file, home.folder))
        answer.state, answer.confirmation, answer.interrupted = "differs", plan.confirmation, plan.interrupted
        answer.differences, answer.effects = _differences(plan), [StoredDataEffect.of(each) for each in plan.effects]
    return answer


@router.post("/plant/apply")
async def apply_plant(
    home: HomeDep, store: StoreDep, caller: Administrator, body: ApplyRequest | None = None
) -> AppliedPlant:
    """Apply this instance's plant.toml to every instance, and wait for them. A file that is refused changes nothing."""
    request, file = body or ApplyRequest(), await asyncio.to_thread(PlantFile.read, home.plant_file)
    outcome = await asyncio.to_thread(
        applying.apply, store.database, file, home.folder, caller.name, request.reason, request.confirmation
    )
    return AppliedPlant(
        changed=outcome.plan.is_change,
        differences=_differences(outcome.plan),
        instances=len(outcome.instances),
        failures=outcome.failures,
    )
