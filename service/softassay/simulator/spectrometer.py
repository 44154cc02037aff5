"""A simulated Raman probe in the broth. It is made up to be plausible, and is not fitted to any instrument.

The detector counts

    gain * laser * (attenuation * (bands of the broth + fluorescence) + bands of the window) + offset

with shot noise, up to its ceiling. Cells attenuate the light and make most of the fluorescence.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from softassay.simulator.equations import Array
from softassay.simulator.faults import PROBE, Fault, any_active
from softassay_models.data.spectra import Spectra

AXIS: Array = np.arange(400.0, 1801.0, 4.0)  # 1/cm
# The probe's clock: a spectrum every EVERY_H, up to JITTER_H early or late, from a start that differs by batch.
EVERY_H, JITTER_H = 0.5, 0.02
# A spectrum is the mean of this many exposures.
EXPOSURES = 30
OFFSET, READ_NOISE, CEILING = 600.0, 20.0, 65_535.0  # counts of one exposure

# Each band's centre and full width at half height, in 1/cm, and its height in counts, for 1 g/L of a solute.
Bands = Sequence[tuple[float, float, float]]
SOLUTES: dict[str, Bands] = {
    "glucose": [(423, 28, 75), (518, 26, 85), (847, 30, 30), (912, 30, 35), (1063, 38, 75), (1125, 26, 100),
                (1365, 60, 55), (1462, 30, 35)],
    "penicillin": [(622, 14, 45), (1004, 12, 250), (1032, 14, 80), (1205, 24, 50), (1295, 40, 35), (1450, 36, 40),
                   (1600, 30, 65), (1765, 30, 25)],
    "biomass": [(782, 20, 8), (853, 26, 8), (1004, 12, 16), (1095, 50, 14), (1250, 60, 16), (1340, 50, 20),
                (1450, 36, 28), (1660, 44, 30)],
    # An aromatic acid that nobody assays. It shares penicillin's strongest bands.
    "by-product": [(620, 14, 40), (845, 22, 45), (1003, 12, 220), (1030, 14, 70), (1186, 22, 45), (1390, 40, 70),
                   (1602, 24, 55)],
}  # fmt: skip
WATER: Bands = [(450, 260, 5000), (780, 220, 1500), (1640, 110, 6000)]
WINDOW: Bands = [(418, 12, 2500), (578, 12, 400), (750, 14, 900)]
# A film of cells on the window lets this share of the light through in the end, and grows with this time constant.
FOULED_TRANSMISSION, FOULING_H = 0.2, 12.0
# The film itself looks like this many g/L of biomass, and fluoresces with this many counts.
FILM_BIOMASS, FILM_FLUORESCENCE = 60.0, 9000.0
# Stray light, when it saturates the detector: counts at the low end of the axis.
STRAY_LIGHT = 90_000.0


def measure(
    time_h: Array, broth: Mapping[str, Array], end_h: float, seed: np.random.SeedSequence, faults: Sequence[Fault] = ()
) -> Spectra:
    """Return a batch's spectra up to the age `end_h`.

    `broth` has the true glucose, penicillin and biomass in g/L at the ages `time_h`.
    A spectrum depends neither on the batch's length, nor on faults at other ages.
    """
    for_batch, for_clock, for_laser, for_noise, for_spikes = map(np.random.default_rng, seed.spawn(5))
    planned_h = np.arange(for_batch.uniform(JITTER_H, EVERY_H), end_h + JITTER_H, EVERY_H)
    age_h = np.round((planned_h + for_clock.uniform(-JITTER_H, JITTER_H, len(planned_h))) * 3600) / 3600
    age_h = age_h[age_h <= end_h]
    amounts = {name: np.interp(age_h, time_h, broth[name]) for name in ("glucose", "penicillin", "biomass")}
    grown = np.interp(age_h, time_h, np.cumsum(broth["biomass"] * np.diff(time_h, prepend=0)))  # g h/L
    amounts["by-product"] = for_batch.lognormal(0, 0.6) * 1.5e-4 * grown

    # The axis is calibrated anew for each batch, never exactly.
    axis = AXIS + for_batch.normal(0, 0.6)
    place = np.linspace(0, 1, len(AXIS))
    gain = for_batch.lognormal(0, 0.08) * (1 + for_batch.normal(0, 0.04) * (place - 0.5))
    bands = _profile(WATER, axis) + sum(np.outer(amounts[name], _profile(own, axis)) for name, own in SOLUTES.items())
    of_medium = for_batch.lognormal(0, 0.3) * 3000 * np.exp(-for_batch.normal(1.2, 0.15) * place)
    of_cells = np.exp(-(((place - for_batch.normal(0.25, 0.05)) / 0.6) ** 2))
    pigment = for_batch.lognormal(0, 0.3) * (700 * amounts["biomass"] + 1.5 * grown)
    turbidity = for_batch.lognormal(0, 0.15) * 0.05 * amounts["biomass"]
    from_broth = np.exp(-np.outer(turbidity, 1.1 - 0.2 * place)) * (bands + of_medium + np.outer(pigment, of_cells))

    film = _film(age_h, faults)[:, None]
    of_film = FILM_BIOMASS * _profile(SOLUTES["biomass"], axis) + FILM_FLUORESCENCE * np.exp(-3 * place)
    light = (1 - film * (1 - FOULED_TRANSMISSION)) * from_broth + film * of_film + _profile(WINDOW, axis)
    # The laser's power wanders, and bubbles take a varying share of each spectrum.
    wander, bubbles = for_laser.standard_normal((len(age_h), 2)).T
    laser = np.exp(0.002 * np.cumsum(wander) + 0.015 * bubbles) * ~any_active(faults, PROBE, "dark", age_h)
    stray = np.outer(any_active(faults, PROBE, "saturated", age_h), STRAY_LIGHT * (1 - place))
    counts = gain * laser[:, None] * light + stray

    counts += OFFSET + np.sqrt((counts + READ_NOISE**2) / EXPOSURES) * for_noise.standard_normal(counts.shape)
    where, size = for_spikes.random((len(age_h), 2)).T
    hit = np.flatnonzero(any_active(faults, PROBE, "spike", age_h))
    counts[hit, (where[hit] * len(AXIS)).astype(int)] += 3000 + 17_000 * size[hit]
    sent = ~any_active(faults, PROBE, "silent", age_h)
    return Spectra(AXIS, age_h[sent], np.minimum(counts[sent], CEILING).round().astype(np.float32))


def _profile(bands: Bands, axis: Array) -> Array:
    """Return the sum of pseudo-Voigt bands, each half Lorentzian and half Gaussian."""
    centre, width, height = np.array(bands).T
    squared = (2 * (axis[:, None] - centre) / width) ** 2  # (channels, bands), 1 at half height
    profile: Array = (1 / (1 + squared) + 0.5**squared) @ height / 2
    return profile


def _film(age_h: Array, faults: Sequence[Fault]) -> Array:
    """Return how far the window is fouled at each age, from 0 to 1. It is clean again when the fault ends."""
    film = np.zeros(len(age_h))
    for fault in faults:
        if fault.kind == "fouled":
            growth = -np.expm1(-np.maximum(age_h - fault.start_h, 0) / FOULING_H)
            film = np.maximum(film, growth * fault.active(age_h))
    return film
