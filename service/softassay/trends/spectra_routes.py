"""Routes for a batch's spectra, and for the bands that a model uses."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep, provided
from softassay.api.fields import Id, Label
from softassay.api.transactions import Transactions
from softassay.batches import queries as batches
from softassay.batches.spectra.reading import SpectraList, find_probe, list_spectra, probes_of
from softassay.batches.spectra.tables import spectra_table
from softassay.common.errors import NotFound
from softassay.common.exports import text_columns_guarded
from softassay.sensors.models import queries as stored_models
from softassay.sensors.models.cache import ModelCache
from softassay.trends.spectra import Bands, view_of
from softassay.trends.thinning import thinned_channels
from softassay_models.data.arrays import Floats

router = APIRouter()
Models = Annotated[ModelCache, provided(ModelCache)]
Points = Annotated[int, Query(ge=2, le=20_000, description="The most channels to give. Peaks and troughs are kept.")]
DEFAULT_POINTS = 1000


def _numbers(values: Floats) -> list[float | None]:
    """Return the values with the digits that single precision has, and None for a missing one."""
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in values.tolist()]


class ModelBands(BaseModel):
    model: str
    version: int
    axis: list[float]
    typical: list[float | None] = Field(description="The mean training spectrum.")
    bands: dict[str, list[float | None]] = Field(description="How much each analyte rests on each channel, 0 to 1.")

    @classmethod
    def of(cls, bands: Bands, points: int) -> "ModelBands":
        calibration = bands.calibration
        axis, (typical, *rows) = thinned_channels(
            calibration.axis, [calibration.typical, *bands.by_analyte.values()], points
        )
        by_analyte = dict(zip(bands.by_analyte, map(_numbers, rows), strict=True))
        return cls(
            model=bands.model, version=bands.version, axis=axis.tolist(), typical=_numbers(typical), bands=by_analyte
        )


class Spectrum(BaseModel):
    time: datetime | None
    time_h: float
    axis: list[float]
    intensities: list[float | None]
    fault: str | None


class BatchSpectra(BaseModel):
    probes: list[str]
    probe: str | None = Field(description="Null if the batch has no probe.")
    count: int = Field(default=0, description="How many spectra the batch has from this probe.")
    spectra: list[Spectrum] = Field(default=[], description="Some of them, evenly spread. The last is the newest.")
    problem: str | None = Field(default=None, description="Why the last frame has no current spectrum, if so.")
    models: list[ModelBands] = Field(default=[], description="Those that made the batch's last live estimates.")


@router.get(
    "/batches/{batch:path}/spectra",
    response_model=BatchSpectra,
    responses={200: {"content": {"text/csv": {}}}},
    tags=["batches"],
)
async def get_spectra(
    batch: Label,
    plant: PlantDep,
    store: StoreDep,
    models: Models,
    probe: Annotated[Label | None, Query(description="Default: the batch's first.")] = None,
    count: Annotated[int, Query(ge=1, le=50, description="The most spectra to give.")] = 12,
    points: Points = DEFAULT_POINTS,
    format: Annotated[Literal["json", "csv"], Query(description="CSV holds every spectrum, unthinned.")] = "json",
) -> Response | BatchSpectra:
    """Give some of the batch's spectra for a plot, or all as the CSV that `softassay predict --spectra` takes."""

    def read(db: Connection) -> Response | BatchSpectra:
        found = batches.find(db, batch)
        name = find_probe(found, probes := probes_of(db, found), probe)
        if format == "csv":
            if name is None:
                raise NotFound(f"batch {found.name} has no spectra")
            return StreamingResponse(_csv(store, list_spectra(db, found, name)), media_type="text/csv")
        if name is None:
            return BatchSpectra(probes=probes, probe=None)
        view, spectra = view_of(db, models, found, name, count), []
        for each, fault in zip(view.shown, view.faults, strict=True):
            axis, (intensities,) = thinned_channels(each.axis, [each.intensities.astype(float)], points)
            spectra.append(
                Spectrum(
                    time=plant.local_time(each.time, found.dated),
                    time_h=found.age_h(each.time),
                    axis=axis.tolist(),
                    intensities=_numbers(intensities),
                    fault=fault or None,
                )
            )
        bands = [ModelBands.of(each, points) for each in view.bands]
        return BatchSpectra(
            probes=probes, probe=name, count=view.count, spectra=spectra, problem=view.problem, models=bands
        )

    return await store.read(read)


def _csv(store: Transactions, listed: SpectraList) -> Iterator[str]:
    """Yield the table page by page. Each is read in a short transaction of its own."""
    for number, page in enumerate(listed.pages()):
        with store.database.reading() as db:
            table = spectra_table(db, page)
        yield text_columns_guarded(table).write_csv(include_header=number == 0)


@router.get("/models/{name}/versions/{version}/bands", tags=["models"])
async def get_bands(
    name: Label, version: Id, store: StoreDep, models: Models, points: Points = DEFAULT_POINTS
) -> ModelBands:
    """Give the typical spectrum of a model that uses spectra, and the bands on which its estimates rest."""

    def read(db: Connection) -> ModelBands:
        stored = stored_models.find(db, name, version)
        if stored.card.spectra is None:
            raise NotFound(f"{stored.name} version {stored.version} uses no spectra")
        model = models.get(db, stored.id)
        return ModelBands.of(Bands.of(stored.name, stored.version, model, stored.card.analyte_names), points)

    return await store.read(read)
