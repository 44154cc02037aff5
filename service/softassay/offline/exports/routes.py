"""The route that gives many batches as one file."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.downloads import XLSX
from softassay.api.fields import Label, OptionalId
from softassay.common.errors import UserError
from softassay.importer.exports.format import ExportFormat
from softassay.offline.backtests.routes import LabDelay, Models
from softassay.offline.backtests.running import Backtest
from softassay.offline.exports.contents import MAX_BATCHES, choose_batches, write_export

router = APIRouter(tags=["batches"])
ZIP = "application/zip"
SENT_AT_ONCE = 2**20
# Exports queue here, so that they cannot take the threads that the engine and the other routes need.
_worker = ThreadPoolExecutor(1, "export")


@router.get("/export", response_class=StreamingResponse, responses={200: {"content": {ZIP: {}, XLSX: {}}}})
async def export_batches(
    plant: PlantDep,
    store: StoreDep,
    models: Models,
    batch: Annotated[
        list[Label] | None, Query(max_length=MAX_BATCHES, description="Once for each batch. Default: all.")
    ] = None,
    vessel: Label | None = None,
    recipe: Label | None = None,
    format: Annotated[ExportFormat, Query(description="CSV and Parquet come as a zip file of tables.")] = "csv",
    model: Annotated[Label | None, Query(description="Add this model's estimates, computed afterwards.")] = None,
    version: OptionalId = None,
    lab_delay_h: LabDelay = None,
) -> StreamingResponse:
    """Give batches with their tags, assays, conditions and additions, in a file that `softassay train` reads."""
    if model is None and (version or lab_delay_h):
        raise UserError("version and lab_delay_h say how a model is run; name it with model")

    def write() -> IO[bytes]:
        # The whole file is written first, so that a failure is an error and not a download that ends early.
        with store.database.reading() as db, ExitStack() as on_failure:
            backtest = Backtest.of(db, plant, models, model, version, lab_delay_h) if model else None
            file = on_failure.enter_context(TemporaryFile())
            write_export(file, db, plant, choose_batches(db, batch or (), vessel, recipe), format, backtest)
            on_failure.pop_all()
            return file

    file = await asyncio.get_running_loop().run_in_executor(_worker, write)
    name, media_type = ("batches.xlsx", XLSX) if format == "xlsx" else (f"batches-{format}.zip", ZIP)
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(file.tell())}
    return StreamingResponse(_contents(file), media_type=media_type, headers=headers)


def _contents(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(SENT_AT_ONCE):
            yield chunk
