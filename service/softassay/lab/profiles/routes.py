"""Routes for the profiles of lab files. An upload saves a profile; these show, correct and remove it."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Id, Name, Reason, Why
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Analyst
from softassay.common.errors import UserError
from softassay.config.plant import Plant
from softassay.lab.profiles import editing, queries
from softassay.lab.profiles.settings import ColumnAnswer, Settings

router = APIRouter(tags=["assays"])


class Profile(BaseModel):
    id: int
    name: str
    headings: list[str] = Field(description="In lower case and without punctuation.")
    answers: Settings
    saved_at: datetime | None
    saved_by: str

    @classmethod
    def of(cls, stored: queries.Profile, plant: Plant) -> "Profile":
        return cls(**vars(stored) | {"saved_at": plant.local_time(stored.saved_at)})


class ProfileCorrection(Why):
    name: Name | None = None
    answers: Settings | None = Field(default=None, description="They replace all of the profile's answers.")


@router.get("/profiles")
async def list_profiles(plant: PlantDep, store: StoreDep, paging: Paging) -> Page[Profile]:
    """List the profiles of lab files by name."""
    return paging.page([Profile.of(each, plant) for each in (await store.read(queries.list_profiles))[paging.rows]])


@router.patch("/profiles/{profile}")
async def correct_profile(
    profile: Id, change: ProfileCorrection, plant: PlantDep, store: StoreDep, caller: Analyst
) -> Profile:
    """Rename a profile or correct its answers. Results that are already stored do not change."""

    def correct(db: Connection) -> queries.Profile:
        known = queries.find(db, profile)
        answers = change.answers or known.answers
        for heading, column in answers.columns.items():
            if column != known.answers.columns.get(heading):
                _check(plant, heading, column)
        return editing.save(db, known, change.name or known.name, known.headings, answers, caller.name, change.reason)

    return Profile.of(await store.write(correct), plant)


def _check(plant: Plant, heading: str, column: ColumnAnswer) -> None:
    if column.analyte is None:
        return
    config = plant.analytes[plant.analyte(column.analyte)]
    for unit in column.units.values():
        if not config.conversion_from(unit) and not config.needs_molar_mass_for(unit):
            raise UserError(f"{heading}: {unit} cannot be converted to {config.unit}, the unit of {column.analyte}")


@router.delete("/profiles/{profile}", status_code=204)
async def remove_profile(profile: Id, reason: Annotated[Reason, Query()], store: StoreDep, caller: Analyst) -> None:
    """Remove a profile. The next file of its kind is asked about again."""
    await store.write(lambda db: editing.remove(db, queries.find(db, profile), caller.name, reason))
