"""The commands plant check, apply, rename and remove, for changes to plant.toml."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from softassay.cli.common import HERE, HomeOption, ListCommand, ReasonOption, listed, say, who
from softassay.common.errors import Conflict, UserError
from softassay.common.wording import counted

if TYPE_CHECKING:
    from softassay.plant_changes.applying import Outcome, Plan

plant = typer.Typer(help="Change plant.toml without a restart or any loss of data.", no_args_is_help=True)


class Kind(StrEnum):
    ANALYTE = "analyte"
    VESSEL = "vessel"
    TAG = "tag"


@plant.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="A draft. Default: the home's plant.toml.")] = None,
    folder: HomeOption = HERE,
) -> None:
    """Validate plant.toml, and say what applying it would change. It fails if the file would be refused."""
    from softassay.plant_changes.applying import make_plan
    from softassay.plant_changes.settings import PlantFile
    from softassay.store.home import Home

    home = Home(folder)
    path = file or home.plant_file
    changed = PlantFile.read(path)
    with home.stored_database.reading() as db:
        plan = make_plan(db, changed, folder)
    _print_plan(plan)
    if refused := sum(effect.verdict == "refused" for effect in plan.effects):
        raise Conflict(
            f"{path} cannot be applied, and the service would not start, because of {counted(refused, 'change')}"
        )
    if not plan.instances:
        return say(f"The service can start with {path}.")
    for instance in plan.instances:
        if instance.problem:
            say(f"{instance.name} does not run the applied file: {instance.problem}.")
    if not plan.is_change:
        say(f"{path} is applied already.")
    elif path == home.plant_file:
        say(f"{path} is not applied yet. {_how_to_apply(folder)}")
    else:
        say(f"{path} can be applied, once it is copied to {home.plant_file}.")


@plant.command()
def apply(reason: ReasonOption = None, folder: HomeOption = HERE) -> None:
    """Apply plant.toml to the running service and every instance. Vessels that it does not change keep running."""
    from softassay.plant_changes import applying
    from softassay.plant_changes.settings import PlantFile
    from softassay.store.home import Home

    home = Home(folder)
    file = PlantFile.read(home.plant_file)
    _tell_outcome(applying.apply(home.stored_database, file, folder, who(), reason))


def _how_to_apply(folder: Path) -> str:
    return f"Apply it with: {shlex.join(['softassay', 'plant', 'apply', '--home', str(folder)])}"


def _print_plan(plan: "Plan") -> None:
    for difference in plan.differences:
        print(difference)
    if plan.interrupted and plan.instances:
        print(f"interrupted: {', '.join(plan.interrupted)}. Each starts again from its last frame.")
    for effect in plan.effects:
        print(f"{effect.verdict}: {effect.message}")


def _tell_outcome(outcome: "Outcome") -> None:
    if outcome.plan.is_change:
        _print_plan(outcome.plan)
    if outcome.failures:
        raise Conflict(
            "\n- ".join(["plant.toml is recorded as applied, but not every instance runs it.", *outcome.failures])
        )
    if not outcome.plan.is_change:
        say("plant.toml is applied already, so nothing was changed.")
    elif outcome.instances:
        say(f"Applied plant.toml to {counted(len(outcome.instances), 'running instance')}.")
    else:
        say("No service is running. plant.toml was checked and recorded as applied, and the next start uses it.")


@plant.command(cls=ListCommand)
def rename(
    kind: Kind,
    old: str,
    new: str,
    vessels: Annotated[
        list[str] | None, typer.Option("--vessel", help="For a tag. Default: all vessels and imported batches.")
    ] = None,
    reason: ReasonOption = None,
    folder: HomeOption = HERE,
) -> None:
    """Rename an analyte, a vessel or a tag in all that is stored. A running service gets plant.toml with it."""
    from sqlalchemy import Connection

    from softassay.plant_changes import renaming
    from softassay.plant_changes.live_renaming import LiveRename
    from softassay.store.home import Home, HomeInUse

    if vessels and kind is not Kind.TAG:
        raise UserError("--vessel is only for renaming a tag")
    home, where = Home(folder), ""

    def rename_stored(db: Connection) -> None:
        nonlocal where
        if kind is Kind.ANALYTE:
            renaming.rename_analyte(db, old, new, who(), reason)
        elif kind is Kind.VESSEL:
            renaming.rename_vessel(db, old, new, who(), reason)
        else:
            where = f" on {', '.join(renaming.rename_tag(db, old, new, who(), reason, listed(vessels)))}"

    try:
        with renaming.while_stopped(home) as db:
            rename_stored(db)
        say(f"Renamed the {kind} {old} to {new}{where}. plant.toml was not edited, and must have the new name too.")
    except HomeInUse:
        live = LiveRename(home.stored_database, folder, rename_stored)
        outcome = live.run(kind.value, old, new, listed(vessels), who(), reason)
        say(f"Renamed the {kind} {old} to {new}{where}.")
        _tell_outcome(outcome)
    if kind is not Kind.VESSEL:
        say(f'If files still call it {old}, give it aliases = ["{old}"] there.')


@plant.command()
def remove(kind: Kind, name: str, reason: ReasonOption = None, folder: HomeOption = HERE) -> None:
    """Confirm that something was taken out of plant.toml on purpose. Its sensors retire, and its history stays."""
    from softassay.plant_changes import removal
    from softassay.plant_changes.queries.applied import running_instances
    from softassay.store.home import Home

    home = Home(folder)
    with home.database.writing() as db:
        retired = removal.remove(db, home.plant, kind.value, name, who(), reason)
        is_running = bool(running_instances(db))
    for sensor in retired:
        say(f"Retired {sensor}.")
    say(f"Removed the {kind} {name}. What is stored of it stays.")
    if is_running:
        say(f"The running service has it until plant.toml is applied. {_how_to_apply(folder)}")
