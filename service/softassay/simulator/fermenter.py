"""The closed loop: broth, controllers and feed, stepped together from inoculation to harvest."""

import math
from collections.abc import Sequence

import numpy as np

from softassay.simulator.controllers import PhLoop, TemperatureLoop
from softassay.simulator.disturbances import HALF_WIDTHS, HOLD_H, fluctuation
from softassay.simulator.equations import CL_SATURATED, Array, Inputs, Materials, State, advance, inoculate
from softassay.simulator.faults import Fault, any_active
from softassay.simulator.recipes import Recipe

# The validation figures hardly move down to 5 steps an hour, but there the cooling loop oscillates.
STEPS_PER_HOUR = 10
FEED_BELOW = 0.3  # g/L of glucose


def ferment(
    recipes: Sequence[Recipe],
    hours: float,
    faults: Sequence[Fault] = (),
    disturbances: Sequence[np.random.Generator] = (),
    hold_h: float = HOLD_H,
) -> tuple[Array, dict[str, Array]]:
    """Integrate one batch for each recipe.

    Returns the times, (steps,), and the noise-free course of every tag and analyte, each (steps, batches).
    A flow holds from its step until the next. `disturbances` has a generator for each batch, or none at all.
    """
    dt = 1 / STEPS_PER_HOUR
    time_h = np.arange(math.ceil(hours * STEPS_PER_HOUR) + 1) / STEPS_PER_HOUR
    plan = _plan(recipes, time_h, faults, disturbances, hold_h)
    ph_on, temp_on = ((~any_active(faults, loop, "off", time_h)).tolist() for loop in ("ph", "temp"))

    state, materials = inoculate(recipes), Materials.of(recipes)
    ph_loop = PhLoop(state.pH, plan["ph"][0], dt)
    temp_loop = TemperatureLoop(state.T, plan["temp"][0], dt)
    feeding = np.zeros(len(recipes), dtype=bool)
    states = np.empty((len(State._fields), len(time_h), len(recipes)))
    applied = np.empty((len(Inputs._fields), len(time_h), len(recipes)))
    for k in range(len(time_h)):
        feeding |= state.S < FEED_BELOW
        acid, base = ph_loop.step(state.pH, plan["ph"][k], ph_on[k])
        water, hot = temp_loop.step(state.T, plan["temp"][k], temp_on[k])
        feed = plan["feed"][k] * feeding
        inputs = Inputs(plan["aeration"][k], plan["power"][k], feed, plan["feed_temp"][k], acid, base, water)
        states[:, k], applied[:, k] = state, inputs
        state = advance(state, inputs, materials, hot, dt)
    return time_h, _as_plant_values(State(*states), Inputs(*applied))


def _plan(
    recipes: Sequence[Recipe],
    time_h: Array,
    faults: Sequence[Fault],
    disturbances: Sequence[np.random.Generator],
    hold_h: float,
) -> dict[str, Array]:
    """Return the course of each input and set point, with fluctuation and faults, each (steps, batches)."""
    plan = {
        name: np.full((len(time_h), len(recipes)), [getattr(recipe, name) for recipe in recipes], dtype=float)
        for name in HALF_WIDTHS
    }
    for batch, rng in enumerate(disturbances):
        for name, offset in fluctuation(rng, time_h, hold_h).items():
            plan[name][:, batch] += offset
    for fault in faults:
        if fault.scales_input:
            plan[fault.target] *= fault.factor(time_h)[:, None]
    return plan


def _as_plant_values(state: State, inputs: Inputs) -> dict[str, Array]:
    """Convert from the paper's symbols to the plant's names and units."""
    return {
        "aeration": inputs.fg,
        "power": inputs.Pw,
        "feed": inputs.F,
        "feed_temp": inputs.Tf,
        "do": 100 * (state.CL / CL_SATURATED),
        "volume": state.V,
        "co2": state.CO2,
        "ph": state.pH,
        "temp": state.T,
        "heat": state.Q / 1000,
        "jacket_water": inputs.Fc,
        "acid": inputs.Fa * 1000,
        "base": inputs.Fb * 1000,
        "penicillin": state.P,
        "biomass": state.X,
        "glucose": state.S,
    }
