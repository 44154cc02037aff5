"""Trying each configured node of a source, as the service would use it. Nothing is written."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from softassay.config.plant import Plant
from softassay.config.sources import OpcUaSource
from softassay.live.condition_signals import is_condition, name_and_unit_of
from softassay.live.framing import Reading
from softassay.live.held_values import UNCERTAIN
from softassay.sources.opcua.history_read import nodes_with_history
from softassay.sources.opcua.items import Target, items_of, read_axes, use_server_ranges
from softassay.sources.opcua.session import Session
from softassay.sources.opcua.targets import configured, find_targets
from softassay.sources.opcua.timing_report import check_timing
from softassay.store.spectra import Spectrum


@dataclass
class Report:
    """The result of checking a source: a row for each use of a node, and general notes."""

    rows: list[tuple[str, str, str, object, str]] = field(default_factory=list)
    """Vessel, use, node, value, and "ok" or what is wrong."""
    notes: list[str] = field(default_factory=list)

    @property
    def wrong(self) -> int:
        """The number of rows that have a problem."""
        return sum(row[-1] != "ok" for row in self.rows)


def _use(plant: Plant, target: Target) -> str:
    if isinstance(target.channel, int):
        return list(plant.vessels[target.vessel].tags)[target.channel]
    if is_condition(target.channel):
        return f"condition: {name_and_unit_of(target.channel)[0]}"
    return f"batch: {target.channel}"


async def check(session: Session, plant: Plant, name: str, source: OpcUaSource) -> Report:
    """Check a source's tags, batch signals, conditions, write targets, clocks, intervals and history."""
    report = Report(notes=list(session.notices.values()))
    items = items_of(plant, name)
    await use_server_ranges(session, items)
    await read_axes(session, items)
    nodes, problems = session.resolve_all([item.node for item in items])
    values = dict(zip(nodes, await session.read(list(nodes.values())), strict=True))
    for item in items:
        for target in item.targets:
            readings: dict[str, list[Reading]] = {}
            problem = problems.get(item.node) or replace(item, targets=[target]).read(values[item.node], 0, 0, readings)
            if not problem and readings[target.vessel][0][3] == UNCERTAIN:
                problem = "the server marks it Uncertain"
            use = _use(plant, target)
            shown = None
            if item.node in values:
                with suppress(ValueError):
                    shown = item.value_of(values[item.node])
            if problem and not isinstance(shown, int | float):
                shown = None
            elif readings and isinstance(spectrum := readings[target.vessel][0][2], Spectrum):
                shown = f"{len(spectrum.axis)} channels, {spectrum.axis[0]:g} to {spectrum.axis[-1]:g}"
            report.rows.append((target.vessel, use, item.node, shown, problem or "ok"))
    targets, problems = await find_targets(session, plant, name)
    for node, (vessel, use, _) in configured(plant, name).items():
        type_name = targets[node].type.name if node in targets else None
        report.rows.append((vessel, f"write: {use}", node, type_name, problems.get(node, "ok")))
    if (targets or problems) and not source.write_back:
        report.notes.append("write-back is off; turn it on with write_back = true")
    report.notes += await check_timing(session, items, source, plant.step)
    report.notes.append(
        f"{len(await nodes_with_history(session, nodes))} of {len(items)} nodes have a history to fill gaps from"
    )
    return report
