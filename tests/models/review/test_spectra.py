"""The review and the report on batches with spectra."""

from dataclasses import replace

import numpy as np
import pytest

from softassay.offline.report import page as evaluation_page
from softassay.offline.report.comparison import Comparison
from softassay.review import page, text
from softassay.simulator import lab, pensim
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.spectra import Spectra
from softassay_models.review.result import Earlier
from softassay_models.review.reviewing import review
from softassay_models.training import Options
from support import INPUTS

GLUCOSE = [Variable("glucose", "g/L")]


def simulated(count, *faults):
    runs = pensim.simulate(count, hours=40, spectra=True, faults=list(map(pensim.Fault.parse, faults)))
    drawn = [lab.sample(run, seed=index, every_h=4) for index, run in enumerate(runs)]
    return [
        Batch(f"B{index}", run.time_h, run.tags, samples.time_h, samples.values[:, 2:], spectra=run.spectra)
        for index, (run, samples) in enumerate(zip(runs, drawn, strict=True))
    ]


def without_tags(batches):
    return [
        replace(each, time_h=each.spectra.time_h, values=np.empty((len(each.spectra.time_h), 0))) for each in batches
    ]


def reviewed(batches, inputs):
    return review(batches, batches, inputs, GLUCOSE, Options(), Earlier())


@pytest.fixture(scope="module")
def sound():
    return simulated(6)


def test_sound_spectra_without_tags_give_no_finding_and_good_estimates(sound):
    found = reviewed(without_tags(sound), [])
    assert found.findings == []
    assert max(abs(each.estimate - each.value) for each in found.worst_residuals) < 1.5
    assert "80 of 80 spectra usable, for 11 of 11 samples" in text.assay_counts(found.batches[1])
    html = page.render(found)
    assert "<h2>Spectra</h2>" in html and "<h2>Tags</h2>" not in html


def test_planted_faults_are_found(sound):
    batches = [*simulated(1, "raman:spike@5-6", "raman:saturated@10-20", "raman:dark@30-31"), *sound[1:]]
    own, stuck = sound[1].spectra, sound[3].spectra.intensities.copy()
    stuck[40:50] = stuck[39]
    batches[1] = replace(sound[1], spectra=Spectra(own.axis[20:], own.time_h, own.intensities[:, 20:]))
    batches[2] = replace(sound[2], spectra=None)
    batches[3] = replace(sound[3], spectra=replace(sound[3].spectra, intensities=stuck))
    batches[5] = replace(sound[5], spectra=sound[4].spectra)
    findings = [each for each in reviewed(batches, INPUTS).findings if not (each.tags or each.analytes)]
    expected = [
        ("B0", "spectrum", "cosmic spike"),
        ("B0", "spectrum", "20 spectra from 10.0"),
        ("B0", "spectrum", "almost no signal"),
        ("B0", "uncovered", "no usable spectrum"),
        ("B1", "axis", "331 channels from 480 to 1800, and the usual one 351 channels from 400"),
        ("B2", "uncovered", "It has no spectra"),
        ("B3", "duplicate", "10 spectra"),
        ("B5", "copy", "a copy from B4"),
    ]
    assert [(each.batch, each.kind) for each in findings] == [each[:2] for each in expected]
    for finding, (*_, words) in zip(findings, expected, strict=True):
        assert words in finding.text


def test_spectra_on_another_clock_are_said_to_be_unusable(sound):
    late = [replace(each, spectra=replace(each.spectra, time_h=each.spectra.time_h + 100)) for each in sound[:2]]
    assert any(each.kind == "unusable" and "one clock" in each.text for each in reviewed(late, INPUTS).findings)


def test_the_evaluation_shows_spectra_and_bands_without_tags(sound):
    html = evaluation_page.render(Comparison.run(without_tags(sound[:3]), [], GLUCOSE, ["pls"], Options(), None))
    assert "<h2>Spectra</h2>" in html and "Bands in use, pls" in html and "Input importance" not in html
