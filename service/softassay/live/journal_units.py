"""The units of journalled readings, which may wait through a restart at which plant.toml changes them."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from softassay.common.errors import UserError
from softassay.common.units import converted
from softassay.config.vessels import Tag
from softassay.live.pushed_rows import PushedSpectrum
from softassay.store.frames import Layout

# An entry's first row has the tags' units among its signals, under this name. An entry of an earlier release has none.
UNITS = "units"

StoredRows = Sequence[Sequence[Any]]
"""Each row is its time, values, uncertain tags and signals."""


def with_units(rows: StoredRows, tags: Mapping[str, Tag]) -> StoredRows:
    """The rows of a new entry, with a record of the units that their readings are in."""
    time, values, uncertain, signals = rows[0]
    units = {name: tag.unit for name, tag in tags.items() if tag.unit}
    return [(time, values, uncertain, signals | {UNITS: units}), *rows[1:]]


def convert_to_layout(rows: StoredRows, layout: Layout) -> None:
    """Take the record of units out of an entry's rows, and convert their readings in place to the layout's units.

    A reading has no value if its tag has become a probe, or is one no longer.
    """
    forms = set(map(type, chain.from_iterable(values.values() for _, values, _, _ in rows)))
    if layout.probes or PushedSpectrum in forms:
        for _, values, _, _ in rows:
            for name, value in values.items():
                if isinstance(value, PushedSpectrum) != (name in layout.probes):
                    values[name] = None
    *_, signals = rows[0]
    units = signals.pop(UNITS, {})
    for tag in layout.tags:
        if (unit := units.get(tag.name, tag.unit)) == tag.unit:
            continue
        for _, values, _, _ in rows:
            if values.get(tag.name) is not None:
                try:
                    values[tag.name] = converted(values[tag.name], unit, tag.unit)
                except UserError:
                    values[tag.name] = None
