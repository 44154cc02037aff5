"""The pH and temperature control loops of Pensim. Every array has the shape (batches,)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softassay.simulator.equations import Array

Mask = NDArray[np.bool_]


class Tuning(NamedTuple):
    """The settings of one PID controller, and the limits of the flow that it sets."""

    gain: float  # positive where the flow raises what is measured
    integral_h: float
    derivative_h: float
    lowest: float  # L/h
    highest: float


BASE = Tuning(8e-4, 4.2, 0.2625, 0.0, 0.1)
ACID = Tuning(-1e-4, 8.4, 0.125, 0.0, 1e-5)
# The authors' program uses the paper's derivative time of 1.6 without dividing by the sampling time. Read as hours,
# it makes the loop unstable at any step, so here it is read as 1.6 samples of 0.01 h.
COOLING = Tuning(-70.0, 0.5, 0.016, 1e-4, np.inf)
HEATING = Tuning(5.0, 0.8, 0.05, 1e-4, np.inf)

ACID_DEAD_BAND = 0.05  # pH
HEATING_DEAD_BAND = 1.0  # K


class SplitRange:
    """Two PID controllers on one measurement y: one flow raises it and the other lowers it.

    Each is in velocity form (Birol, Ündey and Çinar, 2002). With the error e = set point - y, a flow u changes by

        Δu = gain (Δe + (dt / integral_h) e - (derivative_h / dt) Δ²y)

    and is then clipped to its limits. A flow that is not enabled stays at its lower limit and starts again from
    there, so there is no integral windup.
    """

    def __init__(self, up: Tuning, down: Tuning, measured: Array, set_point: Array, dt: float) -> None:
        self._tunings = (up, down)
        self._dt = dt
        self._flows = [np.full_like(measured, tuning.lowest) for tuning in self._tunings]
        self._measured = measured
        self._rise = np.zeros_like(measured)
        self._error = set_point - measured

    def step(self, measured: Array, error: Array, enabled: tuple[Mask | bool, Mask | bool]) -> list[Array]:
        """Return the raising and the lowering flow for the next step. `error` is set point minus measurement."""
        rise = measured - self._measured
        change, curvature = error - self._error, rise - self._rise
        self._measured, self._rise, self._error = measured, rise, error
        self._flows = [
            np.where(on, self._next_flow(tuning, flow, error, change, curvature), tuning.lowest)
            for tuning, flow, on in zip(self._tunings, self._flows, enabled, strict=True)
        ]
        return self._flows

    def _next_flow(self, tuning: Tuning, flow: Array, error: Array, change: Array, curvature: Array) -> Array:
        move = change + (self._dt / tuning.integral_h) * error - (tuning.derivative_h / self._dt) * curvature
        return np.minimum(np.maximum(flow + tuning.gain * move, tuning.lowest), tuning.highest)


class PhLoop:
    """Controls pH with base, and with acid once the pH is more than the dead band above its set point."""

    def __init__(self, ph: Array, set_point: Array, dt: float) -> None:
        self._pids = SplitRange(BASE, ACID, ph, set_point, dt)

    def step(self, ph: Array, set_point: Array, on: bool) -> tuple[Array, Array]:
        """Return the flows of acid and base."""
        error = set_point - ph
        base, acid = self._pids.step(ph, error, (on, on and error < -ACID_DEAD_BAND))
        return acid, base


class TemperatureLoop:
    """Controls temperature with cold jacket water, or with hot water while the broth is far too cold."""

    def __init__(self, temp: Array, set_point: Array, dt: float) -> None:
        self._pids = SplitRange(HEATING, COOLING, temp, set_point, dt)

    def step(self, temp: Array, set_point: Array, on: bool) -> tuple[Array, Mask]:
        """Return the flow of jacket water, and for which batches that water is hot."""
        error = set_point - temp
        hot = error >= HEATING_DEAD_BAND
        heating, cooling = self._pids.step(temp, error, (on and hot, on and ~hot))
        return np.where(hot, heating, cooling), hot
