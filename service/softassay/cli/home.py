"""init, serve, import and replay: they work on a home."""

import asyncio
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from softassay import times
from softassay.cli.common import (
    HERE,
    Additions,
    HomeOption,
    MappingFile,
    Online,
    OptionalAssays,
    Port,
    read_dataset,
    say,
    start_logging,
    who,
)
from softassay.errors import Conflict, UserError
from softassay.files import write_whole


def init(folder: HomeOption = HERE) -> None:
    """Write a commented plant.toml."""
    path = folder / "plant.toml"
    if path.exists():
        raise Conflict(f"{path} already exists; edit it, or name another --home")
    write_whole(path, files("softassay").joinpath("plant.example.toml").read_bytes())
    say(f"Wrote {path}. Describe your plant in it, then run: softassay serve --home {folder}")


def serve(folder: HomeOption = HERE, host: str = "127.0.0.1", port: Port = 8000) -> None:
    """Run the service from plant.toml."""
    from softassay.home import Home
    from softassay.people import users
    from softassay.service import Service, address_of, listen

    start_logging()
    home = Home(folder)
    vessels = len(home.plant.vessels)
    with home.owned(), listen(host, port) as listener:
        service = Service(home)
        with home.database.writing() as db:
            link = users.welcome(db)
        say(f"Serving {vessels} vessel{'s' * (vessels != 1)} at {address_of(listener)}")
        if link:
            say(f"To become its first administrator, open this one-time link: {address_of(listener)}/{link}")
        asyncio.run(service.run(listener))


def import_batches(
    online: Online,
    assays: OptionalAssays = None,
    additions: Additions = None,
    recipe: Annotated[str | None, typer.Option(help="For batches whose files name none.")] = None,
    mapping: MappingFile = None,
    folder: HomeOption = HERE,
) -> None:
    """Load past batches into the database."""
    from softassay.home import Home
    from softassay.imports import import_dataset
    from softassay.plant import load_mapping

    home = Home(folder)
    dataset = read_dataset(online, assays, additions, home.plant.mapping(load_mapping(mapping)))
    with home.database.writing() as db:
        added, receipt = import_dataset(db, home.plant, dataset, who(), recipe)
    for note in set(receipt.notes) - set(dataset.notes):
        say(f"note: {note}")
    known, outcomes = len(dataset.names) - added, receipt.outcomes
    say(f"Imported {added} batches ({known} known) and {outcomes['added']} assays ({outcomes['unchanged']} known).")


def replay(
    online: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    vessel: Annotated[str, typer.Option(help="A vessel with a push source.")],
    batch: Annotated[str | None, typer.Option(help="Only this batch of the files.")] = None,
    start: Annotated[str | None, typer.Option(help="The first inoculation, as 2026-03-14T09:30.")] = None,
    mapping: MappingFile = None,
    folder: HomeOption = HERE,
) -> None:
    """Feed recorded batches through the live engine, and store their frames and estimates."""
    from softassay.home import Home, HomeInUse
    from softassay.live.runtime import Runtime
    from softassay.plant import load_mapping
    from softassay.sources import replay as source
    from softassay_models.card import Variable

    home = Home(folder)
    plant = home.plant
    try:
        begin = None if start is None else times.from_typed(datetime.fromisoformat(start), plant.timezone)
    except ValueError as error:
        raise UserError(f"--start: {error}") from None
    dataset = read_dataset(online, None, None, plant.mapping(load_mapping(mapping)))
    tags = [Variable(name, tag.unit) for name, tag in plant.vessel(vessel).tags.items()]
    recorded = [each for each in dataset.batches(tags) if batch in (None, each.name)]
    if not recorded:
        raise UserError(f"the files have no batch {batch!r}; they have {', '.join(dataset.names[:20])}")
    with home.database.writing() as db:
        source.replay(db, plant, vessel, recorded, dataset.starts, begin)
    names = ", ".join(each.name for each in recorded)
    try:
        with home.owned():
            asyncio.run(Runtime(plant, home.database).catch_up())
        say(f"Replayed {names} on {vessel}.")
    except HomeInUse:
        say(f"Handed {names} to the running service, which now replays it on {vessel}.")
