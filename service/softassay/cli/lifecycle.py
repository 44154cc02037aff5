"""The commands model retrain, status, promote, rollback, retire, reinstate and correction, for deployed sensors."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from softassay.cli.cards import say_exclusions, say_warnings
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
from softassay.cli.learn import parse_range
from softassay.cli.manage import model, opened
from softassay.cli.sensor_states import faults_of, say_faults, say_outcome, state_of
from softassay.cli.suspects import KeepSuspects
from softassay.common.errors import NotFound, UserError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from softassay.config.plant import Plant
    from softassay.sensors.modes import Action
    from softassay.sensors.queries import DeployedSensor

__all__ = ["model"]

Vessels = Annotated[list[str] | None, typer.Option("--vessel", help="Default: all that it runs on.")]
Version = Annotated[int | None, typer.Option(help="Default: the newest that is deployed.")]
Reason = Annotated[str | None, typer.Option(help="For the audit trail.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask. Without a terminal, it never asks.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would be live afterwards.")]


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


def _sensors_of(
    db: "Connection", plant: "Plant", name: str, vessels: list[str] | None, version: int | None, action: "Action | None"
) -> "list[DeployedSensor]":
    """Find the sensors that a command means: those of that version or of the newest, or those to roll back."""
    from softassay.sensors import queries as sensors

    wanted = [vessel for vessel in listed(vessels) if plant.vessel(vessel)] or list(plant.vessels)
    found = [each for each in sensors.list_sensors(db, model=name) if each.vessel in wanted]
    if action == "rollback":
        # Several versions can be live on a vessel, each for other analytes. The one promoted last goes first.
        live = sorted((each for each in found if each.mode == "live"), key=lambda each: each.last_promotion)
        state, found = "live", list({each.vessel: each for each in live}.values())
    elif action == "reinstate":
        retired = (each for each in found if each.retired and each.version == version)
        state, found = "retired", list({each.vessel: each for each in retired}.values())
    else:
        running = [each for each in found if not each.retired]
        version = version or max((each.version for each in running), default=None)
        state, found = "running", [each for each in running if each.version == version]
    if not found:
        raise NotFound(f"no such sensor of {name!r} is {state}; see: softassay model list")
    return found


def _act(
    action: "Action",
    name: str,
    version: int | None,
    vessels: list[str] | None,
    reason: str | None,
    yes: bool,
    dry_run: bool,
    folder: Path,
) -> None:
    """Say what will be live, ask, and then act on all the vessels or on none. No transaction waits for the answer."""
    from softassay.sensors import modes
    from softassay.sensors.models import queries as models
    from softassay.store.home import Home

    home = Home(folder)
    with home.database.reading() as db:
        found = _sensors_of(db, home.plant, name, vessels, version, action)
        previews = [modes.preview(db, home.plant, sensor.id, action) for sensor in found]
        will_be_live = {each.after.id: each.after for one in previews for each in one.handovers if each.after}
        faults = faults_of(db, home.plant, will_be_live.values())
        live_models = models.with_ids(db, {sensor.model_id for sensor in will_be_live.values()})
    for preview in previews:
        say_outcome(preview, "Will be live")
    say_faults(will_be_live.values(), faults)
    for stored in live_models:
        say_warnings(stored.card, stored.name, stored.version)
    if dry_run or (sys.stdin.isatty() and not yes and not typer.confirm("Go on?", err=True)):
        return say("Nothing was changed.")
    with home.database.writing() as db:
        for preview in previews:
            modes.preview(db, home.plant, preview.sensor_id, action).check_confirmation(preview.confirmation)
        outcomes = [modes.act(db, home.plant, sensor.id, action, who(), reason) for sensor in found]
    for outcome in outcomes:
        was_or_is = "was already" if outcome.after == outcome.before else "is now"
        say(f"{outcome.sensor} {was_or_is} {state_of(outcome.sensor, {})}.")
        say_outcome(outcome, "Live")


@model.command(cls=ListCommand)
def promote(
    name: str,
    version: Version = None,
    vessels: Vessels = None,
    reason: Reason = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    folder: HomeOption = HERE,
) -> None:
    """Make a version live for its analytes. The sensors that it replaces go on in shadow, or live for their others."""
    _act("promote", name, version, vessels, reason, yes, dry_run, folder)


@model.command(cls=ListCommand)
def rollback(
    name: str,
    vessels: Vessels = None,
    reason: Reason = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    folder: HomeOption = HERE,
) -> None:
    """Undo a model's last promotion. Each further rollback undoes the one before."""
    _act("rollback", name, None, vessels, reason, yes, dry_run, folder)


@model.command(cls=ListCommand)
def retire(
    name: str,
    version: int,
    vessels: Vessels = None,
    reason: Reason = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    folder: HomeOption = HERE,
) -> None:
    """Stop running a version. Its stored estimates stay, and no other sensor becomes live."""
    _act("retire", name, version, vessels, reason, yes, dry_run, folder)


