"""A small process with one tag and a probe, and models of it."""

from dataclasses import replace
from functools import cache

import numpy as np

from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.spectra import Spectra, Standards
from softassay_models.training import Options, train

AXIS = np.linspace(400, 1800, 71)
STATED_AXIS = "axis = { first = 400, last = 1800, channels = 71 }"
TITER = [Variable("titer", "g/L")]


def spectra_of(titers, random):
    band, water = (np.exp(-(((AXIS - centre) / width) ** 2)) for centre, width in ((900, 70), (1500, 150)))
    return (100 + 300 * water + np.outer(titers, 10 * band) + random.normal(0, 0.5, (len(titers), 71))).astype("f4")


@cache
def probed_batch(seed):
    """40 hourly frames, with a spectrum in every second one. The tag shows the titer only roughly."""
    random, ages = np.random.default_rng(seed), np.arange(40.0)
    titers = ages * random.uniform(0.2, 0.4)
    feed = titers * random.uniform(0.8, 1.2) + random.normal(0, 0.05, len(ages))
    spectra = Spectra(AXIS, ages[::2], spectra_of(titers[::2], random))
    return Batch(f"T{seed}", ages, feed[:, None], ages[::4], titers[::4, None], spectra=spectra)


def without_tags(batch):
    return replace(batch, values=batch.values[:, :0])


@cache
def fused_model():
    return train([probed_batch(seed) for seed in range(5)], [Variable("feed", "L/h")], TITER, "pls")


@cache
def model_from_standards():
    titers = np.linspace(0, 16, 20)
    standards = Standards(AXIS, spectra_of(titers, np.random.default_rng(0)), titers[:, None])
    return train([], [], TITER, "pls", Options(standards=standards))


def assert_same_estimates(stored, expected):
    """`stored` has the value, lower and upper limit of each frame, and `expected` is what `predict` made."""
    wanted = np.hstack([expected.value, expected.lower, expected.upper])
    assert np.isfinite(wanted).any()
    np.testing.assert_allclose(np.array(stored, float), wanted, rtol=0, atol=1e-9)
