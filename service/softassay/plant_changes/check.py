"""Comparing a plant.toml with what is stored.

A change is refused only if it would give a wrong result, or split a history, without anyone noticing. Each refusal
names commands that work while it stands.
"""

import logging
import shlex
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from softassay.common.errors import Conflict, UserError
from softassay.common.times import FOREVER
from softassay.common.wording import counted
from softassay.config.analytes import Analyte, Conversion
from softassay.config.plant import Plant
from softassay.formulas.catalog import formula_warnings
from softassay.lab.units import AnalyteUnits
from softassay.live.queries.loading import batches_around
from softassay.plant_changes.formula_check import FormulaCheck
from softassay.plant_changes.queries import usage
from softassay.plant_changes.queries.applied import applied_settings
from softassay.plant_changes.queries.usage import Use
from softassay.plant_changes.rate_check import rate_refusals
from softassay.plant_changes.removal import removed_on_purpose
from softassay.preparation.names import find_name
from softassay.preparation.stored_conditions import condition_unit, recipe_defaults
from softassay.sensors import queries as sensors
from softassay.sensors.models import queries as models
from softassay.sensors.queries import RUNNING, DeployedSensor
from softassay.store.frames import Layout, last_layout
from softassay.store.home import Home
from softassay_models.data.card import Card

log = logging.getLogger(__name__)
MAX_REFUSALS_SHOWN = 20


class Effect(NamedTuple):
    """One thing that a plant.toml does to what is stored."""

    verdict: Literal["refused", "warning", "carried over"]
    message: str

    @property
    def without_commands(self) -> str:
        """The message for the console, which leaves the commands that cure a refusal to `plant check`."""
        words, has_commands, _ = self.message.partition("\n")
        if not has_commands:
            return words
        return f"{words.rpartition('. ')[0]}. On the server, softassay plant check says what to do."


def require_fit(home: Home) -> None:
    """Refuse a plant.toml that does not fit the home's stored data, and log its warnings."""
    with home.database.reading() as db:
        found = effects(db, home.plant, home.folder)
    refuse_misfits(found, home.plant_file)
    for effect in found:
        if effect.verdict == "warning":
            log.warning("plant.toml: %s", effect.message)


def refuse_misfits(found: Sequence[Effect], file: Path) -> None:
    if refusals := [each.message for each in found if each.verdict == "refused"]:
        lines = [f"{file} does not fit the stored data, so nothing was done.", *refusals[:MAX_REFUSALS_SHOWN]]
        raise Conflict("\n- ".join(lines))


def effects(db: Connection, plant: Plant, folder: Path) -> list[Effect]:
    """Say what `plant` does to the data of the home in `folder`. Nothing is changed."""
    check = _Check(db, plant, folder)
    return [
        *check.analytes(),
        *check.rates(),
        *check.vessels(),
        *check.sources(),
        *check.conditions(),
        *check.formulas(),
    ]


def _described(uses: Sequence[Use]) -> str:
    totals = {use.record: sum(each.number for each in uses if each.record == use.record) for use in uses}
    return ", ".join(counted(number, record) for record, number in totals.items())


def _likely_new_name(old: str, candidates: Sequence[str]) -> str:
    """Return the name that `old` has most likely been given, or a placeholder for the person to fill in."""
    return find_name(old, candidates) or (candidates[0] if len(candidates) == 1 else "NEW_NAME")


