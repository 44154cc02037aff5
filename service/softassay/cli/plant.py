"""The commands plant check, rename and remove, for changes to plant.toml once data is stored."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from softassay.cli.common import HERE, HomeOption, ListCommand, ReasonOption, listed, say, who
from softassay.common.errors import Conflict, UserError
from softassay.common.wording import counted

plant = typer.Typer(help="Change plant.toml without losing what is stored.", no_args_is_help=True)


class Kind(StrEnum):
    ANALYTE = "analyte"
    VESSEL = "vessel"
    TAG = "tag"


@plant.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="A draft. Default: the home's plant.toml.")] = None,
    folder: HomeOption = HERE,
) -> None:
    """Say what a changed plant.toml would do to the stored data. It fails if the service would refuse to start."""
    from softassay.config.loading import load_plant
    from softassay.plant_changes.check import effects
    from softassay.store.home import Home

    home = Home(folder)
    file = file or home.plant_file
    changed = load_plant(file)
    with home.stored_database.reading() as db:
        found = effects(db, changed, folder)
    for effect in found:
        print(f"{effect.verdict}: {effect.message}")
    if refused := sum(effect.verdict == "refused" for effect in found):
        raise Conflict(f"the service would not start with {file}, because of {counted(refused, 'change')}")
    say(f"The service can start with {file}.")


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
    """Rename an analyte, a vessel or a tag in all that is stored. The service must be stopped."""
    from softassay.plant_changes import renaming
    from softassay.store.home import Home

    if vessels and kind is not Kind.TAG:
        raise UserError("--vessel is only for renaming a tag")
    where = ""
    with renaming.while_stopped(Home(folder)) as db:
        if kind is Kind.ANALYTE:
            renaming.rename_analyte(db, old, new, who(), reason)
        elif kind is Kind.VESSEL:
            renaming.rename_vessel(db, old, new, who(), reason)
        else:
            where = f" on {', '.join(renaming.rename_tag(db, old, new, who(), reason, listed(vessels)))}"
    say(f"Renamed the {kind} {old} to {new}{where}. plant.toml was not edited, and must have the new name too.")
    if kind is not Kind.VESSEL:
        say(f'If files still call it {old}, give it aliases = ["{old}"] there.')


@plant.command()
def remove(kind: Kind, name: str, reason: ReasonOption = None, folder: HomeOption = HERE) -> None:
    """Confirm that something was taken out of plant.toml on purpose. Its sensors retire, and its history stays."""
    from softassay.plant_changes import removal
    from softassay.store.home import Home

    home = Home(folder)
    with home.database.writing() as db:
        retired = removal.remove(db, home.plant, kind.value, name, who(), reason)
    for sensor in retired:
        say(f"Retired {sensor}.")
    say(f"Removed the {kind} {name}. What is stored of it stays.")
