"""Reading an array node as a probe's spectrum, with its axis from plant.toml or from the server.

An array item describes its own axis in the property XAxisDefinition (OPC UA Part 8): as the value of each step, or
else as a range that is divided evenly.
"""

from collections.abc import Sequence

import numpy as np
from asyncua import ua

from softassay.config.axes import checked_axis, even_axis
from softassay.config.vessels import Tag
from softassay.sources.opcua.server_ranges import read_property
from softassay.sources.opcua.session import Session
from softassay.sources.opcua.statuses import status_name
from softassay.sources.opcua.values import is_number_array
from softassay.store.spectra import Spectrum
from softassay_models.data.arrays import Floats

NO_AXIS = "the server gives no axis for it; give the probe an axis in plant.toml"


def _numbers(value: object) -> list[float]:
    if not is_number_array(value):
        raise ValueError("its value is not an array of numbers with one dimension")
    return value


class SpectrumValue:
    """Converts a probe's values. The spectra get their times from the framer."""

    def __init__(self, tag: Tag) -> None:
        self.tag = tag
        self._axis: Floats | None = None if tag.stated_axis is None else np.array(tag.stated_axis)
        self._ends: tuple[float, float] | None = None
        """The first and last position, where the server leaves the number of channels to the array."""
        self._problem = NO_AXIS

    def use(self, given: ua.DataValue | None) -> None:
        """Take the axis that the server now gives: an array, or an XAxisDefinition."""
        self._axis, self._ends, self._problem = None, None, NO_AXIS
        if given is None:
            return
        value = given.Value.Value if given.Value else None
        try:
            if given.StatusCode and not given.StatusCode.is_good():
                raise ValueError(f"its status is {status_name(given.StatusCode)}")
            if not isinstance(value, ua.AxisInformation):
                self._axis = np.array(checked_axis(_numbers(value)), float)
            elif value.AxisSteps:
                self._axis = np.array(checked_axis(value.AxisSteps), float)
            elif value.AxisScaleType == ua.AxisScaleEnumeration.Linear:
                self._ends = value.EURange.Low, value.EURange.High
            else:
                raise ValueError("it is logarithmic and lists no steps")
        except ValueError as error:
            self._problem = f"the server's axis for it cannot be used: {error}"

    def __call__(self, value: object) -> Spectrum:
        intensities = _numbers(value)
        axis = np.array(even_axis(*self._ends, len(intensities))) if self._ends else self._axis
        if axis is None:
            raise ValueError(self._problem)
        if len(intensities) != len(axis):
            where = "on the server" if self.tag.stated_axis is None else "in plant.toml"
            raise ValueError(f"its array has {len(intensities):,} channels, but its axis {where} has {len(axis):,}")
        return Spectrum.of(0, axis, intensities)


async def use_server_axes(session: Session, probes: Sequence[tuple[str, SpectrumValue]]) -> None:
    """Give the probes, each after its node, the server's axes where plant.toml states none."""
    probes = [(node, probe) for node, probe in probes if probe.tag.stated_axis is None]
    if not probes:
        return
    array_items, _ = session.resolve_all([node for node, probe in probes if not probe.tag.axis_node])
    definitions = await read_property(session, array_items, "XAxisDefinition")
    axis_nodes, _ = session.resolve_all([probe.tag.axis_node for _, probe in probes if probe.tag.axis_node])
    arrays = dict(zip(axis_nodes, await session.read(list(axis_nodes.values())), strict=True))
    for node, probe in probes:
        probe.use(arrays.get(probe.tag.axis_node) if probe.tag.axis_node else definitions.get(node))