class _Check:
    """The comparison of one plant with one snapshot of the store."""

    def __init__(self, db: Connection, plant: Plant, folder: Path) -> None:
        self._db, self._plant, self._folder = db, plant, folder
        self._units, self._applied = AnalyteUnits(db), applied_settings(db) or {}
        self._running = sensors.list_sensors(db, modes=RUNNING)
        self._card, self._removed = cache(self._read_card), cache(partial(removed_on_purpose, db))

    def _read_card(self, model: str, version: int) -> Card:
        return models.find(self._db, model, version).card

    def _new_names(self, section: str, names: Iterable[str], stored: Container[str]) -> list[str]:
        """Return the names that could be new ones for something stored: they have no data, and are not applied."""
        return [name for name in names if name not in stored and name not in self._applied.get(section, {})]

    def _command(self, *words: str) -> str:
        return "\n    " + shlex.join(["softassay", *words, "--home", str(self._folder)])

    def _rename_or_remove(self, kind: str, name: str, candidates: Sequence[str], *options: str) -> str:
        rename = self._command("plant", "rename", kind, name, _likely_new_name(name, candidates), *options)
        return (
            f"If it was renamed, run:{rename}\n  If it was removed on purpose, keep its history and retire its "
            f"sensors with:{self._command('plant', 'remove', kind, name)}\n  Otherwise put it back."
        )

    @cached_property
    def _analyte_uses(self) -> dict[str, list[Use]]:
        """What is stored of each analyte. The limits of rates are left out."""
        uses = usage.analyte_uses(self._db)
        return {name: own for name, own in uses.items() if name not in self._units.of_rates}

    def rates(self) -> Iterator[Effect]:
        for message in rate_refusals(self._db, self._plant, self._analyte_uses):
            yield Effect("refused", message)

    def analytes(self) -> Iterator[Effect]:
        stored = self._analyte_uses
        unused = self._new_names("analytes", self._plant.analytes, stored)
        for name, uses in stored.items():
            if analyte := self._plant.analytes.get(name):
                for unit in dict.fromkeys(use.unit for use in uses if use.unit != analyte.unit):
                    yield self._analyte_unit(name, analyte, unit, [use for use in uses if use.unit == unit])
                continue
            is_estimated = any(use.record == "running sensor" for use in uses)
            if not is_estimated and name in self._removed("analyte"):
                continue
            missing = f"The analyte {name} is no longer in plant.toml, but it has {_described(uses)}."
            verdict: Literal["refused", "warning"] = "refused" if is_estimated or unused else "warning"
            yield Effect(verdict, f"{missing} {self._rename_or_remove('analyte', name, unused)}")

    def _analyte_unit(self, name: str, analyte: Analyte, unit: str | None, uses: Sequence[Use]) -> Effect:
        """Judge the records of an analyte that are stored in another unit than it has now."""
        stored = f"{name} is in {analyte.unit}, and has {_described(uses)} in {unit}"
        # Live estimates and limits are converted without the database, and so by plant.toml's molar mass alone.
        is_live = any(use.record in ("running sensor", "alarm limit") for use in uses)
        if analyte.conversion_from(unit) or (not is_live and self._units.between(name, unit, analyte.unit)):
            return Effect("carried over", f"{stored}. The values are converted.")
        if analyte.needs_molar_mass_for(unit):
            return Effect("refused", f"{stored}. To convert them, give analytes.{name} its molar_mass, in g/mol.")
        aside = f"{name}_old"
        commands = self._command("plant", "rename", "analyte", name, aside)
        commands += self._command("plant", "remove", "analyte", aside)
        return Effect(
            "refused",
            f"{stored}, which cannot be converted. Put the old unit back. Or, if {name} is now another quantity, "
            f"keep the old one's history under another name and retire its sensors:{commands}",
        )

    def vessels(self) -> Iterator[Effect]:
        stored = usage.vessels_in_use(self._db)
        unused = self._new_names("vessels", self._plant.vessels, stored)
        for name, vessel_id in stored.items():
            running = [sensor for sensor in self._running if sensor.vessel_id == vessel_id]
            if name in self._plant.vessels:
                yield from self._tags(name, old := last_layout(self._db, vessel_id, FOREVER), running)
                yield from self._totaliser_kinds(name, vessel_id, old, running)
            elif running or name not in self._removed("vessel"):
                missing = f"The vessel {name} is no longer in plant.toml, but it has stored data"
                if unused:
                    missing += f", and there is none for {', '.join(unused)}"
                cure = self._rename_or_remove("vessel", name, unused)
                yield Effect("refused" if unused else "warning", f"{missing}. {cure}")

    def _tags(self, vessel: str, old: Layout, running: Sequence[DeployedSensor]) -> Iterator[Effect]:
        """Compare a vessel's tags with those of its last frame, and with those that its sensors read."""
        new = Layout.of(self._plant.vessels[vessel])
        old_units = {binding.name: binding.unit for sensor in running for binding in sensor.inputs.values()}
        old_units |= {tag.name: tag.unit for tag in old.tags}
        added = [name for name in new.names if name not in old_units]
        new_units = {tag.name: tag.unit for tag in new.tags}
        for tag, unit in old_units.items():
            readers = [sensor for sensor in running if tag in sensor.tags]
            if tag not in new_units:
                yield self._missing_tag(vessel, tag, added, is_read=bool(readers))
            elif unit != new_units[tag]:
                yield self._tag_unit(vessel, tag, unit, new_units[tag], readers)
        for sensor in running:
            try:
                sensor.wiring(self._card(sensor.model, sensor.version), new)
            except Exception as error:  # One damaged sensor must not stop the start.
                yield Effect("warning", f"The estimates of {sensor} are bad, because it cannot run: {error}")

    def _totaliser_kinds(
        self, vessel: str, vessel_id: int, old: Layout, running: Sequence[DeployedSensor]
    ) -> Iterator[Effect]:
        """Refuse to give or take the kind "total" during a batch, whose frames would mix totals and raw counts."""
        new = self._plant.vessels[vessel].tags
        for tag in old.tags:
            if tag.name not in new or (tag.kind == "total") == (new[tag.name].kind == "total"):
                continue
            past, _ = batches_around(self._db, vessel_id, FOREVER)
            if past and past[0].ended_at is None and any(tag.name in sensor.tags for sensor in running):
                change = f"The kind of {tag.name} on {vessel} changes during a batch, and a sensor reads it"
                yield Effect("refused", f'{change}. Put kind = "{tag.kind}" back until batch {past[0].name} has ended.')

    def _missing_tag(self, vessel: str, tag: str, added: Sequence[str], is_read: bool) -> Effect:
        missing = f"{vessel} no longer has the tag {tag}"
        if not added or (not is_read and tag in self._removed("tag")):
            return Effect("carried over", f"{missing}. Its stored readings are kept.")
        kept_elsewhere = any(tag in each.tags for each in self._plant.vessels.values())
        cure = self._rename_or_remove("tag", tag, added, *(["--vessel", vessel] if kept_elsewhere else []))
        return Effect("refused", f"{missing}, and has {', '.join(added)} instead. {cure}")

    def _tag_unit(
        self, vessel: str, tag: str, old: str | None, new: str | None, readers: Sequence[DeployedSensor]
    ) -> Effect:
        change = f"The unit of {tag} on {vessel} changes from {old or 'none'} to {new or 'none'}"
        if (conversion := Conversion.between(old, new)) is None:
            return Effect("warning", f"{change}. Earlier readings cannot be converted, and count as missing.")
        # A model's input without a unit is taken as it comes, so it would now get other numbers.
        unconverted = [
            sensor
            for sensor in readers
            for each in sensor.inputs.values()
            if (each.name, each.model_unit) == (tag, None)
        ]
        if unconverted and conversion != Conversion(new):
            cure = "Put the old unit back, or retire the sensors whose models have no unit for it:"
            for each in unconverted:
                cure += self._command("model", "retire", each.model, str(each.version), "--vessel", vessel)
            return Effect("refused", f"{change}. {cure}")
        return Effect("carried over", f"{change}. Readings are {'converted' if old and new else 'taken as they are'}.")

    def conditions(self) -> Iterator[Effect]:
        """Refuse a recipe's default, or the name or unit of a vessel's condition, that could never be stored."""
        for recipe in self._plant.recipes:
            try:
                recipe_defaults(self._plant, recipe)
            except UserError as error:
                yield Effect("refused", f"{error}.")
        for vessel, config in self._plant.vessels.items():
            for name, tag in config.conditions.items():
                try:
                    condition_unit(self._plant, name, tag)
                except UserError as error:
                    yield Effect("refused", f"vessels.{vessel}.conditions: {error}.")

    def formulas(self) -> Iterator[Effect]:
        """Refuse a formula that cannot be calculated, and warn where a running model has its own of that name."""
        if not self._plant.formulas or any(self.conditions()):
            return
        for is_refusal, message in FormulaCheck(self._plant).problems():
            yield Effect("refused" if is_refusal else "warning", message)
        for sensor in {sensor.model_id: sensor for sensor in self._running}.values():
            with suppress(Exception):  # A damaged model is reported with its vessel.
                for warning in formula_warnings(self._plant, self._card(sensor.model, sensor.version)):
                    yield Effect("warning", f"In {sensor.version_name}, {warning}.")

    def sources(self) -> Iterator[Effect]:
        """Look for a renamed OPC UA source. Only its certificate and namespaces are kept under its name."""
        for pattern in ("pki/trusted/*.der", "pki/namespaces/*.json"):
            files = {path.stem: path for path in sorted(self._folder.glob(pattern))}
            new = [name for name in self._plant.opcua_sources if name not in files]
            for old, path in files.items():
                if new and old not in self._plant.sources:
                    renamed = path.with_stem(_likely_new_name(old, new))
                    message = (
                        f"The source {old} is no longer in plant.toml. If it was renamed, move {path} to {renamed}"
                    )
                    yield Effect("warning", message)
