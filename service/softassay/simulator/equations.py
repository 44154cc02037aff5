"""The mass and energy balances of Pensim (Birol, Ündey and Çinar, Comput. Chem. Eng. 26, 2002).

The equations as printed do not reproduce the paper's own figures. These follow the authors' program, which does:
oxygen limits only when it is scarce, evaporation does not concentrate the cells, and the heat term of the energy
balance is the cumulative heat.

Many batches are computed at once. The symbols are the paper's, time is in hours, and every array has the shape
(batches,).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softassay.simulator.recipes import STRAINS, Recipe

Array = NDArray[np.float64]

CL_SATURATED = 1.16  # g/L
YXS, YXO, YPS, YPO = 0.45, 0.04, 0.90, 0.20  # yields of biomass and penicillin on glucose and oxygen
MX, MO = 0.014, 0.467  # maintenance on glucose and oxygen, 1/h
MUX, KX = 0.092, 0.15  # Contois growth
K1, K2 = 1e-10, 7e-5  # inhibition of growth by too few and too many hydrogen ions, mol/L
KG, EG, KD, ED, R = 7e3, 5100.0, 1e33, 50000.0, 1.987  # Arrhenius growth and death, cal/mol
STANDARD_MUP, KP, KI = 0.005, 0.0002, 0.10  # production, which glucose inhibits
K_HYDROLYSIS = 0.04  # 1/h
KW = 1e-14  # ion product of water
TITRANT = 3.0  # strength of the acid and of the base, mol/L
HEAT_CAPACITY = 1500.0  # of the broth, cal/(L K)
COLD_WATER, COLD_TRANSFER = 290.0, 1e3
HOT_WATER, HOT_TRANSFER = 323.0, 8e5


class State(NamedTuple):
    """The state of the broth."""

    S: Array  # glucose, g/L
    CL: Array  # dissolved oxygen, g/L
    X: Array  # biomass, g/L
    P: Array  # penicillin, g/L
    V: Array  # volume, L
    CO2: Array  # mmol/L
    pH: Array
    T: Array  # K
    Q: Array  # heat released so far, cal


class Inputs(NamedTuple):
    """What acts on the broth, constant over a step."""

    fg: Array  # aeration, L/h
    Pw: Array  # agitator power, W
    F: Array  # feed, L/h
    Tf: Array  # feed temperature, K
    Fa: Array  # acid, L/h
    Fb: Array  # base, L/h
    Fc: Array  # jacket water, L/h


class Materials(NamedTuple):
    """What a batch is made with, constant from inoculation to harvest."""

    SF: Array  # glucose in the feed, g/L
    MUP: Array  # the strain's highest specific rate of production, 1/h

    @classmethod
    def of(cls, recipes: Sequence[Recipe]) -> "Materials":
        return cls(
            SF=np.array([recipe.feed_glucose for recipe in recipes]),
            MUP=np.array([STANDARD_MUP * STRAINS[recipe.strain] for recipe in recipes]),
        )


def inoculate(recipes: Sequence[Recipe]) -> State:
    """Return the state at inoculation, with one batch for each recipe."""
    ones = np.ones(len(recipes))
    return State(
        S=ones * [recipe.start_glucose for recipe in recipes],
        CL=ones * CL_SATURATED,
        X=ones * [recipe.start_biomass for recipe in recipes],
        P=ones * 0.0,
        V=ones * [recipe.start_volume for recipe in recipes],
        CO2=ones * 0.5,
        pH=ones * [recipe.start_ph for recipe in recipes],
        T=ones * [recipe.start_temp for recipe in recipes],
        Q=ones * 0.0,
    )


def advance(state: State, inputs: Inputs, materials: Materials, hot: NDArray[np.bool_], dt: float) -> State:
    """Return the state `dt` hours later. The jacket has hot water where `hot` is true, and cold water elsewhere.

    With the specific rates mu and mupp from `_specific_rates`, the balances are

        dV/dt   = F + Fa + Fb - 1e-4 V (exp(0.05 (T - 273)) - 1)
        dX/dt   = (mu - F/V) X
        dP/dt   = mupp X - (K_HYDROLYSIS + F/V) P
        dS/dt   = SF F/V - X (mu/YXS + mupp/YPS + MX) - (S/V) dV/dt
        dCL/dt  = kla (CL_SATURATED - CL) - X (mu/YXO + mupp/YPO + MO) - CL F/V,   kla = 70 sqrt(fg) (Pw/V)^0.4
        dCO2/dt = 0.143 dX/dt + 4e-7 X + 1e-4
        dQ/dt   = V (60 dX/dt + 1.6783e-4 X)
        dT/dt   = (F/V) (Tf - T) + (Q - UA (T - Tj)) / (HEAT_CAPACITY V)

    where Tj is the temperature of the jacket water and UA is from `_conductance`. The pH follows from the charge
    balance KW/H - H = B, where B is the excess of base after the step: H = (sqrt(B² + 4 KW) - B) / 2.

    This is an Euler step. Oxygen, the jacket's heat and the last traces of glucose settle far faster than a step,
    so those terms are implicit.
    """
    S, CL, X, P, V, CO2, pH, T, Q = state
    fg, Pw, F, Tf, Fa, Fb, Fc = inputs
    SF, MUP = materials
    H = 10.0**-pH
    mu, mupp = _specific_rates(S, CL, X, H, T, MUP)
    dilution = F / V
    titrant = Fa + Fb

    dV = F + titrant - 1e-4 * V * np.expm1(0.05 * (T - 273.0))
    dX = (mu - dilution) * X
    dP = mupp * X - (K_HYDROLYSIS + dilution) * P
    dS = SF * dilution - X * (mu / YXS + mupp / YPS + MX) - S * dV / V
    # How fast the uptake for production rises with S near S = 0, in 1/h. It makes the glucose step implicit.
    glucose_stiffness = X * (MUP * KP / YPS) / (KP + S) ** 2

    kla = 70.0 * np.sqrt(fg) * (Pw / V) ** 0.4
    oxygen_uptake = X * (mu / YXO + mupp / YPO + MO)
    oxygen = (CL + dt * (kla * CL_SATURATED - oxygen_uptake)) / (1.0 + dt * (kla + dilution))

    a = np.where(hot, HOT_TRANSFER, COLD_TRANSFER)
    capacity = HEAT_CAPACITY * V
    jacket = _conductance(Fc, a) / capacity
    warming = dilution * Tf + Q / capacity + jacket * np.where(hot, HOT_WATER, COLD_WATER)

    # The acid from growth enters the charge balance with the titrants, so that H stays positive when cells die.
    excess_base = ((KW / H - H) * V + (TITRANT * dt) * (Fb - Fa)) / (V + dt * titrant) - (1e-5 * dt) * dX

    return State(
        S=np.maximum(S + dS / (1.0 / dt + glucose_stiffness), 0.0),
        CL=np.maximum(oxygen, 0.0),
        X=np.maximum(X + dt * dX, 1e-9),
        P=P + dt * dP,
        V=V + dt * dV,
        CO2=CO2 + dt * (0.143 * dX + 4e-7 * X + 1e-4),
        pH=-np.log10(0.5 * (np.sqrt(excess_base**2 + 4 * KW) - excess_base)),
        T=(T + dt * warming) / (1.0 + dt * (dilution + jacket)),
        Q=Q + dt * V * (60.0 * dX + 1.6783e-4 * X),
    )


def _specific_rates(S: Array, CL: Array, X: Array, H: Array, T: Array, MUP: Array) -> tuple[Array, Array]:
    """Return the specific rates of net growth (mu) and of penicillin production (mupp), in 1/h.

        mu   = MUX / (1 + K1/H + H/K2) * S / (KX X + S) * CL / (Kox X + CL) * KG exp(-EG/RT) - KD exp(-ED/RT)
        mupp = MUP * S / (KP + S + S²/KI) * CL³ / (Kop X + CL³)

    Kox = 0.02 CL_SATURATED w and Kop = 5e-4 w. The switch w = (1 + tanh(50 (0.58 - CL))) / 2 goes from 0 to 1 as
    oxygen falls below half of saturation.
    """
    # This is w X. The tiny constant keeps the oxygen terms defined in a broth without oxygen.
    starved = X * (0.5 + 0.5 * np.tanh(50.0 * (0.58 - CL))) + 1e-30
    growth = (MUX * KG) * np.exp((-EG / R) / T) / (1.0 + K1 / H + H / K2)
    mu = growth * S / (KX * X + S) * CL / (0.02 * CL_SATURATED * starved + CL) - KD * np.exp((-ED / R) / T)
    cubed = CL**3
    mupp = MUP * S / (KP + S + S * S / KI) * cubed / (5e-4 * starved + cubed)
    return mu, mupp


def _conductance(Fc: Array, a: Array) -> Array:
    """Return the jacket's heat conductance UA, in cal/(h K).

    The paper has a Fc^1.6 / (Fc + a Fc^0.6 / 2000). Here Fc^0.6 is cancelled, so that it is defined at Fc = 0.
    """
    return a * Fc / (Fc**0.4 + a / 2000.0)
