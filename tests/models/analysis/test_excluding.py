"""What an exclusion takes out of a batch, and what training must not learn from the hole."""

from dataclasses import replace

import numpy as np
import pytest

from softassay_models.analysis.excluding import apply_exclusions
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.exclusions import Exclusion
from softassay_models.features.screening import Screen

INPUTS = [Variable("probe"), Variable("twin"), Variable("base", totaliser=True)]
ANALYTES = [Variable("biomass"), Variable("titer")]
AGES = np.arange(101.0)


def made(number=0):
    probe = np.sin(AGES / 20) * (1 + number / 5)
    twin = probe + np.random.default_rng(number).normal(0, 0.01, len(AGES))
    sampled = AGES[::10]
    values = np.column_stack([probe, twin, AGES**2 * (1 + number / 50)])
    return Batch(f"B{number}", AGES, values, sampled, np.column_stack([sampled, 2 * sampled]))


def without(batch, kind, *scope):
    return apply_exclusions([batch], INPUTS, ANALYTES, [Exclusion(batch.name, kind, "a fault", *scope)])[0]


def test_each_kind_takes_out_its_own_part_and_leaves_the_given_batch_alone():
    batch = made()
    assay = without(batch, "assay", "titer", 20, 20)
    assert np.argwhere(np.isnan(assay.assays)).tolist() == [[2, 1]]
    assert assay.excluded is None

    tag = without(batch, "tag", "probe", 20, 22)
    assert (
        np.argwhere(np.isnan(tag.values)).tolist() == np.argwhere(tag.excluded).tolist() == [[20, 0], [21, 0], [22, 0]]
    )
    assert np.array_equal(tag.assays, batch.assays)

    time = without(batch, "time", None, 20, 30)
    assert np.isnan(time.values[20:31]).all()
    assert time.assay_time_h.tolist() == [0, 10, *range(40, 101, 10)]

    end = without(batch, "time", None, 55, None)
    assert (end.time_h[-1], end.assay_time_h[-1], end.excluded) == (54, 50, None)
    assert apply_exclusions([batch, made(1)], INPUTS, ANALYTES, [Exclusion("B0", "batch", "phage")])[0].name == "B1"
    assert np.array_equal(batch.values, made().values)
    assert np.array_equal(batch.assays, made().assays)


def test_an_assay_goes_when_no_input_is_left_to_estimate_it_from():
    exclusions = [Exclusion("B0", "tag", "a fault", each.name, 15, 25) for each in INPUTS]
    assert 20 not in apply_exclusions([made()], INPUTS, ANALYTES, exclusions)[0].assay_time_h


@pytest.mark.parametrize(("first", "last"), [(0, 10), (40, 50), (90, 98), (5, 95)])
def test_a_totaliser_that_counted_rightly_keeps_its_later_totals(first, last):
    batch = made()
    rest = without(batch, "tag", "base", first, last)
    assert np.array_equal(rest.values[last + 1 :], batch.values[last + 1 :])


@pytest.mark.parametrize("offset", [1e5, -1e4])
def test_what_a_totaliser_miscounted_in_the_stretch_is_taken_out_of_its_later_totals(offset):
    batch = made()
    spoilt = replace(batch, values=batch.values + np.outer(AGES > 45, [0, 0, offset]))
    assert without(spoilt, "tag", "base", 40, 50).values[51:] == pytest.approx(batch.values[51:], rel=1e-3)


@pytest.mark.parametrize("scope", [("tag", "probe", 30, 60), ("tag", "base", None, 40), ("time", None, 30, 60)])
def test_training_does_not_take_the_loss_as_usual(scope):
    batches = [made(number) for number in range(6)]
    excluded = [without(batch, *scope) if number % 2 else batch for number, batch in enumerate(batches)]
    whole, screen = Screen.fit(batches), Screen.fit(excluded)
    assert Screen.fit([replace(batch, excluded=None) for batch in excluded]).absences is not None
    assert screen.absences is None
    assert (screen.gap_h, screen.start_h) == (whole.gap_h, whole.start_h)
    assert screen.curves.at(AGES[5:])[:, 2] == pytest.approx(whole.curves.at(AGES[5:])[:, 2], abs=10)
    tolerances = [each.disagreement_limits / each.precision.diagonal() for each in (screen, whole)]
    assert tolerances[0][0] < 1.5 * tolerances[1][0]
