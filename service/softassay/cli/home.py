"""The commands serve, import and replay, which work on a home."""

import sys
from contextlib import nullcontext, suppress
from datetime import datetime
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

import typer

from softassay.cli.common import (
    HERE,
    Additions,
    ConditionColumns,
    Conditions,
    HomeOption,
    MappingFile,
    NoProfile,
    OptionalAssays,
    OptionalOnline,
    Port,
    ProfileName,
    SpectraFiles,
    read_dataset,
    say,
    saying_new_notes,
    who,
    with_condition_columns,
)
from softassay.common import times
from softassay.common.errors import UserError
from softassay.common.logs import LogFormat, start_logging
from softassay.common.wording import counted


def serve(
    folder: HomeOption = HERE,
    host: Annotated[str, typer.Option(envvar="SOFTASSAY_HOST")] = "127.0.0.1",
    port: Port = 8000,
    prefix: Annotated[str, typer.Option(envvar="SOFTASSAY_PREFIX", help="The path under which a proxy shows it.")] = "",
    tls_certificate: Annotated[Path | None, typer.Option(envvar="SOFTASSAY_TLS_CERTIFICATE", help="PEM.")] = None,
    tls_key: Annotated[Path | None, typer.Option(envvar="SOFTASSAY_TLS_KEY", help="PEM.")] = None,
    shared: Annotated[
        bool, typer.Option("--shared", envvar="SOFTASSAY_SHARED", help="Be one of several instances.")
    ] = False,
    log_format: Annotated[
        LogFormat | None, typer.Option(envvar="SOFTASSAY_LOG_FORMAT", help="Default: text on a terminal, else JSON.")
    ] = None,
) -> None:
    """Run the service from plant.toml."""
    from softassay.api.server import Listener, listen, run_loop
    from softassay.auth.queries import links
    from softassay.service import Service, log
    from softassay.store.home import Home

    start_logging(log_format or (LogFormat.TEXT if sys.stderr.isatty() else LogFormat.JSON))
    home = Home(folder)
    vessels = len(home.plant.vessels)
    with nullcontext() if shared else home.owned(), listen(host, port) as bound:
        listener = Listener(bound, f"/{prefix.strip('/')}".rstrip("/"), tls_certificate, tls_key)
        service = Service(home, shared)
        with home.database.writing() as db:
            link = links.welcome(db)

        def started() -> None:
            log.info("Serving %s at %s/ until stopped", counted(vessels, "vessel"), listener.address)
            if link:
                log.info("Open this one-time link %s/%s to become its first administrator", listener.address, link)
            if not tls_certificate and not ip_address(bound.getsockname()[0]).is_loopback:
                log.warning("Passwords travel unencrypted unless a proxy adds TLS; or give --tls-certificate")

        run_loop(service.run(listener, started))


def import_batches(
    online: OptionalOnline = None,
    assays: OptionalAssays = None,
    spectra: SpectraFiles = None,
    probe: Annotated[str | None, typer.Option(help="Whose the spectra are. Default: the plant's only probe.")] = None,
    additions: Additions = None,
    conditions: Conditions = None,
    condition_columns: ConditionColumns = None,
    recipe: Annotated[str | None, typer.Option(help="For batches whose files name none.")] = None,
    profile: ProfileName = None,
    no_profile: NoProfile = False,
    mapping: MappingFile = None,
    folder: HomeOption = HERE,
) -> None:
    """Load past batches into the database."""
    from softassay.config.loading import load_mapping
    from softassay.lab.profiles.queries import list_profiles
    from softassay.offline.importing import import_dataset
    from softassay.offline.uploading import profiled_files
    from softassay.plant_changes.check import require_fit
    from softassay.store.home import Home

    home = Home(folder)
    require_fit(home)
    given = load_mapping(mapping)
    with home.database.reading() as db:
        profiles = [] if no_profile else list_profiles(db)
    profiled = profiled_files(assays or (), home.plant, given, profiles, profile)
    file_mapping = with_condition_columns(home.plant.mapping(given), condition_columns)
    dataset = read_dataset(
        online, assays, additions, file_mapping, conditions, {each.path: each.mapping for each in profiled}, spectra
    )
    with saying_new_notes(dataset):
        imported = import_dataset(home.database, home.plant, dataset, who(), recipe, profiled, probe)
    for note in sorted(set(imported.notes) - set(dataset.notes)):
        say(f"note: {note}")
    added, known, outcomes = imported.batches, len(dataset.names) - imported.batches, imported.assays.outcomes
    say(f"Imported {added} batches ({known} known) and {outcomes['added']} assays ({outcomes['unchanged']} known).")
    if imported.spectra:
        say(f"Stored {imported.spectra:,} spectra under the name {imported.probe!r}.")
    if dataset.conditions:
        say(f"Stored {counted(imported.conditions, 'new condition')}.")
    if given.exclude:
        say(f"Stored {counted(imported.exclusions, 'new exclusion')}.")


