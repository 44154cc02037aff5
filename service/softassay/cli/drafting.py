"""The command init, which writes a plant.toml: an example, or a draft from models, past files and a server."""

import shlex
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from softassay.cli.common import HERE, HomeOption, MappingFile, listed, pairs, read_dataset, say, with_option_group
from softassay.cli.learn import Units
from softassay.cli.server_survey import ServerOptions, survey
from softassay.common.errors import Conflict, UserError
from softassay.common.files import write_atomically
from softassay.common.wording import counted, first_few

if TYPE_CHECKING:
    from softassay.config.mapping import Mapping
    from softassay.config.plant import Plant
    from softassay.drafting.lines import Line, Option
    from softassay.drafting.needs import Needs
    from softassay.drafting.origins import Origins
    from softassay.drafting.vessels import Vessels
    from softassay.store.home import Home
    from softassay_models.data.card import Card

SERVER_SOURCE, PUSH_SOURCE = "dcs", "pushes"


@with_option_group
def init(
    server: ServerOptions,
    origins: Annotated[
        list[str] | None,
        typer.Option("--from", help="Models, past files or folders, and a server's opc.tcp://host:port."),
    ] = None,
    assays: Annotated[list[Path] | None, typer.Option(help="Lab files whose names do not say so.")] = None,
    conditions: Annotated[list[Path] | None, typer.Option(help="Files of conditions, likewise.")] = None,
    units: Units = None,
    mapping: MappingFile = None,
    timezone: Annotated[str | None, typer.Option(help="The plant's, such as Europe/Berlin. Default: UTC.")] = None,
    vessels: Annotated[list[str] | None, typer.Option("--vessel", help="Default: all that are found.")] = None,
    folder: HomeOption = HERE,
) -> None:
    """Write a commented plant.toml: an example or, with --from, a draft of your plant."""
    from softassay.drafting.origins import Origins
    from softassay.store.home import Home

    home = Home(folder)
    _require_no_plant(home)
    given = Origins.of(origins or (), assays or (), conditions or ())
    if server != ServerOptions() and not given.url:
        raise UserError("the options for a server need its address, as in --from opc.tcp://host:4840")
    if origins:
        request = _Request(given, origins, server, _file_settings(mapping, pairs(units)), timezone, listed(vessels))
        return _draft(home, request)
    if units or mapping or timezone or vessels:
        raise UserError("these options are for a draft; say with --from what to draft it from")
    write_atomically(home.plant_file, files("softassay.config").joinpath("plant.example.toml").read_bytes())
    say(f"Wrote {home.plant_file}. Describe your plant in it, then run: softassay serve --home {folder}")


@dataclass(frozen=True)
class _Request:
    """What a draft is to be made from."""

    origins: "Origins"
    words: list[str]
    server: ServerOptions
    file_settings: dict[str, Any]
    timezone: str | None
    vessels: list[str]


def _require_no_plant(home: "Home") -> None:
    if home.plant_file.exists() or home.plant_file.is_symlink():
        raise Conflict(f"{home.plant_file} already exists; edit it, or name another --home")


def _file_settings(mapping: Path | None, units: dict[str, str]) -> dict[str, Any]:
    """The content of [files], so that later commands read the files as this one does."""
    from softassay.config.loading import load_mapping

    settings: dict[str, Any] = {}
    if mapping:
        load_mapping(mapping)  # It names any fault in the file.
        settings = tomllib.loads(mapping.read_text("utf-8-sig"))
        if mapping.name == "plant.toml":
            settings = settings.get("files", {})
    if units:
        settings["units"] = settings.get("units", {}) | units
    return settings


def _read_card(path: Path) -> "Card":
    from softassay_models import modelfile
    from softassay_models.errors import ModelFileError

    try:
        return modelfile.loads(path.read_bytes()).card
    except ModelFileError as error:
        raise UserError(f"{path}: {error}") from None


def _read_needs(origins: "Origins", mapping: "Mapping") -> "Needs":
    from softassay.drafting.needs import Needs

    cards = [_read_card(path) for path in origins.models]
    dataset = None
    if origins.online:
        dataset = read_dataset(origins.online, origins.assays, origins.additions, mapping, origins.conditions)
    return Needs.of(cards, dataset, mapping.units)


