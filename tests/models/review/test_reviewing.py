"""The review finds planted faults and nothing else, and agrees with training on what is used."""

from dataclasses import replace

import numpy as np
import pytest

from softassay.simulator import pensim
from softassay_models.analysis.excluding import apply_exclusions
from softassay_models.data.card import Variable
from softassay_models.data.exclusions import Exclusion
from softassay_models.review.result import Earlier
from softassay_models.review.reviewing import review
from softassay_models.training import Options, train
from support import pensim_batches

TAGS = [Variable(*item) for item in pensim.TAGS.items()]
TAG_NAMES = list(pensim.TAGS)
COLUMN = list(pensim.ANALYTES).index("penicillin")
ANALYTES = [Variable("penicillin", "g/L")]


def reviewed(batches, exclusions=(), inputs=TAGS):
    given = apply_exclusions(batches, inputs, ANALYTES, exclusions)
    return review(given, batches, inputs, ANALYTES, Options(exclusions=exclusions), Earlier())


def with_tag(batch, tag, from_h, to_h, change):
    values, rows = batch.values.copy(), (batch.time_h >= from_h) & (batch.time_h <= to_h)
    values[rows, TAG_NAMES.index(tag)] = change(values[rows, TAG_NAMES.index(tag)])
    return replace(batch, values=values)


def with_assays(batch, rows, change):
    assays = batch.assays.copy()
    assays[rows] = change(assays[rows])
    return replace(batch, assays=assays)


@pytest.fixture(scope="module")
def sound():
    return [replace(batch, assays=batch.assays[:, [COLUMN]]) for batch in pensim_batches(12, seed=2)]


@pytest.fixture(scope="module")
def spoilt(sound):
    batches = list(sound)
    batches[1] = with_tag(sound[1], "do", 100, 200, lambda values: np.nan)
    batches[2] = with_tag(sound[2], "co2", 200, 300, lambda values: values[0])
    batches[3] = with_tag(sound[3], "ph", 200, 400, lambda values: values + np.linspace(0, 0.5, len(values)))
    kept = (sound[4].time_h <= 150) | (sound[4].time_h >= 200)
    batches[4] = replace(sound[4], time_h=sound[4].time_h[kept], values=sound[4].values[kept])
    batches[5] = with_assays(with_tag(sound[5], "temp", 50, 50, lambda _: -9999), 20, lambda value: 10 * value)
    batches[6] = with_assays(sound[6], 25, lambda value: 0.6 * value)
    batches[7] = with_assays(sound[7], sound[7].assay_time_h > 200, lambda _: np.nan)
    batches[8] = with_assays(sound[8], 21, lambda _: sound[8].assays[20])
    batches[9] = replace(sound[0], name="B10", time_h=sound[0].time_h[:-5], values=sound[0].values[5:])
    return batches


@pytest.fixture(scope="module")
def found(spoilt):
    return reviewed(spoilt)


def test_sound_batches_give_no_finding(sound):
    assert reviewed(sound).findings == []


def test_each_planted_fault_is_one_finding(found, spoilt):
    assert [(each.batch, each.kind, *each.tags) for each in found.findings] == [
        ("B2", "dead", "do"),
        ("B3", "constant", "co2"),
        ("B4", "drift", "ph"),
        ("B5", "gap"),
        ("B6", "suspect"),
        ("B6", "impossible", "temp"),
        ("B7", "residual"),
        ("B8", "uncovered"),
        ("B9", "duplicate"),
        ("B10", "copy"),
    ]
    ages = {each.batch: (each.from_h, each.to_h) for each in found.findings}
    assert [ages[name] for name in ("B2", "B3", "B5")] == [(100, 200), (200, 300), (150, 200)]
    assert 200 <= ages["B4"][0] < 280
    worst = found.worst_residuals[0]
    assert (worst.batch, worst.time_h) == ("B7", spoilt[6].assay_time_h[25])


def test_training_uses_the_assays_that_the_review_calls_used(found, spoilt):
    trained = train(spoilt, TAGS, ANALYTES, "kta-lssvr").card.validation["penicillin"].by_batch
    used = {batch.name: sum(assay.left_out is None for assay in batch.assays) for batch in found.batches}
    assert used == {each.batch: each.assays for each in trained}
    assert {assay.left_out for assay in found.batches[4].assays} == {None, "the last reading before it is at 150 h"}
    assert [len(batch.assays) for batch in found.batches] == [np.isfinite(batch.assays).sum() for batch in spoilt]


def test_what_is_excluded_is_no_longer_a_finding_but_is_still_drawn(found, spoilt):
    wrong_h = spoilt[6].assay_time_h[25]
    exclusions = [
        Exclusion("B3", "tag", "stuck", "co2", 200, 300),
        Exclusion("B4", "tag", "drift", "ph", 200),
        Exclusion("B5", "time", "power cut", None, 100, 260),
        Exclusion("B7", "assay", "diluted", "penicillin", wrong_h, wrong_h),
        Exclusion("B10", "batch", "a copy"),
    ]
    after = reviewed(spoilt, exclusions)
    assert {each.batch for each in after.findings} == {"B2", "B6", "B8", "B9"}
    assert after.left_out == {"B10": "a copy"}
    assert [(each.time_h, each.left_out) for each in after.batches[6].assays if each.left_out] == [
        (wrong_h, "excluded: diluted")
    ]
    assert after.batches[3].curves == found.batches[3].curves


def test_a_tag_that_rises_from_batch_to_batch_and_one_that_never_changes_are_named(sound):
    batches = [with_tag(batch, "ph", 0, 400, lambda values, n=n: values + 0.1 * n) for n, batch in enumerate(sound)]
    batches = [with_tag(batch, "temp", 0, 400, lambda _: 298) for batch in batches]
    findings = [(each.batch, each.kind, *each.tags) for each in reviewed(batches).findings]
    assert findings == [(None, "constant", "temp"), (None, "drift", "ph")]


@pytest.mark.parametrize("frames", [1, 30])
def test_too_little_data_is_a_finding(sound, frames):
    batch = replace(sound[0], time_h=sound[0].time_h[:frames], values=sound[0].values[:frames])
    assert "a model needs at least 6" in reviewed([batch]).findings[0].text