@model.command(cls=ListCommand)
def reinstate(
    name: str,
    version: int,
    vessels: Vessels = None,
    reason: Reason = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    folder: HomeOption = HERE,
) -> None:
    """Undo a retirement. The version is live again for the analytes that it had, unless another has them by now."""
    _act("reinstate", name, version, vessels, reason, yes, dry_run, folder)


@model.command(cls=ListCommand)
def correction(
    name: str, switch: Switch, version: Version = None, vessels: Vessels = None, folder: HomeOption = HERE
) -> None:
    """Turn lab correction on or off."""
    from softassay.sensors import modes

    with opened(folder) as (db, plant):
        found = _sensors_of(db, plant, name, vessels, version, action=None)
        changed = [modes.set_correction(db, sensor, switch is Switch.ON, who()) for sensor in found]
    for sensor in changed:
        say(f"Lab correction is {switch} for {sensor}.")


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
        faults = faults_of(db, home.plant, running)
        running_models = models.with_ids(db, {sensor.model_id for sensor in running})
        for sensor in running:
            analytes, comparisons = performance.assess(db, home.plant, sensor)
            versus = {c.shadow.analyte: f"{c.verdict} ({c.shadow.rmse:.3g} to {c.live.rmse:.3g})" for c in comparisons}
            figures = {each.agreement.analyte: each.agreement for each in analytes}
            for analyte in sensor.analytes:
                own = figures.get(analyte)
                numbers = [own.assays, own.rmse, own.bias, own.coverage] if own else [0, None, None, None]
                mode = "live" if analyte in sensor.live_analytes else "shadow"
                state = f"{mode}, failing" if sensor.id in faults else mode
                rows.append(
                    [sensor.vessel, sensor.model, sensor.version, state, analyte, *numbers, versus.get(analyte)]
                )
            notices += [
                f"Drift on {sensor.vessel}, {sensor.model} {sensor.version}: {s.drift}" for s in analytes if s.drift
            ]
    print_table(
        ["vessel", "model", "version", "mode", "analyte", "assays", "rmse", "bias", "coverage", "against live"], rows
    )
    say_faults(running, faults)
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
    leave_out: Annotated[
        list[str] | None, typer.Option(help="BATCH=REASON. The batch stays out of later trainings too.")
    ] = None,
    keep_suspect_assays: KeepSuspects = False,
    use_spectra: Annotated[bool | None, typer.Option("--with-spectra/--without-spectra", show_default=False)] = None,
    without_tags: Annotated[bool, typer.Option("--without-tags", help="Learn from the spectra alone.")] = False,
    probe: Annotated[str | None, typer.Option(help="Whose spectra to use.")] = None,
    spectral_range: Annotated[
        str | None, typer.Option("--range", help="Of the spectra, as 950:1500; or auto, to let training choose.")
    ] = None,
    processes: Jobs = 1,
    dask: Dask = None,
    folder: HomeOption = HERE,
) -> None:
    """Train the next version on the stored batches, and run it in shadow. Defaults are the newest version's."""
    from softassay.plant_changes.check import require_fit
    from softassay.retraining import jobs, queries
    from softassay.retraining.order import Order
    from softassay.retraining.planning import make_plan
    from softassay.sensors import queries as sensors
    from softassay.sensors.models import queries as models
    from softassay.store.home import Home

    reasons = {batch: reason.strip() for batch, _, reason in (each.partition("=") for each in leave_out or ())}
    if not all(reasons.values()):
        raise UserError('a batch is left out with its reason, as in --leave-out "B7=contaminated"')
    home = Home(folder)
    require_fit(home)
    if without_tags and (inputs or use_spectra is False):
        raise UserError("--without-tags learns from the spectra alone, so it takes no --inputs or --without-spectra")
    order = Order(
        name,
        method,
        listed(targets) or None,
        [] if without_tags else listed(inputs) or None,
        recipe,
        reasons,
        keep_suspect_assays,
        use_spectra=without_tags or use_spectra,
        probe=probe,
        spectral_range=[] if spectral_range == "auto" else list(parse_range(spectral_range) or ()) or None,
    )
    with workers(processes, dask), progress_bar(f"Training {name}"):
        with home.database.reading() as db:
            plan = make_plan(db, home.plant, order)
        with home.database.writing() as db:
            job = jobs.order_training(db, order, plan, who(), status="foreground")
        jobs.train_here(home, job)
    with home.database.reading() as db:
        job = queries.find(db, job.id)
        stored = models.find(db, name, job.version)
        runs = any(each.model_id == stored.id for each in sensors.list_sensors(db, model=name, modes=sensors.RUNNING))
    for batch, reason in job.left_out.items():
        say(f"Left out {batch}: {reason}")
    say_exclusions([each for each in stored.card.exclusions if each.kind != "batch"], "Also left out")
    if plan.probe:
        say(f"Used the probe {plan.probe.name!r} in {len(plan.probe_names)} of {len(plan.chosen)} batches.")
    say(f"Stored {name} version {job.version}" + (f"; {job.message}." if job.message else "."))
    if not runs:
        say("It runs nowhere yet; see: softassay model deploy")
    say_warnings(stored.card, stored.name, stored.version)
