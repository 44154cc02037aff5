"""What the store holds under each name of an analyte, a vessel or a tag."""

from collections import Counter, defaultdict
from typing import Literal, NamedTuple

from sqlalchemy import Connection, exists, func, or_, select

from softassay.lab.assays.queries import CURRENT
from softassay.sensors import queries as sensors
from softassay.store.frames import Layout, LayoutTag
from softassay.store.tables import additions, assays, audit, conditions, frames, layouts, limits, metadata, vessels

Record = Literal["assay", "addition", "running sensor", "retired sensor", "alarm limit"]


class Use(NamedTuple):
    """Some records of one analyte that are stored in one unit."""

    record: Record
    unit: str | None
    number: int


def analyte_uses(db: Connection, with_withdrawn: bool = False) -> dict[str, list[Use]]:
    """Return what is stored of each analyte. Voided and corrected entries count only `with_withdrawn`."""
    counts: Counter[tuple[str, Record, str | None]] = Counter()
    of_assays = select(assays.c.analyte, assays.c.unit, func.count()).group_by(assays.c.analyte, assays.c.unit)
    of_additions = select(additions.c.concentrations)
    if not with_withdrawn:
        of_assays = of_assays.where(assays.c.status.in_(CURRENT))
        of_additions = of_additions.where(additions.c.status == "valid")
    for analyte, unit, number in db.execute(of_assays):
        counts[analyte, "assay", unit] += number
    for concentrations in db.scalars(of_additions):
        for analyte, (_, unit) in concentrations.items():
            counts[analyte, "addition", unit] += 1
    for sensor in sensors.list_sensors(db):
        record: Record = "running sensor" if sensor.mode in sensors.RUNNING else "retired sensor"
        for output in sensor.outputs.values():
            counts[output.name, record, output.unit] += 1
    for analyte, unit in db.execute(select(limits.c.analyte, limits.c.unit)):
        counts[analyte, "alarm limit", unit] += 1
    uses = defaultdict(list)
    for (analyte, record, unit), number in counts.items():
        uses[analyte].append(Use(record, unit, number))
    return dict(uses)


def condition_names(db: Connection) -> set[str]:
    return set(db.scalars(select(conditions.c.name).distinct()))


def vessels_in_use(db: Connection) -> dict[str, int]:
    """Return the id of each named vessel that anything is stored for. Opening a home also adds rows with nothing."""
    links = [key.parent for table in metadata.sorted_tables for key in table.foreign_keys if key.references(vessels)]
    in_use = or_(
        *(exists().where(link == vessels.c.id) for link in links), exists().where(limits.c.vessel == vessels.c.name)
    )
    query = select(vessels.c.name, vessels.c.id).where(vessels.c.name.is_not(None), in_use).order_by(vessels.c.id)
    return {row.name: row.id for row in db.execute(query)}


class VesselLayout(NamedTuple):
    """A layout that some of a vessel's frames have. An imported batch's vessel has no name."""

    vessel_id: int
    vessel: str | None
    layout: Layout


def layouts_with_tag(db: Connection, tag: str) -> list[VesselLayout]:
    """Return each vessel's layouts that have this tag. This reads through all frames."""
    stored = (Layout(tuple(LayoutTag(*each) for each in tags)) for tags in db.scalars(select(layouts.c.tags)))
    by_id = {layout.id: layout for layout in stored if tag in layout.names}
    query = select(vessels.c.id, vessels.c.name, frames.c.layout_id).join_from(frames, vessels).distinct()
    rows = db.execute(query.where(frames.c.layout_id.in_(by_id)))
    return [VesselLayout(vessel_id, name, by_id[layout_id]) for vessel_id, name, layout_id in rows]


def audited_subjects(db: Connection, action: str) -> set[str]:
    """Return everything that the audit trail records this action of."""
    return set(db.scalars(select(audit.c.subject).where(audit.c.action == action)))
