"""Giving deployed sensors the rates of their analytes."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from softassay.live.rate_runs import RateWiring
from softassay.live.sensor import Sensor
from softassay.sensors.queries import DeployedSensor
from softassay.store import molar_masses
from softassay.store.frames import Layout
from softassay.store.rates import DeclaredRate


def with_rates(sensor: Sensor, declared: Sequence[DeclaredRate]) -> Sensor:
    """Return the sensor with the rates of its analytes. It is live for a rate if it is for that analyte."""
    own = tuple(rate for rate in declared if rate.settings.of in sensor.analytes)
    live = {rate.name for rate in own if rate.settings.of in sensor.live_analytes}
    return replace(sensor, rates=own, live_analytes=sensor.live_analytes | live)


def with_wired_rates(
    db: Connection, sensor: Sensor, declared: Sequence[DeclaredRate], deployed: DeployedSensor, layout: Layout
) -> Sensor:
    """As `with_rates`, and ready to compute them from frames of this layout."""
    sensor = with_rates(sensor, declared)
    if not sensor.rates or sensor.wired is None:
        return sensor
    masses = molar_masses.recorded(db)
    wiring = RateWiring.of(sensor.rates, sensor.wired.model, deployed.inputs, sensor.outputs, layout, masses)
    return replace(sensor, rate_wiring=wiring)
