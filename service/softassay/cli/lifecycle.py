"""The commands model retrain, status, promote, rollback, retire and correction, for deployed sensors."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from softassay.cli.cards import say_warnings
from softassay.cli.common import (
    HERE,
    Dask,
    HomeOption,
    Jobs,
    ListCommand,
    listed,
    print_table,
    progress_bar,
    say,
    who,
    workers,
)
from softassay.cli.manage import model, opened
from softassay.cli.suspects import KeepSuspects
from softassay.common.errors import NotFound, UserError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from softassay.sensors.queries import DeployedSensor

__all__ = ["model"]

Vessels = Annotated[list[str] | None, typer.Option("--vessel", help="Default: all that it runs on.")]
Version = Annotated[int | None, typer.Option(help="Default: the newest that is deployed.")]


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


@contextmanager
def _sensors_of(
    folder: Path, name: str, vessels: list[str] | None, version: int | None = None, mode: str | None = None
) -> "Iterator[tuple[Connection, list[DeployedSensor]]]":
    """Yield the model's sensors in that mode, or of that version, or of the newest. Then say which are live."""
    from softassay.sensors import queries as sensors
    from softassay.sensors.models import queries as models

    with opened(folder) as (db, plant):
        wanted = [vessel for vessel in listed(vessels) if plant.vessel(vessel)] or list(plant.vessels)
        found = [each for each in sensors.list_sensors(db, model=name, modes=sensors.RUNNING) if each.vessel in wanted]
        version = version or max((each.version for each in found), default=None)
        if not (found := [each for each in found if (each.mode == mode if mode else each.version == version)]):
            raise NotFound(f"no such sensor of {name!r} is running; see: softassay model list")
        yield db, found
        live = sensors.list_sensors(db, vessel_ids={each.vessel_id for each in found}, modes=["live"])
        live_models = models.with_ids(db, {sensor.model_id for sensor in live})
    for sensor in live:
        uncorrected = "" if sensor.correction else ", uncorrected"
        say(f"Live on {sensor.vessel}: {sensor.model} version {sensor.version}{uncorrected}")
    for stored in live_models:
        say_warnings(stored.card, stored.name, stored.version)


@model.command(cls=ListCommand)
def promote(name: str, version: Version = None, vessels: Vessels = None, folder: HomeOption = HERE) -> None:
    """Make a version live. The one that it displaces goes on in shadow."""
    from softassay.sensors import modes

    with _sensors_of(folder, name, vessels, version) as (db, found):
        for sensor in found:
            modes.set_mode(db, sensor, "live", who())


@model.command(cls=ListCommand)
def rollback(name: str, vessels: Vessels = None, folder: HomeOption = HERE) -> None:
    """Give the place of a live model back to the sensors that it displaced."""
    from softassay.sensors import modes

    with _sensors_of(folder, name, vessels, mode="live") as (db, found):
        for sensor in found:
            modes.roll_back(db, sensor, who())


@model.command(cls=ListCommand)
def retire(name: str, version: int, vessels: Vessels = None, folder: HomeOption = HERE) -> None:
    """Stop running a version. Its stored estimates stay."""
    from softassay.sensors import modes

    with _sensors_of(folder, name, vessels, version) as (db, found):
        for sensor in found:
            modes.set_mode(db, sensor, "retired", who())


@model.command(cls=ListCommand)
def correction(
    name: str, switch: Switch, version: Version = None, vessels: Vessels = None, folder: HomeOption = HERE
) -> None:
    """Turn lab correction on or off."""
    from softassay.sensors import modes

    with _sensors_of(folder, name, vessels, version) as (db, found):
        for sensor in found:
            modes.set_correction(db, sensor, switch is Switch.ON, who())


@model.command()
def status(folder: HomeOption = HERE) -> None:
    """Show each sensor's error against its latest assays, drift notices, and how shadows compare."""
    from softassay.sensors import performance
    from softassay.sensors import queries as sensors
    from softassay.sensors.models import queries as models
    from softassay.store.home import Home

    home, rows, notices = Home(folder), [], []
    with home.database.reading() as db:
        running = sensors.list_sensors(db, modes=sensors.RUNNING)
        running_models = models.with_ids(db, {sensor.model_id for sensor in running})
        for sensor in running:
            analytes, comparisons = performance.assess(db, home.plant, sensor)
            versus = {c.shadow.analyte: f"{c.verdict} ({c.shadow.rmse:.3g} to {c.live.rmse:.3g})" for c in comparisons}
            figures = {each.agreement.analyte: each.agreement for each in analytes}
            for analyte in sensor.analytes:
                own = figures.get(analyte)
                numbers = [own.assays, own.rmse, own.bias, own.coverage] if own else [0, None, None, None]
                rows.append(
                    [sensor.vessel, sensor.model, sensor.version, sensor.mode, analyte, *numbers, versus.get(analyte)]
                )
            notices += [
                f"Drift on {sensor.vessel}, {sensor.model} {sensor.version}: {s.drift}" for s in analytes if s.drift
            ]
    print_table(
        ["vessel", "model", "version", "mode", "analyte", "assays", "rmse", "bias", "coverage", "against live"], rows
    )
    for notice in notices:
        say(notice)
    for stored in running_models:
        say_warnings(stored.card, stored.name, stored.version)


@model.command(cls=ListCommand)
def retrain(
    name: str,
    method: str | None = None,
    targets: Annotated[list[str] | None, typer.Option("--target", help="Needed for a new name.")] = None,
    inputs: list[str] | None = None,
    recipe: Annotated[str | None, typer.Option(help="Only batches of this recipe.")] = None,
    leave_out: Annotated[list[str] | None, typer.Option(help="BATCH=REASON")] = None,
    keep_suspect_assays: KeepSuspects = False,
    processes: Jobs = 1,
    dask: Dask = None,
    folder: HomeOption = HERE,
) -> None:
    """Train the next version on the stored batches, and run it in shadow. Defaults are the newest version's."""
    from softassay.plant_changes.check import require_fit
    from softassay.retraining import jobs, queries
    from softassay.retraining.order import Order
    from softassay.retraining.planning import make_plan
    from softassay.sensors.models import queries as models
    from softassay.store.home import Home

    reasons = {batch: reason.strip() for batch, _, reason in (each.partition("=") for each in leave_out or ())}
    if not all(reasons.values()):
        raise UserError('a batch is left out with its reason, as in --leave-out "B7=contaminated"')
    home = Home(folder)
    require_fit(home)
    order = Order(name, method, listed(targets) or None, listed(inputs) or None, recipe, reasons, keep_suspect_assays)
    with workers(processes, dask), progress_bar(f"Training {name}"):
        with home.database.reading() as db:
            plan = make_plan(db, home.plant, order)
        with home.database.writing() as db:
            job = jobs.order_training(db, order, plan, who(), status="foreground")
        jobs.train_here(home, job)
    with home.database.reading() as db:
        job = queries.find(db, job.id)
        stored = models.find(db, name, job.version)
    for batch, reason in job.left_out.items():
        say(f"Left out {batch}: {reason}")
    say(f"Stored {name} version {job.version}; {job.message or jobs.NOT_DEPLOYED}.")
    say_warnings(stored.card, stored.name, stored.version)