def _draft(home: "Home", request: _Request) -> None:
    import tomlkit

    from softassay.config.loading import from_toml
    from softassay.config.plant import Plant
    from softassay.drafting.vessels import pushed_vessels, server_vessels, with_choices
    from softassay.drafting.writing import Draft, as_toml

    origins = request.origins
    timezone = request.timezone or request.file_settings.get("timezone", "UTC")
    name = SERVER_SOURCE if origins.url else PUSH_SOURCE
    source = request.server.settings(origins.url) if origins.url else {"kind": "push"}
    # The settings are checked by the rules of plant.toml, before any file is read or any connection is made.
    settings = {"timezone": timezone, "files": request.file_settings, "sources": {name: source}}
    start = from_toml(Plant, "the draft", tomlkit.dumps(settings).encode())
    needs = _read_needs(origins, start.mapping())
    if origins.url:
        found = survey(home, name, start.opcua_sources[name], request.server)
        vessels, unlike = server_vessels(needs, found, request.vessels)
        if unlike:
            say(f"note: left out, because they have few of the tags (--vessel takes any): {first_few(unlike)}")
        if sys.stdin.isatty():
            vessels = with_choices(vessels, _ask)
    else:
        vessels = pushed_vessels(needs, request.vessels)
    content = as_toml(Draft(request.words, timezone, needs.analytes, request.file_settings, name, source, vessels))
    plant = from_toml(Plant, "the draft", content)
    _require_no_plant(home)
    write_atomically(home.plant_file, content)
    say(f"Wrote {home.plant_file} with {counted(len(plant.vessels), 'vessel')}.")
    for finding in _findings(plant, vessels):
        say(f"  {finding}")
    if plant.vessels:
        say("Read it through, then:")
        for command in _next_commands(home, origins, needs, plant):
            say(f"  {shlex.join(['softassay', *map(str, command)])}")
        tags = [tag for vessel in plant.vessels.values() for tag in vessel.scalar_tags.values()]
        if not all(each.unit for each in needs.inputs) or not all(tag.unit for tag in tags):
            say("Some tags have no unit to check. If they are in the model's units, deploy with --confirm-units.")


def _ask(vessel: str, line: "Line") -> "Option | None":
    say(f"\nWhich node of {vessel} is {line.name}? In doubt, because {line.doubt}.")
    for number, option in enumerate(line.alternatives, 1):
        say(f"  {number}. {''.join(filter(str.isprintable, option.remark))}")
    options = {str(number): option for number, option in enumerate(line.alternatives, 1)}
    while answer := typer.prompt("Its number, or Enter for none", "", show_default=False, err=True).strip():
        if answer in options:
            return options[answer]
    return None


def _findings(plant: "Plant", vessels: "Vessels") -> Iterator[str]:
    """What was drafted and what is left to a person, once for all vessels of which the same is true."""
    alike: dict[str, list[str]] = {}
    for vessel, lines in vessels.items():
        parts = [counted(sum(bool(line.chosen) and line.section == "tags" for line in lines), "tag")]
        for label, has_alternatives in (("Doubtful, and not used", True), ("Not found", False)):
            names = [line.name for line in lines if not line.chosen and bool(line.alternatives) == has_alternatives]
            if names:
                parts.append(f"{label}: {', '.join(names)}")
        config = plant.vessels.get(vessel)
        if config and plant.opcua_sources and not (config.batch.age or config.batch.inoculated):
            parts.append("No node shows the inoculation, so it is entered in the console")
        alike.setdefault(". ".join(parts), []).append(vessel)
    yield from (f"{', '.join(names)}: {finding}." for finding, names in alike.items())
    if unknown := [name for name, analyte in plant.analytes.items() if not analyte.unit]:
        yield f"No unit is known for {', '.join(unknown)}. Give each one under [analytes]."


def _next_commands(home: "Home", origins: "Origins", needs: "Needs", plant: "Plant") -> Iterator[list[object]]:
    from softassay.drafting.vessels import names_in_plant

    at_home = [] if home.folder == HERE else ["--home", home.folder]
    models = origins.models
    binding = [f"{old}={new}" for old, new in names_in_plant(needs).items() if old != new] if models else []
    if origins.assays and plant.analytes and not models:
        target = next(iter(plant.analytes))
        models = [home.folder / f"{target}.model"]
        data: list[object] = ["--online", *origins.online, "--assays", *origins.assays]
        for option, paths in (("--conditions", origins.conditions), ("--additions", origins.additions)):
            data += [option, *paths] if paths else []
        plant_options = ["--mapping", home.plant_file, "--vessel", *plant.vessels]
        yield ["train", *data, "--target", target, *plant_options, "--out", models[0]]
    for model in models:
        yield ["model", "add", model, *at_home]
        yield [
            "model",
            "deploy",
            model.stem,
            "--vessel",
            *plant.vessels,
            *(["--bind", *binding] if binding else []),
            *at_home,
        ]
    yield ["serve", *at_home]
