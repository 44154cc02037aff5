"""The slow random fluctuation of inputs and set points, and the noise of the probes."""

import math

import numpy as np

from softassay.simulator.equations import CL_SATURATED, Array

HALF_WIDTHS = {"aeration": 0.3, "power": 1.0, "feed": 0.005, "feed_temp": 0.5, "ph": 0.03, "temp": 0.03}
SMOOTHING_H = 20.0
# How long the random signal holds a level by default. With this value the feed fluctuates about as much as in
# the paper's figure.
HOLD_H = 0.1

NOISE_SD = {"do": 100 * 0.002 / CL_SATURATED, "co2": 0.06}


def fluctuation(rng: np.random.Generator, time_h: Array, hold_h: float = HOLD_H) -> dict[str, Array]:
    """Return the fluctuation of each input and set point at `time_h`, each with the shape (steps,).

    The fluctuation is a random signal of ± the half-width that holds each level for `hold_h`. It is smoothed by a
    moving average forwards and then backwards. The two averages are applied as one triangular kernel.
    """
    width = round(SMOOTHING_H / hold_h)
    window = np.full(width, 1 / width)
    kernel = np.convolve(window, window)
    knots = np.arange(math.ceil(time_h[-1] / hold_h) + 1) * hold_h
    # Drawn in time order, so that a longer batch begins as a shorter one does. The shape is (times, signals).
    levels = np.where(rng.random((len(knots) + len(kernel) - 1, len(HALF_WIDTHS))) < 0.5, -1.0, 1.0)
    return {
        name: half_width * np.interp(time_h, knots, np.convolve(signal, kernel, mode="valid"))
        for (name, half_width), signal in zip(HALF_WIDTHS.items(), levels.T, strict=True)
    }


def probe_noise(rng: np.random.Generator, rows: int) -> dict[str, Array]:
    """White noise for each noisy tag, in the tag's unit."""
    draws = rng.standard_normal((rows, len(NOISE_SD)))
    return {name: sd * draw for (name, sd), draw in zip(NOISE_SD.items(), draws.T, strict=True)}
