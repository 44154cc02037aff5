"""The commands model add, list and deploy. A running service picks the changes up by itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from softassay.cli.cards import say_conditions, say_exclusions, say_warnings
from softassay.cli.common import HERE, HomeOption, ListCommand, listed, pairs, print_table, say, who
from softassay.cli.sensor_states import faults_of, say_faults, state_of
from softassay.common.errors import UserError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from softassay.config.plant import Plant

model = typer.Typer(help="Store models and run them on vessels.", no_args_is_help=True)


@contextmanager
def opened(folder: Path) -> "Iterator[tuple[Connection, Plant]]":
    """Open a writing transaction on a home. A running service waits for it, so read files before and print after."""
    from softassay.store.home import Home

    home = Home(folder)
    with home.database.writing() as db:
        yield db, home.plant


@model.command("add")
def add_model(
    file: Path,
    name: Annotated[str | None, typer.Option(help="Default: the file's name.")] = None,
    folder: HomeOption = HERE,
) -> None:
    """Store a model file as its name's next version."""
    from softassay.sensors.models import queries as models

    content = file.read_bytes()
    with opened(folder) as (db, _):
        stored = models.add(db, name or file.stem, content, who())
    say(f"Stored {stored.name} version {stored.version}.")
    say_conditions(stored.card)
    say_exclusions(stored.card.exclusions)
    say_warnings(stored.card, stored.name, stored.version)


@model.command("list")
def list_models(folder: HomeOption = HERE) -> None:
    """Show each version and where it runs."""
    from softassay.sensors import queries as sensors
    from softassay.sensors.models import queries as models
    from softassay.store.home import Home

    home = Home(folder)
    with home.database.reading() as db:
        running = sensors.list_sensors(db, modes=sensors.RUNNING)
        faults = faults_of(db, home.plant, running)
        versions = models.list_models(db)
        rows = [
            [
                *(stored.name, stored.version, stored.card.method, ", ".join(stored.card.analyte_names)),
                ", ".join(
                    f"{each.vessel} ({state_of(each, faults)})" for each in running if each.model_id == stored.id
                ),
                ", ".join(condition.name for condition in stored.card.conditions),
            ]
            for stored in versions
        ]
    print_table(["model", "version", "method", "analytes", "vessels", "conditions"], rows)
    say_faults(running, faults)
    for stored in versions:
        say_exclusions(stored.card.exclusions, f"{stored.name} version {stored.version} was trained without")
        say_warnings(stored.card, stored.name, stored.version)


@model.command(cls=ListCommand)
def deploy(
    name: str,
    vessel: Annotated[list[str], typer.Option(help="The vessels to run it on.")],
    version: Annotated[int | None, typer.Option(help="Default: the newest.")] = None,
    shadow: Annotated[bool, typer.Option("--shadow", help="Store its estimates without showing them.")] = False,
    bind: Annotated[list[str] | None, typer.Option(help="INPUT=TAG, where the plant's name differs.")] = None,
    confirm_units: Annotated[bool, typer.Option("--confirm-units", help="Units that are unknown do agree.")] = False,
    folder: HomeOption = HERE,
) -> None:
    """Run a model on vessels: live, or in shadow where another sensor is live. One refusal does not stop the others."""
    from softassay.plant_changes.check import require_fit
    from softassay.sensors import deployment
    from softassay.sensors.models import queries as models
    from softassay.sensors.modes import AlreadyDeployed
    from softassay.store.home import Home

    require_fit(Home(folder))
    plant_names, reports, refused = pairs(bind), [], []
    with opened(folder) as (db, plant):
        stored = models.find(db, name, version)
        for each in listed(vessel):
            try:
                sensor = deployment.deploy(
                    db, plant, each, stored, who(), "shadow" if shadow else None, plant_names, confirm_units
                )
                reports.append(f"Sensor {sensor.id}: {sensor}, {sensor.mode}.")
            except AlreadyDeployed as error:
                reports.append(f"Unchanged: {error}.")
            except UserError as error:
                reports.append(f"Not deployed on {each}: {error}")
                refused.append(each)
    for report in reports:
        say(report)
    say_warnings(stored.card, stored.name, stored.version)
    if refused:
        raise UserError(f"{name} version {stored.version} was not deployed on {', '.join(refused)}")