def replay(
    vessel: Annotated[str, typer.Option(help="A vessel with a push source.")],
    online: Annotated[list[Path] | None, typer.Argument(metavar="FILE...")] = None,
    spectra: SpectraFiles = None,
    probe: Annotated[str | None, typer.Option(help="Whose the spectra are. Default: the vessel's only probe.")] = None,
    batch: Annotated[str | None, typer.Option(help="Only this batch of the files.")] = None,
    start: Annotated[str | None, typer.Option(help="The first inoculation, as 2026-03-14T09:30.")] = None,
    conditions: Conditions = None,
    condition_columns: ConditionColumns = None,
    mapping: MappingFile = None,
    folder: HomeOption = HERE,
) -> None:
    """Feed recorded batches through the live engine, and store their frames and estimates."""
    from softassay.config.loading import load_mapping
    from softassay.live.runtime import Runtime
    from softassay.offline import replay as source
    from softassay.offline.importing import conditions_for_plant
    from softassay.plant_changes.check import require_fit
    from softassay.sensors.catalog import StoredSensors
    from softassay.sources.push import PushReceiver
    from softassay.store import rates
    from softassay.store.home import Home, HomeInUse
    from softassay_models.data.card import Variable

    home = Home(folder)
    require_fit(home)
    plant = home.plant
    try:
        begin = None if start is None else times.from_typed(datetime.fromisoformat(start), plant.timezone)
    except ValueError as error:
        raise UserError(f"--start: {error}") from None
    file_mapping = with_condition_columns(plant.mapping(load_mapping(mapping)), condition_columns)
    if not online and not spectra:
        raise UserError("name the files of readings to replay, give spectra with --spectra, or both")
    dataset = read_dataset(online, None, None, file_mapping, conditions, spectra=spectra)
    # An export may have spectra that this vessel has no use for.
    if spectra or probe or (dataset.spectra and plant.vessel(vessel).probes):
        probe = source.probe_for_replay(plant, vessel, probe)
    tags = [Variable(name, tag.unit) for name, tag in plant.vessel(vessel).scalar_tags.items()]
    if probe and not dataset.online.units:
        tags = []
    wanted = None if batch is None else dataset.find_batch(batch)
    recorded = [each for each in dataset.batches(tags, conditions=()) if wanted in (None, each.name)]
    stated, tag_names = conditions_for_plant(plant, dataset), [tag.name for tag in tags]
    source.replay(home.database, plant, vessel, recorded, dataset.starts, begin, stated, tag_names, probe)
    names = ", ".join(each.name for each in recorded)

    import asyncio

    async def play() -> None:
        runtime = Runtime(plant, home.database, StoredSensors())
        await PushReceiver(plant.vessels[vessel].source, runtime, home.pki).open()
        await runtime.updater.catch_up()
        if fault := runtime.status.vessels[vessel].fault:
            raise UserError(f"{fault}. The readings are kept, and are replayed once that is mended")

    if home.database.is_sqlite:
        with suppress(HomeInUse), home.owned():
            with home.database.writing() as db:
                rates.record(db, plant)
            asyncio.run(play())
            source.make_tiles(home.database, vessel)
            return say(f"Replayed {names} on {vessel}.")
    say(f"Handed {names} to the running service, or the next to start, which replays it on {vessel}.")
