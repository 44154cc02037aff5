"""Models with spectra, on made batches whose one tag tells part of the truth and whose spectra tell another part."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softassay_models import modelfile
from softassay_models.analysis.excluding import apply_exclusions
from softassay_models.analysis.forecasts import forecast_batch
from softassay_models.data.arrays import rmse
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.exclusions import Exclusion
from softassay_models.data.ledger import Addition
from softassay_models.data.spectra import Spectra, Standards
from softassay_models.errors import DataError
from softassay_models.training import Options, train

AXIS = np.linspace(400, 1600, 121)
AGES = np.arange(0, 100.1, 0.5)
TAGS, ANALYTES = [Variable("probe")], [Variable("glucose")]
DURING = (AGES >= 40) & (AGES < 70)


def band(centre, width):
    return np.exp(-(((AXIS - centre) / width) ** 2))


def measured(glucose, rng, noise=0.6):
    """Water, glucose, a band of something else beside it, a sloping baseline, and noise."""
    other, slope = rng.uniform(0, 10, (2, len(glucose), 1))
    clean = 200 * band(1400, 60) + glucose[:, None] * band(700, 30) + other * band(740, 30) + slope * AXIS / 100
    return (clean + rng.normal(0, noise, clean.shape)).astype(np.float32)


def truth(seed):
    rng = np.random.default_rng(seed)
    return 20 + rng.normal(0, 3) + 5 * np.sin(AGES / 15 + rng.uniform(0, 6))


def made(seed, bolus=0.0):
    """A batch with a spectrum every hour. The tag does not show the bolus at 50 h."""
    rng, plain = np.random.default_rng(seed + 1000), truth(seed)
    tag = plain + rng.normal(0, 1) + np.sin(AGES / 8 + rng.uniform(0, 6))
    glucose = plain + bolus * (AGES > 50)
    spectra = Spectra(AXIS, AGES[::2], measured(glucose[::2], rng))
    return Batch(f"B{seed}", AGES, tag[:, None], AGES[::16], glucose[::16, None], spectra=spectra)


def without_tags(batch):
    return replace(batch, values=batch.values[:, :0])


def changed(batch, change):
    """Return the batch with `change` applied to its spectra from 40 to 70 h."""
    intensities = batch.spectra.intensities.copy()
    intensities[DURING[::2]] = change(intensities[DURING[::2]])
    return replace(batch, spectra=replace(batch.spectra, intensities=intensities))


def error(model, batch, rows=slice(None)):
    return rmse((model.predict(batch).value[:, 0] - truth(int(batch.name[1:])))[rows])


PAST, NEW = [made(seed) for seed in range(6)], made(20)
LEVELS = np.linspace(2, 40, 20)
STANDARDS = Standards(AXIS, measured(LEVELS, np.random.default_rng(0), noise=0.2), LEVELS[:, None])


@pytest.fixture(scope="module")
def both():
    return train(PAST, TAGS, ANALYTES, "pls")


@pytest.fixture(scope="module")
def tags_alone():
    return train([replace(batch, spectra=None) for batch in PAST], TAGS, ANALYTES, "pls")


@pytest.fixture(scope="module")
def spectra_alone():
    return train([without_tags(batch) for batch in PAST], [], ANALYTES)


@pytest.fixture(scope="module")
def from_standards():
    return train([], [], ANALYTES, options=Options(standards=STANDARDS, spectral_range=(1500, 600)))


def test_tags_and_spectra_together_beat_each_alone(both, tags_alone, spectra_alone):
    tests = [made(seed) for seed in range(20, 26)]
    together = rmse([error(both, batch) for batch in tests])
    assert together < 0.6 * rmse([error(tags_alone, batch) for batch in tests])
    assert together < 0.95 * rmse([error(spectra_alone, without_tags(batch)) for batch in tests])
    estimates = Estimates.joined([both.predict(batch)[:, 0] for batch in tests])
    true = np.concatenate([truth(seed) for seed in range(20, 26)])
    assert np.mean((estimates.lower <= true) & (true <= estimates.upper)) > 0.8
    assert np.mean(estimates.quality == Quality.GOOD) > 0.9


def test_the_model_rests_on_the_analytes_band_and_survives_its_file(both):
    assert abs(AXIS[np.argmax(both.calibration.bands[0])] - 700) <= 50
    loaded = modelfile.loads(modelfile.dumps(both))
    assert loaded.card.spectra == both.card.spectra
    np.testing.assert_array_equal(loaded.predict(NEW).upper, both.predict(NEW).upper)


def test_another_gain_and_a_finer_axis_change_little(spectra_alone):
    batch, finer = without_tags(NEW), np.linspace(390, 1610, 400)
    spectra = batch.spectra
    intensities = np.array([0.6 * np.interp(finer, AXIS, each) for each in spectra.intensities], np.float32)
    other_probe = replace(batch, spectra=Spectra(finer, spectra.time_h, intensities))
    assert error(spectra_alone, other_probe) < 2 * error(spectra_alone, batch) < 1.5


def test_an_axis_that_does_not_cover_the_models_is_refused(both):
    short = Spectra(AXIS[10:], NEW.spectra.time_h, NEW.spectra.intensities[:, 10:])
    with pytest.raises(DataError, match="run from 500 to 1600, but the model needs 400 to 1600"):
        both.predict(replace(NEW, spectra=short))
    assert set(both.calibration.faults(both.calibration.read(short))) == {
        "the spectrum's axis does not cover the model's"
    }


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda spectra: spectra + 300 * (AXIS == 700), "cosmic spike"),
        (lambda spectra: np.minimum(spectra, 180), "saturated"),
        (lambda spectra: spectra / 100, "dark or fouled"),
        (lambda spectra: spectra / 3, "may be fouled"),
        (lambda spectra: np.where(AXIS < 800, np.nan, spectra), "lacks too many channels"),
        (lambda spectra: spectra + 60 * band(690, 25) + 80 * band(900, 40), "unlike those in training"),
        (lambda spectra: spectra[0], "no new spectrum since 40.0 h"),
    ],
)
def test_a_faulty_probe_is_named_and_does_no_more_harm_than_having_none(both, tags_alone, change, reason):
    batch, late = changed(NEW, change), DURING & (AGES > 45)
    estimates = both.predict(batch)[:, 0]
    assert all(reason in each for each in estimates.reason[late])
    assert (estimates.quality[late] == Quality.UNCERTAIN).all()
    assert error(both, batch, late) < 1.3 * error(tags_alone, NEW, late) + 0.3
    assert np.mean(estimates.quality[AGES > 72] == Quality.GOOD) > 0.9


def test_when_the_probe_falls_silent_the_tags_go_on_with_a_wider_interval(both, spectra_alone):
    batch = replace(NEW, spectra=NEW.spectra[NEW.spectra.time_h <= 40])
    silent, sound = both.predict(batch)[:, 0], both.predict(NEW)[:, 0]
    assert (silent.upper - silent.lower)[AGES > 60].min() > 1.5 * (sound.upper - sound.lower)[AGES > 60].mean()
    assert np.abs(np.diff(silent.value - sound.value)).max() < 1
    assert (spectra_alone.predict(without_tags(batch)).quality[AGES > 45] == Quality.BAD).all()
    assert set(both.predict(replace(NEW, spectra=None)).reason[:, 0]) == {"there is no spectrum of this batch yet"}


def test_when_the_tags_fail_the_spectra_go_on(both):
    batch = replace(NEW, values=np.where(DURING[:, None], np.nan, NEW.values))
    assert (both.predict(batch).quality[DURING] == Quality.UNCERTAIN).all()
    assert error(both, batch, DURING) < 1


@pytest.mark.parametrize("known_h", [-np.inf, 58.2])
def test_a_bolus_that_the_spectra_show_counts_once(both, known_h):
    bolus = Addition(time_h=50, known_h=known_h, share=1e-3, concentrations=(8e3,))
    batch, known = replace(made(20, bolus=8), additions=[bolus]), max(known_h, 50) < AGES
    for ledger in (batch.ledger(), batch.ledger(lab_delay_h=4)):
        estimates = both.predict(batch, ledger=ledger)[known, 0]
        assert np.abs(estimates.value - truth(20)[known] - 8).max() < 1.5
        assert not any("assay" in each for each in estimates.reason)


@settings(max_examples=6)
@given(st.sets(st.integers(1, len(AGES) - 1), max_size=5))
def test_estimates_do_not_depend_on_how_frames_are_divided_or_on_later_spectra(both, cuts):
    bolus = Addition(time_h=50, known_h=55.2, share=1e-3, concentrations=(8e3,))
    batch = replace(changed(made(20, bolus=8), lambda spectra: spectra / 100), additions=[bolus])
    ledger, calibrated, parts = batch.ledger(4), both.calibrated(batch), []
    state = both.start_batch(ledger)
    for part in map(slice, *zip(*pairwise([0, *sorted(cuts), len(AGES)]), strict=True)):
        parts.append(both.advance([state], AGES[None, part], batch.values[None, part], None, calibrated[None, part])[0])
        saved, state = state.save(), both.start_batch(ledger)
        state.load(saved)
    whole, pieces = both.predict(batch, ledger=ledger), Estimates.joined(parts)
    np.testing.assert_allclose([pieces.value, pieces.upper], [whole.value, whole.upper], rtol=1e-9)
    assert (pieces.reason == whole.reason).all()
    frame = max(cuts, default=0)
    so_far = replace(batch, spectra=batch.spectra[batch.spectra.time_h <= AGES[frame]])
    np.testing.assert_allclose(both.predict(so_far, AGES[[frame]], ledger).upper, whole.upper[[frame]], rtol=1e-9)


def test_standards_stand_in_for_batches_and_an_assay_corrects_their_offset(from_standards):
    assert (from_standards.card.spectra.lowest, from_standards.card.spectra.highest) == (600, 1500)
    batch = without_tags(NEW)
    assert error(from_standards, batch) < 1
    assert all("standards alone" in each for each in from_standards.predict(batch).reason[:, 0])
    in_broth = replace(batch, assays=batch.assays + 2)
    corrected = from_standards.predict(in_broth, ledger=in_broth.ledger(1))[AGES > 20, 0]
    assert rmse(corrected.value - truth(20)[AGES > 20] - 2) < 1
    assert not any("standards alone" in each for each in corrected.reason)
    assert "standards do not show" in forecast_batch(from_standards, batch)[0].doubts[0].reason


def test_standards_add_to_batches_that_have_only_tags_and_may_lack_an_analyte(tags_alone):
    batches = [replace(batch, spectra=None, assays=batch.assays * [1, 2]) for batch in PAST]
    standards = replace(STANDARDS, assays=STANDARDS.assays * [1, np.nan])
    model = train(batches, TAGS, [*ANALYTES, Variable("other")], "pls", Options(standards=standards))
    assert error(model, NEW) < 0.6 * error(tags_alone, NEW)
    np.testing.assert_allclose(model.predict(NEW).value[:, 1], 2 * tags_alone.predict(NEW).value[:, 0], rtol=1e-6)


@pytest.mark.parametrize(
    ("batches", "options", "message"),
    [
        (PAST, Options(spectral_range=(2000, 3000)), "the range holds 0 channels"),
        ([replace(each, spectra=each.spectra[3:4]) for each in PAST], Options(), "0 sound spectra go with an assay"),
        ([], Options(standards=replace(STANDARDS, assays=STANDARDS.assays * 0)), "too few or all alike"),
    ],
)
def test_data_that_cannot_give_a_calibration_is_refused(batches, options, message):
    with pytest.raises(DataError, match=message):
        train(batches, TAGS, ANALYTES, "pls", options)


def test_an_excluded_stretch_takes_its_spectra_and_assays_along():
    stretch = Exclusion(NEW.name, "time", "the lamp failed", None, 40, 69.5)
    (rest,) = apply_exclusions([without_tags(NEW)], [], ANALYTES, [stretch])
    assert rest.spectra.time_h.tolist() == AGES[~DURING][::2].tolist()
    assert not stretch.covers(rest.assay_time_h).any() and len(rest.assay_time_h) == 9
