"""Roles, and the cumulative signals that follow from them."""

import numpy as np
import pytest

from softassay_models.data.arrays import previous_frame
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.features.roles import Role, roles_of
from softassay_models.features.screening import Screen
from softassay_models.features.signal_choice import propose_signals


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("feed_total", Role.FEED),
        ("FeedB", Role.FEED),
        ("Feed temperature", None),
        ("feed volume", Role.FEED),
        ("R1.pO2.PV", Role.DISSOLVED_OXYGEN),
        ("DO (%)", Role.DISSOLVED_OXYGEN),
        ("DO setpoint", None),
        ("do_pct", Role.DISSOLVED_OXYGEN),
        ("StirrerSpeed", Role.STIRRER_SPEED),
        ("air_head_pressure", None),
        ("Air flow", Role.AIR),
        ("Off-gas CO2", Role.OFF_GAS),
        ("hours", None),
        ("jacket_temp", Role.JACKET_TEMPERATURE),
        ("base volume", Role.BASE),
        ("Broth weight", Role.VOLUME),
    ],
)
def test_a_role_is_recognised_by_whole_words(name, role):
    assert roles_of([Variable(name)]) == [role]


def test_a_stated_role_outranks_names():
    assert roles_of([Variable("feed"), Variable("pump3", role="feed")]) == [None, Role.FEED]


def signals_at_end(step_h, rng):
    """A broth of 10 L is fed 0.1 L/h, and half of it is drawn off at 50 h. The volume is noisy."""
    age = np.arange(0, 100 + step_h / 2, step_h)
    volume = 10 + 0.1 * age - 7.5 * (age > 50)
    values = np.column_stack([0.1 * age, volume * rng.normal(1, 0.002, len(age))])
    batches = [Batch("", age, values, age[:0], np.empty((0, 1)))]
    inputs = [Variable("feed", totaliser=True), Variable("volume")]
    signals, stage = propose_signals(batches, inputs, Screen.fit(batches), use_age=True)
    state, before = np.full((1, stage.state_size), np.nan), previous_frame(age[None], np.array([np.nan]))
    for part in np.array_split(np.arange(len(age)), 7):
        features = stage.advance(state, age[None, part], before[:, part], values[None, part][..., stage.tags])
    return features[0, -1, [signal.name for signal in signals].index("feed")], 1 + features[0, -1, -1]


@pytest.mark.parametrize("step_h", [0.5, 0.01])
def test_a_withdrawal_dilutes_nothing_and_noise_is_no_withdrawal(step_h):
    feed, dilution = signals_at_end(step_h, np.random.default_rng(0))
    assert feed == pytest.approx(5 + 2 * 5, rel=0.02)
    assert dilution == pytest.approx(15 / 10 * 12.5 / 7.5, rel=0.02)
